"""Proving that a link failed for another reason than a fault of the linker."""

import threading
from collections.abc import Callable
from dataclasses import dataclass

from linkdet.conditions.base import Launch, Mix, many
from linkdet.conditions.cpus import PINNED, Cpus
from linkdet.conditions.threads import OWN_CHOICE, Threads
from linkdet.linkers.identify import Linker
from linkdet.linkers.trivial_link import quotes, steady_error
from linkdet.native.helpers import Route
from linkdet.relink.harness import Harness
from linkdet.system.outcome import Outcome


@dataclass(frozen=True)
class Obstacle:
    """Why a condition cannot take a value."""

    condition: str
    value: str
    why: str
    # True if this machine is the reason, and not the linker.
    of_machine: bool = False


class Obstacles:
    def __init__(
        self,
        harness: Harness,
        linker: Linker,
        own_link: Callable[[tuple[str, ...]], Outcome],
        format: str = "",
    ) -> None:
        """`own_link` does the case's link with added flags, for where no trivial one works."""
        self._harness, self._linker, self._own_link = harness, linker, own_link
        self._facts = harness.facts(linker, format)

    def refused(self, mix: Mix) -> list[Obstacle]:
        """Return the values whose flags the linker does not take."""
        values = {Threads.name: "1", **mix}.items()
        found = ((name, value, self._refusal(name, value)) for name, value in values)
        return [Obstacle(name, value, why) for name, value, why in found if why]

    def _refusal(self, name: str, value: str) -> str | None:
        flags, known = self._flags(name, value), self._facts.refusals
        if flags and flags not in known:
            known[flags] = self._prove_refusal(name, value, flags)
        return known.get(flags)

    def _prove_refusal(self, name: str, value: str, flags: tuple[str, ...]) -> str | None:
        trivial = self._facts.trivial_link
        link = trivial.link if trivial.works else self._own_link
        said = steady_error(lambda: link(flags))
        if not said or not link(()).ok:
            return None
        # A linker that takes one thread and fails with more has a fault, unless it names the flag.
        takes_one_thread = name == Threads.name and value != "1" and not self._refusal(name, "1")
        needs_quote = takes_one_thread or not trivial.works
        return said if not needs_quote or quotes(said, flags) else None

    def _flags(self, name: str, value: str) -> tuple[str, ...]:
        launch = Launch()
        if condition := self._harness.catalogue.conditions.get(name):
            condition.apply(value, launch, self._linker.profile)
        return tuple(launch.flags)

    def why_no_alias(self, is_meant_to_fail: bool) -> str | None:
        """Return why the linker must be started by its own path."""
        if is_meant_to_fail:
            return "the link is meant to fail, so a name that the linker refuses would not show"
        if self._linker.profile.kind == "nvlink":
            return "nvlink records its own name by design"
        with open(self._linker.path, "rb") as program:
            is_script = program.read(2) == b"#!"
        return "the linker is a script, which may find files by its own path" if is_script else None

    def of_machine(self, mix: Mix, launch: Launch, route: Route) -> list[Obstacle]:
        """Return the values under which a known-good program fails too."""
        conditions = self._harness.catalogue.conditions
        counts = {
            name: many() if value == OWN_CHOICE else int(value)
            for name, value in mix.items()
            if name in (Threads.name, Cpus.name) and value != PINNED
        }
        if crowded := [name for name, count in counts.items() if not _can_start_threads(count)]:
            names, why = crowded, "this machine does not allow so many threads"
        elif route != "none" and not self._harness.helpers.self_test(route, launch.request).ok:
            native = [name for name in mix if name in conditions and conditions[name].native]
            names, why = native or list(counts), "a known-good program fails under it too"
        else:
            return []
        return [Obstacle(name, mix[name], why, of_machine=True) for name in names]


def _can_start_threads(count: int) -> bool:
    done, started = threading.Event(), []
    try:
        # The linker's own process, a wrapper and the tracer count against the same limit.
        for _ in range(count + 4):
            thread = threading.Thread(target=done.wait)
            thread.start()
            started.append(thread)
    except RuntimeError:
        return False
    finally:
        done.set()
        for thread in started:
            thread.join()
    return True
