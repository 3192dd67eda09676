"""The calls that tell a linker's fault from a flag that it lacks, and from the machine's limits."""

import threading
from collections.abc import Iterator

from linkdet.conditions.base import Launch, Mix, many
from linkdet.conditions.cpus import PINNED, Cpus
from linkdet.conditions.threads import OWN_CHOICE, Threads
from linkdet.linkers.failures import TRIES_FOR_PROOF
from linkdet.native.helpers import Route
from linkdet.relink.harness import Harness, LinkerFacts
from linkdet.report.losses import Loss, LossKind
from linkdet.verdict.failures import subject_of
from linkdet.verdict.observation import QUESTION, TRIVIAL_LINK, Observation


def trivial_links(facts: LinkerFacts, mix: Mix, flags: tuple[str, ...]) -> list[Observation]:
    """Ask once for each linker. A failure is repeated, and tried without the flags."""

    def ask(asked: Mix, added: tuple[str, ...]) -> Observation:
        outcome = facts.trivial_link.link(added)
        mix = {**asked, QUESTION: TRIVIAL_LINK}
        return Observation(mix=mix, purpose="control", flags=added, outcome=outcome)

    if flags not in facts.answers:
        calls = facts.answers[flags] = [ask(mix, flags)] if facts.trivial_link.works else []
        if calls and not calls[0].outcome.ok:
            calls += [*(ask(mix, flags) for _ in range(TRIES_FOR_PROOF - 1)), ask({}, ())]
    return facts.answers[flags]


def limits_of_machine(harness: Harness, mix: Mix, launch: Launch, route: Route) -> Iterator[Loss]:
    """The values under which a known-good program fails too."""
    conditions = harness.catalogue.conditions
    counts = {
        name: many() if value == OWN_CHOICE else int(value)
        for name, value in mix.items()
        if name in (Threads.name, Cpus.name) and value != PINNED
    }
    if crowded := [name for name, count in counts.items() if not _can_start_threads(count)]:
        names, why = crowded, "this machine does not allow so many threads"
    elif route != "none" and not harness.helpers.self_test(route, launch.request).ok:
        native = [name for name in mix if name in conditions and conditions[name].native]
        names, why = native or list(counts), "a known-good program fails under it too"
    else:
        return
    yield from (Loss(LossKind.MACHINE, subject_of(name, mix[name]), why) for name in names)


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
