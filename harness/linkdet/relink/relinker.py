"""Repeating one link under a mix of conditions. Every call of the linker leaves an observation."""

import random
from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path

import msgspec

from linkdet.binary.functions import function_entries
from linkdet.conditions.base import Launch, Mix, cores, without
from linkdet.conditions.host import Host
from linkdet.conditions.limits import Limits
from linkdet.conditions.linker_path import LinkerPath
from linkdet.conditions.schedule import EXPLORED, Schedule, is_fixed, unfixed
from linkdet.conditions.stale_output import StaleOutput
from linkdet.conditions.threads import OWN_CHOICE, Threads
from linkdet.conditions.variations import BuildId
from linkdet.linkers.failures import check_disk
from linkdet.linkers.identify import Linker
from linkdet.linkers.trivial_link import steady_error
from linkdet.native import schedules
from linkdet.native.helpers import Route
from linkdet.relink.collector import Collector, Written
from linkdet.relink.contents import Contents
from linkdet.relink.harness import Harness
from linkdet.relink.launcher import NOT_REACHED, Launcher
from linkdet.relink.obstacles import Obstacle, Obstacles
from linkdet.relink.scheduling import Scheduling, with_trace
from linkdet.relink.stage import OUTSIDE, Stage
from linkdet.system.errors import CaseFailed, LinkdetError
from linkdet.system.outcome import Outcome
from linkdet.system.text import one_line
from linkdet.verdict.observation import (
    AS_WRITTEN,
    OK,
    REPEATED_FLAGS,
    STOPPED_CLOCK,
    STREAMS,
    Observation,
    Role,
    ending_of,
)

_AS_USERS_LINK = {Threads.name: OWN_CHOICE}
# A flat binary has no room for a build id. A linker may choose its flavour by its name, or try to
# become the user that it was shown.
_MAY_NOT_FIT = (BuildId.name, LinkerPath.name, Limits.name, Host.name)
_ATTEMPTS = 4
_A_WEEK = 7 * 24 * 3600
_UNWRITTEN_HEAP = 0xA5
_KEPT_OF_MESSAGES = 1 << 16


class Relinker:
    """It decides nothing about the outputs: `triage` does, from `observations`."""

    def __init__(
        self, harness: Harness, linker: Linker, stage: Stage, folder: Path, timeout: int
    ) -> None:
        folder.mkdir()
        self.harness, self.linker, self.stage, self.folder = harness, linker, stage, folder
        self.profile, self.timeout = linker.profile.for_arguments(stage.link.args), timeout
        flavour = replace(linker, profile=self.profile)
        self.facts = harness.facts(flavour, stage.format)
        self.launcher = Launcher(linker.command, stage, harness.helpers, folder)
        self.contents = Contents(folder / "contents")
        # Only ever appended to.
        self.observations: list[Observation] = []
        self.obstacles: dict[tuple[str, str], Obstacle] = {}
        self.threaded = False
        # The time that the link takes at one thread.
        self.seconds = 0.0
        # Of the files that every link is expected to write.
        self.sizes: dict[str, int] = {}
        self._proofs = Obstacles(harness, flavour, self._with_flags, stage.format)
        self.scheduling = Scheduling(harness.helpers)
        self._seeds = random.Random(harness.seed)
        self._expected = ending_of(Outcome(stage.link.status))
        self.scheduling.known_endings |= {OK, self._expected}
        self._has_hung = False

    def start(self, with_first_call: bool = True) -> None:
        """Find a way to the linker, and link once with nothing varied."""
        self.stage.restore()
        self._collector = Collector(self.stage, self.contents, self.folder.parent)
        if with_first_call and self.stage.link.kept:
            self._add_first_call()
        self.launcher.lingers = self.facts.lingers
        routes, command = self.harness.routes, self.linker.command
        self.launcher.route = routes[command] = routes.get(command) or self._find_route()
        if self._expected != OK:
            self._add_obstacles(self._proofs.refused({}))
        failures: list[Observation] = []
        while not self.ended_as_expected(control := self.relink({}, "control")):
            failures += [] if control.void else [control]
            if _is_hopeless(failures):
                said = failures[0].outcome.describe()
                raise CaseFailed(f"the link fails when it is repeated: it {said}")
        self.seconds = control.outcome.seconds
        self._require_output()
        self.sizes = self._lasting_sizes(control)

    def _lasting_sizes(self, control: Observation) -> dict[str, int]:
        """A name that only one link used is a temporary file's, which no old output can have."""
        calls = Counter(name for each in self.observations for name in each.outputs)
        return {
            name: content.size
            for name, content in control.outputs.items()
            if (calls[name] > 1 or name in self.stage.named_outputs or len(self.observations) == 1)
            and not (name in STREAMS or name.startswith(OUTSIDE) or content.instead)
        }

    def ended_as_expected(self, observation: Observation) -> bool:
        return observation.ending in (OK, self._expected) and not observation.void

    def _add_first_call(self) -> None:
        stage, link, mix = self.stage, self.stage.link, dict(_AS_USERS_LINK)
        if stage.had_old_output:
            mix[StaleOutput.name] = "longer"
        if stage.args != link.args:
            mix[AS_WRITTEN] = "yes"
        for failure in link.failed_before:
            self._log(Observation(number=0, mix=mix, role="first", outcome=failure))
        first = Observation(number=0, mix=mix, role="first", outcome=Outcome(link.status))
        self._log(_with_written(first, self._collector.first_call()))

    def _find_route(self) -> Route:
        """Only a real link tells: a wrapper script may hand over to a static program."""
        helpers = self.harness.helpers
        traced = self._probe("tracer")
        if not (traced and traced.effects.beyond_preload):
            preloaded = self._probe("preload")
            if preloaded and not (preloaded.effects.unreached or preloaded.effects.beyond_preload):
                return "preload"
        if traced:
            return "tracer"
        self.facts.unreached = helpers.missing or helpers.why_no_tracing() or NOT_REACHED
        return "none"

    def _probe(self, route: Route) -> Observation | None:
        if route not in self.harness.helpers.routes():
            return None
        self.launcher.route = route
        launch = self.launch(_AS_USERS_LINK)
        launch.request["survey"] = 1
        tries = [self._call(_AS_USERS_LINK, "control", launch)]
        while not self.ended_as_expected(tries[-1]) and not _is_hopeless(tries):
            tries.append(self._call(_AS_USERS_LINK, "control", launch))
        worked = self.ended_as_expected(tries[-1])
        for each in tries:
            # If the linker is what fails, the link with nothing varied will show that.
            self._log(each if worked else replace(each, void=f"it fails under the {route}"))
        return tries[-1] if worked else None

    def _require_output(self) -> None:
        stage, linked = self.stage, [each for each in self.observations if each.ending == OK]
        names = [stage.main_output] if stage.expects_main_output else []
        for name in stage.named_outputs:
            found = [each.outputs[name] for each in linked if name in each.outputs]
            if found and all(content.instead for content in found):
                shown = one_line(stage.shown(name))
                raise CaseFailed(f"the linker left {found[-1].instead} as its output {shown}")
        if stage.main_output not in stage.named_outputs and not stage.link.status:
            names = [name for each in linked for name in each.outputs if name not in STREAMS] or [
                ""
            ]
        sizes = (
            each.outputs[name].size for each in linked for name in names if name in each.outputs
        )
        if names and not any(sizes):
            shown = one_line(stage.shown(stage.main_output))
            raise LinkdetError(f"the linker exited with status 0 but wrote no output {shown}")

    def launch(self, mix: Mix) -> Launch:
        return self._launch(mix, None)

    def _launch(self, mix: Mix, schedule: schedules.Schedule | None) -> Launch:
        launch = self.harness.catalogue.launch(mix, self.profile, int(mix.get(STOPPED_CLOCK, 0)))
        times = int(mix.get(REPEATED_FLAGS, 1))
        launch.flags *= times
        if self.stage.format == "mingw":
            # lld's MinGW driver records only the last count, so that one has to grow instead.
            padded = "--threads=" + "0" * 8 * (times - 1)
            launch.flags = [flag.replace("--threads=", padded) for flag in launch.flags]
        launch.schedule = self.scheduling.fixed[mix[Schedule.name]] if is_fixed(mix) else schedule
        if launch.schedule:
            launch.request.setdefault("cpus", launch.schedule.cpus)
        return launch

    def usable(self, mix: Mix) -> Mix:
        """Leave out the values that are known not to work here."""
        if self._expected != OK:
            # A refused flag would look just like the failure that is expected.
            self._add_obstacles(self._proofs.refused(mix))
        if mix.get(Schedule.name) == EXPLORED and (why := self.scheduling.why_not()):
            self._add_obstacles([Obstacle(Schedule.name, EXPLORED, why)])
        if LinkerPath.name in mix and (why := self._proofs.why_no_alias(self._expected != OK)):
            self._add_obstacles([Obstacle(LinkerPath.name, mix[LinkerPath.name], why)])
        kept = {name: value for name, value in mix.items() if (name, value) not in self.obstacles}
        return kept if self.profile.threads else without(kept, Threads.name)

    def relink(
        self, mix: Mix, role: Role = "relink", schedule: schedules.Schedule | None = None
    ) -> Observation:
        """`schedule` is for a mix that explores schedules."""
        observation = self._call(mix, role, self._launch(mix, schedule) if schedule else None)
        if observation.trace:
            observation = replace(observation, void=self.scheduling.why_void(observation))
        elif not self.ended_as_expected(observation):
            observation = replace(observation, void=self._why_void(observation))
        return self._log(observation)

    def probe(self, mix: Mix, schedule: schedules.Schedule, probe: schedules.Probe) -> Observation:
        """It counts like any link, unless a watched address may have been a bad guess."""
        seen = self._call(mix, "control", replace(self._launch(mix, schedule), probe=probe))
        is_sure = not probe.stop and all(map(_has_symbols, probe.watched))
        if is_sure and self.ended_as_expected(seen) and seen.trace and not seen.trace.failed:
            return self._log(seen)
        return self._log(replace(seen, void="it only looked at the linker's code"))

    def watched(self, mix: Mix, variables: dict[str, str]) -> Observation:
        """A link under the tracer's watchpoints. The heap is filled, to tell unwritten bytes."""
        launch, route = self.launch(unfixed(mix)), self.launcher.route
        launch.env |= variables
        launch.request.setdefault("heap", _UNWRITTEN_HEAP)
        self.launcher.route = "tracer"
        try:
            seen = self._call(mix, "control", launch)
        finally:
            self.launcher.route = route
        return self._log(replace(seen, void="it only looked for the code that writes a byte"))

    def _call(self, mix: Mix, role: Role, launch: Launch | None = None) -> Observation:
        launch = launch or self.launch(mix)
        seed = launch.request.setdefault("seed", self._seeds.randrange(1 << 30))
        limit, files = self._limit(mix), None
        if launch.schedule:
            files = schedules.ScheduleFiles(self.folder, launch.schedule, launch.probe)
            launch = replace(launch, env=launch.env | files.variables)
            is_debugged = launch.probe and launch.probe.stop
            limit = _A_WEEK if is_debugged else min(limit, 20 + 30 * self.seconds)
        outcome, effects = self.launcher.run(launch, self.sizes, limit)
        self.facts.lingers |= outcome.lingered
        if not outcome.ok:
            check_disk(outcome, self.folder, sum(self.sizes.values()))
            self.stage.refuse_deleted_inputs()
        stored = self.contents.size
        stale = self.sizes if launch.stale_quarters else ()
        written = self._collector.relink(outcome, effects, role == "control", stale)
        if self.contents.size > stored:
            check_disk(outcome, self.folder)
        observation = Observation(
            number=0,
            mix=dict(mix),
            role=role,
            flags=tuple(launch.flags),
            seed=seed,
            outcome=outcome,
            watched_outside=not (effects.unreached or effects.journal_full),
            effects=effects,
            ineffective=self.harness.catalogue.ineffective(mix, effects),
        )
        if files and launch.schedule:
            observation = with_trace(observation, launch.schedule, files.read())
        seen = _with_written(observation, written)
        return seen if self.launcher.settles(seen) else self._call(mix, role, launch)

    def _log(self, observation: Observation) -> Observation:
        said = observation.outcome
        kept = _KEPT_OF_MESSAGES * (not said.ok)
        outcome = replace(said, stdout=said.stdout[:kept], stderr=said.stderr[:kept])
        observation = replace(observation, number=len(self.observations) + 1, outcome=outcome)
        self.observations.append(observation)
        self.threaded |= bool(observation.effects.threads)
        if not observation.void:
            self._has_hung |= outcome.timed_out
            self.scheduling.known_endings.add(observation.ending)
        return observation

    def _limit(self, mix: Mix) -> float:
        """A link that we slow down must not be taken for one that hangs."""
        if not self.seconds:
            return self.timeout * cores()
        slowed = 100 if Schedule.name in mix else 10
        if self._has_hung:
            return slowed * self.seconds + (3 if Schedule.name in mix else 0.5)
        return max(self.timeout, slowed * self.seconds) + (5 if Schedule.name in mix else 0)

    def _why_void(self, failed: Observation) -> str | None:
        mix = failed.mix
        if failed.effects.interrupted:
            return "a pause may have interrupted one of its system calls"
        if REPEATED_FLAGS in mix:
            return "the linker takes a flag only once"
        found = [] if failed.outcome.timed_out else self._proofs.refused(mix)
        found = [each for each in found if (each.condition, each.value) not in self.obstacles]
        found = found or self._proofs.of_machine(mix, self.launch(mix), self.launcher.route)
        found = found or self._not_taken(mix)
        self._add_obstacles(found)
        if not found and STOPPED_CLOCK in mix and failed.outcome.timed_out:
            return "the link waits for a clock that was stopped"
        return found[0].why if found else None

    def _add_obstacles(self, found: list[Obstacle]) -> None:
        for obstacle in found:
            self.obstacles[obstacle.condition, obstacle.value] = obstacle
            if (obstacle.condition, obstacle.value) == (Threads.name, "1"):
                self.profile = msgspec.structs.replace(self.profile, threads="", serial="")

    def _not_taken(self, mix: Mix) -> list[Obstacle]:
        """Return the values that the link has never passed with, and that alone make it fail."""
        linked = [each.mix for each in self.observations if self.ended_as_expected(each)]
        for name in (name for name in _MAY_NOT_FIT if name in mix):
            alone = {name: mix[name]}
            has_passed = any(each.get(name) == mix[name] for each in linked)
            if not has_passed and (said := steady_error(partial(self._ask, alone))):
                return [Obstacle(name, mix[name], said)]
        return []

    def _with_flags(self, flags: tuple[str, ...]) -> Outcome:
        return self._ask(_AS_USERS_LINK, Launch(flags=list(flags)))

    def _ask(self, mix: Mix, launch: Launch | None = None) -> Outcome:
        """A call that asks whether the linker takes something; its outputs prove nothing."""
        asked = self._call(mix, "control", launch)
        self._log(replace(asked, void="it only asked what the linker takes"))
        return asked.outcome

    def for_linker(self, linker: Linker) -> "Relinker":
        """The same link in the same folder, with another linker."""
        return Relinker(self.harness, linker, self.stage, self.folder / "other", self.timeout)

    def check_inputs(self) -> None:
        """Read the whole stage, for what the quick look after each link can miss."""
        if changed := self.stage.written():
            raise CaseFailed(f"only some links change {one_line(self.stage.shown(changed[0]))}")
        self.stage.refuse_deleted_inputs()


def _with_written(observation: Observation, written: Written) -> Observation:
    late, state = frozenset(written.late), frozenset(written.state)
    aside = frozenset(written.moved_aside)
    return replace(observation, outputs=written.outputs, late=late, state=state, moved_aside=aside)


def _has_symbols(module: str) -> bool:
    functions = function_entries(module)
    return all(map(functions.symbol, range(min(len(functions), 100))))


def _is_hopeless(failures: list[Observation]) -> bool:
    hangs = sum(each.outcome.timed_out for each in failures)
    return len(failures) == _ATTEMPTS or hangs == 2
