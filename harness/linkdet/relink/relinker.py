"""Repeating one link under a mix of conditions, and telling what came out differently."""

import os
import random
import re
import shutil
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import msgspec

from linkdet.conditions.base import Launch, Mix, cores, without
from linkdet.conditions.cpus import PINNED
from linkdet.conditions.schedule import Schedule
from linkdet.conditions.threads import Threads
from linkdet.conditions.variations import BuildId
from linkdet.linkers.failures import check_disk, is_crash, refusal
from linkdet.linkers.identify import Linker
from linkdet.native.effects import Effects
from linkdet.native.helpers import CANNOT_TRACE, Route
from linkdet.relink.coverage import count_relink, mark_not_applied
from linkdet.relink.launcher import Launcher
from linkdet.relink.outputs import CRASH, STDERR, STDOUT, Outputs, not_a_file
from linkdet.relink.references import References
from linkdet.relink.stage import Stage
from linkdet.report.model import Coverage
from linkdet.run.session import Session
from linkdet.system.errors import CaseFailed, LinkdetError
from linkdet.system.process import Outcome
from linkdet.system.text import one_line

_NO_MORE_THREADS = re.compile(rb"Resource temporarily unavailable|WouldBlock|pthread_create")


@dataclass
class Sample:
    """The latest link that showed a symptom."""

    mix: Mix
    seed: int
    # Both are None where that side has no such file.
    reference: Path | None = None
    divergent: Path | None = None
    # What was left in place of the output.
    instead: str | None = None
    outcome: Outcome | None = None
    link_map: Path | None = None


class Relinker:
    """A symptom is the name of an output that differed, or STDOUT, STDERR or CRASH."""

    def __init__(
        self,
        session: Session,
        linker: Linker,
        stage: Stage,
        folder: Path,
        timeout: int,
        coverage: Coverage | None = None,
    ) -> None:
        folder.mkdir()
        self.session, self.linker, self.stage, self.folder = session, linker, stage, folder
        self.profile = linker.profile
        self.launcher = Launcher(linker.command, stage, session.helpers, folder)
        self.references = References(folder, self.launch, self._produce)
        self.coverage = coverage or Coverage()
        self.samples: dict[str, Sample] = {}
        self.threaded = False
        # The time that the reference took, at one thread.
        self.seconds = 0.0
        # Once a hang has been seen in full, further ones need not be waited out.
        self.has_hung = False
        self.sizes: dict[str, int] = {}
        self.timeout = timeout
        self._seeds = random.Random(session.options.seed)
        self._seen = Counter(stage.link.written)
        self._accepted: set[tuple[str, str]] = set()
        self._refused: set[tuple[str, str]] = set()
        self._failure = Outcome(0)
        self._gcc_lto = "COLLECT_GCC" in stage.link.env

    def launch(self, mix: Mix, stopped_clock: int | None = None) -> Launch:
        clock = self.references.stopped_clock if stopped_clock is None else stopped_clock
        return self.session.catalogue.launch(mix, self.profile, clock)

    def start(self) -> None:
        """Make the reference. A failure that does not last is left in `samples`."""
        self.stage.restore()
        self.launcher.route = self._find_route()
        if not self._make_reference():
            # Before the linker is blamed, take away what we added, one thing after another.
            failure, routes = self._failure, dict.fromkeys([self.launcher.route, "tracer", "none"])
            plain = msgspec.structs.replace(self.profile, threads="", serial="")
            ways = [(route, profile) for profile in (self.profile, plain) for route in routes]
            for self.launcher.route, self.profile in ways[1:]:
                if not failure.timed_out and self._make_reference():
                    break
            else:
                raise CaseFailed(f"the link fails when it is repeated: it {failure.describe()}")
            if self.profile is plain:
                self._lose_threads(failure)
        if not any(self.sizes.values()):
            raise LinkdetError("the linker exited with status 0 but wrote no output")

    def _find_route(self) -> Route:
        routes, command = self.session.routes, self.linker.command
        if self.session.helpers.missing:
            return "none"
        if command not in routes:
            # Only a real link tells: a wrapper script may hand over to a static program.
            self.launcher.route = "tracer"
            launch = self.launch({Threads.name: "default"})
            effects = self.launcher.run(launch, {}, self.timeout)[1]
            self.stage.clear(self.stage.written())
            routes[command] = "tracer" if effects.beyond_preload else "preload"
        return routes[command]

    def _make_reference(self) -> bool:
        folder, failures = self.references.new_folder(), []
        while not (outputs := self._produce(self.launch({}), folder)):
            failures.append(self._failure)
            refused = refusal(self._failure, tuple(self.launch({}).flags))
            if refused or len(failures) == (2 if self._failure.timed_out else 4):
                return False
        if failures:
            self.samples[CRASH] = Sample({}, 0, outcome=failures[0])
            self.has_hung = failures[0].timed_out
        self.references.add(outputs, folder)
        self.sizes = {name: os.path.getsize(path) for name, path in outputs.files.items()}
        return True

    def _lose_threads(self, failure: Outcome) -> None:
        flags = self.session.catalogue.launch({}, self.linker.profile).flags
        why = refusal(failure, tuple(flags))
        if not why and self.linker.kind != "unknown":
            raise CaseFailed(f"with {' '.join(flags)} added, the link {failure.describe()}")
        mark_not_applied(self.coverage, Threads.name, f"the linker does not take {flags[0]}")

    def _produce(self, launch: Launch, folder: Path) -> Outputs | None:
        outcome, _, outputs = self._run(launch, self._limit({}), thorough=True)
        try:
            if not outcome.ok:
                self._failure = outcome
                return None
            for name, path in outputs.files.items():
                if instead := not_a_file(path):
                    shown = one_line(self.stage.shown(name))
                    raise CaseFailed(f"the linker left {instead} as its output {shown}")
            if not self.seconds and self.stage.lacks_main_output():
                shown = one_line(self.stage.shown(self.stage.main_output))
                raise LinkdetError(f"the linker exited with status 0 but wrote no output {shown}")
            self.seconds = self.seconds or outcome.seconds
            return outputs.keep(folder)
        finally:
            self.stage.clear(list(outputs.files))

    def _run(
        self, launch: Launch, timeout: float, thorough: bool = False
    ) -> tuple[Outcome, Effects, Outputs]:
        # A name that only one link used is a temporary file's, which no old output can have.
        lasting = {name: size for name, size in self.sizes.items() if self._seen[name] > 1}
        outcome, effects = self.launcher.run(launch, lasting, timeout)
        names = [name for name in self.sizes if os.path.lexists(self.stage.full(name))]
        if thorough or not outcome.ok or self.stage.appeared_beside(list(self.sizes)):
            names = self.stage.written()
        if not outcome.ok:
            check_disk(outcome, self.folder, sum(self.sizes.values()))
            self.stage.refuse_deleted_inputs()
        self._seen.update(names if outcome.ok else ())
        self.threaded |= bool(effects.threads)
        files = {name: self.stage.full(name) for name in names}
        streams = {STDOUT: outcome.stdout, STDERR: outcome.stderr}
        return outcome, effects, Outputs(files, streams, launch.flags)

    def _limit(self, mix: Mix) -> float:
        """A link that we slow down must not be taken for one that hangs."""
        if not self.seconds:
            return self.timeout * cores()
        slowed = 100 if Schedule.name in mix else 10
        if self.has_hung:
            return slowed * self.seconds + (3 if Schedule.name in mix else 0.5)
        return max(self.timeout, slowed * self.seconds) + (5 if Schedule.name in mix else 0)

    def usable(self, mix: Mix) -> Mix:
        kept = {name: value for name, value in mix.items() if (name, value) not in self._refused}
        return kept if self.profile.threads else without(kept, Threads.name)

    def link(self, mix: Mix) -> set[str] | None:
        """Return the symptoms; None if the mix has turned out to be unusable."""
        if self.usable(mix) != mix:
            return None
        symptoms = self._compare(mix)
        while symptoms and CRASH not in symptoms and self.references.adapt(self.launch(mix).flags):
            symptoms = self._compare(mix)
        return symptoms

    def _compare(self, mix: Mix) -> set[str] | None:
        launch = self.launch(mix)
        seed = launch.request["seed"] = self._seeds.randrange(1 << 30)
        reference = self.references.of_family(mix)
        recording = self.references.recording
        same_flags = self.references.with_flags(launch.flags) if recording else reference
        if not (reference and same_flags):
            return self._failed(mix, launch, self._failure, no_reference=not reference)
        outcome, effects, outputs = self._run(launch, self._limit(mix))
        try:
            if not outcome.ok:
                return self._failed(mix, launch, outcome)
            if self._refuse(mix, outcome):
                return None
            self._accepted.update(mix.items())
            count_relink(self.coverage, self.session.catalogue, mix, effects)
            files = {name for name in (*reference.files, *outputs.files) if self._seen[name] > 1}
            names = files | outputs.streams.keys()
            symptoms = reference.differing(outputs, names - recording, self._gcc_lto)
            symptoms |= same_flags.differing(outputs, names & recording, self._gcc_lto)
            if symptoms:
                check_disk(outcome, self.folder)
                self.stage.written()
            for name in symptoms:
                against = same_flags if name in recording else reference
                self.samples[name] = self._keep(name, against, outputs, Sample(mix, seed))
            return symptoms
        finally:
            self.stage.clear(list(outputs.files))

    def _refuse(self, mix: Mix, outcome: Outcome) -> bool:
        """Tell whether the linker has said that it does not take one of the mix's flags."""
        for name, value in mix.items() if outcome.stderr else ():
            if (name, value) not in self._accepted:
                alone = Launch()
                self.session.catalogue.conditions[name].apply(value, alone, self.profile)
                if why := refusal(outcome, tuple(alone.flags)):
                    self._give_up(name, value, why)
                    return True
        return False

    def _give_up(self, name: str, value: str, why: str) -> None:
        self._refused.add((name, value))
        mark_not_applied(self.coverage, f"{name}={value}", why)

    def _failed(
        self, mix: Mix, launch: Launch, outcome: Outcome, no_reference: bool = False
    ) -> set[str] | None:
        if self._refuse(mix, outcome):
            return None
        # The note may not fit: in a flat binary, or a script's memory region.
        declined = no_reference and BuildId.name in mix and not is_crash(outcome)
        if declined and self.references.of_family(mix) is None:
            said = one_line(outcome.stderr.strip().partition(b"\n")[0], 120)
            self._give_up(BuildId.name, mix[BuildId.name], said or outcome.ending())
            return None
        if why := self._our_fault(mix, launch, outcome):
            blamed = [name for name in mix if self.session.catalogue.conditions[name].native]
            for name in blamed or [name for name in mix if name in (Threads.name, "cpus")]:
                self._give_up(name, mix[name], why)
            if self.usable(mix) == mix:
                raise LinkdetError(f"{why}: the link {outcome.describe()}")
            return None
        self.has_hung |= outcome.timed_out
        family = without(mix, *(mix.keys() - {BuildId.name}))
        self.samples[CRASH] = Sample(
            family if no_reference else mix, launch.request["seed"], outcome=outcome
        )
        return {CRASH}

    def _our_fault(self, mix: Mix, launch: Launch, outcome: Outcome) -> str | None:
        route = self.launcher.route
        crowded = mix.get(Threads.name, "2") != "2" or mix.get("cpus", PINNED) != PINNED
        if crowded and _NO_MORE_THREADS.search(outcome.stderr):
            return "this machine does not allow so many threads"
        if route == "tracer" and outcome.status == CANNOT_TRACE:
            return "the tracer cannot work here"
        if route != "none" and not self.session.helpers.self_test(route, launch.request).ok:
            return "a known-good program fails under it too"
        return None

    def _keep(self, name: str, reference: Outputs, outputs: Outputs, sample: Sample) -> Sample:
        folder = self.folder / f"sample-{name.encode(errors='surrogateescape').hex()[-200:]}"
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        left, right = folder / "reference", folder / "divergent"
        if name in outputs.streams:
            for path, text in zip((left, right), reference.messages(outputs, name), strict=True):
                path.write_bytes(text)
            sample.reference, sample.divergent = left, right
            return sample
        if name in reference.files:
            os.link(reference.files[name], left)
            sample.reference = left
        if self.stage.map in reference.files and self.stage.map != name:
            sample.link_map = folder / "map"
            os.link(reference.files[self.stage.map], sample.link_map)
        sample.instead = not_a_file(self.stage.full(name))
        if not sample.instead:
            os.rename(self.stage.full(name), right)
            sample.divergent = right
        return sample

    def for_linker(self, linker: Linker) -> "Relinker":
        """The same link in the same folder, with another linker."""
        return Relinker(self.session, linker, self.stage, self.folder / "other", self.timeout)

    def check_inputs(self) -> None:
        self.stage.written()
        self.stage.refuse_deleted_inputs()
