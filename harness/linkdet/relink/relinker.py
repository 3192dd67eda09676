"""Repeating one link under a mix of conditions. Every call of the linker goes into the log."""

import functools
import random
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import msgspec

from linkdet.binary.functions import function_entries
from linkdet.cases.saved.own_call import OwnCall
from linkdet.conditions.base import Launch, Mix, cores, without
from linkdet.conditions.build import Build
from linkdet.conditions.cache import Cache
from linkdet.conditions.directory import Directory
from linkdet.conditions.heap import Heap
from linkdet.conditions.input_names import InputNames
from linkdet.conditions.schedule import AIMED, EVEN, FIXED, Scheduling, is_fixed, unfixed
from linkdet.conditions.threads import Threads
from linkdet.linkers.failures import check_disk
from linkdet.linkers.identify import Linker
from linkdet.native.helpers import Route, may_answer_twice
from linkdet.native.schedules import Probe, Schedule, ScheduleFiles, Trace, schedule_digest
from linkdet.relink.caches import UNUSED, Caches, cache_states
from linkdet.relink.collector import Collector
from linkdet.relink.comparer import Comparer
from linkdet.relink.contents import Contents
from linkdet.relink.facts import (
    BYTES_OF_A_LINK,
    facts_of,
    inputs_of,
    not_applicable,
    not_renamable,
    why_no_scheduler,
)
from linkdet.relink.first_call import (
    AS_USERS_LINK,
    as_test_made_it,
    first_calls,
    lasting_outputs,
    require_output,
    with_other_paths,
)
from linkdet.relink.harness import Harness
from linkdet.relink.launcher import NOT_REACHED, Launcher
from linkdet.relink.listener import Listener
from linkdet.relink.plugins import WITHOUT_PLUGIN, builds_without_plugins
from linkdet.relink.questions import limits_of_machine, trivial_links
from linkdet.relink.stage import Stage
from linkdet.report.losses import LossKind
from linkdet.system.errors import CaseFailed
from linkdet.system.text import one_line
from linkdet.verdict.hits import hits_between
from linkdet.verdict.log import LinkFacts, LinkLog
from linkdet.verdict.observation import (
    OK,
    OTHER_PATHS,
    QUESTION,
    REPEATED_FLAGS,
    STDOUT,
    STOPPED_CLOCK,
    CallPurpose,
    Observation,
)

_ATTEMPTS, _MOST_HANGS = 4, 2
_A_WEEK = 7 * 24 * 3600
_ONLY_STANDARD_ERROR = 2
_UNWRITTEN_HEAP = "0xa5"
_KEPT_OF_MESSAGES = 1 << 16


class Relinker:
    """The real `plan.link.Link`. It decides nothing about what the calls show."""

    def __init__(
        self,
        harness: Harness,
        linker: Linker,
        stage: Stage,
        folder: Path,
        timeout: int,
        on: Sequence[str] = (),
    ) -> None:
        """`on` has the conditions that are on."""
        folder.mkdir()
        self.harness, self.stage, self.folder, self.timeout = harness, stage, folder, timeout
        self.linker = replace(linker, profile=linker.profile.for_arguments(stage.link.args))
        self.facts = harness.facts(self.linker, stage.format)
        self._caches = Caches(stage, folder / "caches")
        self.launcher = Launcher(linker.command, stage, harness.helpers, folder, self._caches)
        self.contents = Contents(folder / "contents")
        self.comparer = Comparer(
            self.contents, stage, linker.path, self.launcher.alias_folder, harness.catalogue.builds
        )
        between = functools.cache(functools.partial(hits_between, self.comparer))
        self._on, conditions = on, harness.catalogue.conditions
        # A link that lacks what such a condition is about loses nothing without it.
        own = {Cache.name: cache_states(stage), InputNames.name: [*stage.temporary_names.new]}
        on = [name for name in on if own.get(name, True)]
        self.log = LinkLog(LinkFacts(on=on), between)
        profile = self.linker.profile
        self.values = {name: own.get(name) or conditions[name].values(profile) for name in on}
        if Scheduling.name in on and why_no_scheduler(harness.helpers):
            self.values[Scheduling.name] = [EVEN, AIMED]
        if linker is not harness.linker and Build.name in on:
            self.values[Build.name] = []
            self.log.lose(LossKind.NOT_APPLIED, Build.name, "another program makes this link")
        self._without_plugins: set[str] = set()
        # The schedule that decides nothing. Its time is also that of a stopped clock, and lies a
        # second back, so that no file of a cache has it by chance.
        self.plain = Schedule(time=int(time.time()) - 1, cpus=cores())
        # Of the files that every link is expected to write.
        self.sizes: dict[str, int] = {}
        self._profile = self.linker.profile
        self._seeds = random.Random(harness.seed)
        self._fixed: dict[str, Schedule] = {}
        # The time that the link takes at one thread. It only tells when a link hangs.
        self._seconds = 0.0
        self._has_hung = False

    def prepare(self) -> None:
        stage, harness, log = self.stage, self.harness, self.log
        stage.restore()
        inputs = inputs_of(stage)
        self._listener = Listener(self.launcher, inputs)
        log.facts = replace(facts_of(stage, inputs, harness.catalogue, self._on), on=log.facts.on)
        log.losses += not_applicable(self.linker, harness.helpers, stage)
        for name, condition in harness.catalogue.conditions.items():
            if not condition.values(self._profile):
                log.lose(LossKind.NOT_APPLIED, name, condition.nothing)
        self._collector = Collector(stage, self.contents, self.folder.parent)
        if stage.link.kept:
            log.observations += first_calls(stage, self._collector)
        self.launcher.lingers = self.facts.lingers
        routes, command = harness.routes, self.linker.command
        self.launcher.route = routes[command] = routes.get(command) or self._find_route()
        if self.launcher.route == "none":
            why = harness.helpers.why_no_tracing() or NOT_REACHED
            log.lose(LossKind.NOT_APPLIED, STOPPED_CLOCK, why)
            for name in (name for name in self.values if harness.catalogue.conditions[name].native):
                log.lose(LossKind.MACHINE, name, why)

    def _find_route(self) -> Route:
        """Find the helper that reaches the linker. A script may hand over to a static program."""
        traced = self._try_route("tracer")
        if not (traced and traced.effects.beyond_preload):
            preloaded = self._try_route("preload")
            if preloaded and not (preloaded.effects.unreached or preloaded.effects.beyond_preload):
                return "preload"
        return "tracer" if traced else "none"

    def _try_route(self, route: Route) -> Observation | None:
        self.launcher.route, hangs = route, 0
        for _ in range(_ATTEMPTS if route in self.harness.helpers.routes() else 0):
            launch = self.launch(AS_USERS_LINK)
            launch.request["survey"] = 1
            if self._ends_well(seen := self._call(AS_USERS_LINK, "control", launch)):
                return seen
            if (hangs := hangs + seen.outcome.timed_out) == _MOST_HANGS:
                break
        return None

    def _ends_well(self, seen: Observation) -> bool:
        return seen.ending in (OK, self.log.facts.ending)

    def calibrate(self, control: Observation) -> None:
        self._seconds, log = control.outcome.seconds, self.log
        require_output(self.stage, [each for each in log.observations if each.outputs])
        outputs = lasting_outputs(self.stage, control, log.observations)
        self.sizes = {name: content.size for name, content in outputs.items()}
        self.stage.programs = {name for name, content in outputs.items() if content.runs}
        self.stage.earlier = {
            name: self.contents.path(it) for name, it in outputs.items() if it in self.contents
        }
        log.losses += not_renamable(self.stage)
        cost = log.facts.cost + sum(self.sizes.values()) / BYTES_OF_A_LINK
        log.facts = replace(log.facts, cost=cost)
        builds, ask = (
            self.values.get(Build.name, []),
            functools.partial(self.relink, purpose="control"),
        )
        self._without_plugins = builds_without_plugins(self.stage, log, builds, control, ask)

    def add_own_call(self, own: OwnCall) -> None:
        """Hold the call that the linker's own test made against those of its copy."""
        calls, stage = self.log.observations, self.stage
        if own.obstacle:
            self.log.lose(
                LossKind.MASK, why=f"the test's own call was not compared: {own.obstacle}"
            )
            return
        first = next(each for each in reversed(calls) if each.purpose == "first")
        if seen := as_test_made_it(first, own, self.contents):
            calls.append(seen)
            mix = {Directory.name: Directory().values(self._profile)[0], QUESTION: OTHER_PATHS}
            args, stage.args = stage.args, with_other_paths(stage)
            try:
                self.relink(mix, "control")
            finally:
                stage.args = args

    def launch(self, mix: Mix, schedule: Schedule | None = None) -> Launch:
        """`schedule` is for a mix that explores schedules."""
        stopped_at = self.plain.time if STOPPED_CLOCK in mix else 0
        launch = self.harness.catalogue.launch(mix, self._profile, stopped_at)
        launch.without_plugins = (
            mix.get(Build.name) in self._without_plugins or mix.get(QUESTION) == WITHOUT_PLUGIN
        )
        launch.flags += self.stage.cache.flags if launch.cache else ()
        times = int(mix.get(REPEATED_FLAGS, 1))
        launch.flags *= times
        if self.stage.format in self._profile.records_last_threads:
            # Only the last thread flag is recorded, so that flag has to grow instead.
            padded = "--threads=" + "0" * 8 * (times - 1)
            launch.flags = [flag.replace("--threads=", padded) for flag in launch.flags]
        if launch.request.get("terminal") and STDOUT in self.stage.streams_with_outputs:
            launch.request["terminal"] = _ONLY_STANDARD_ERROR
        launch.schedule = self._fixed[mix[Scheduling.name]] if is_fixed(mix) else schedule
        if launch.schedule:
            launch.request.setdefault("cpus", launch.schedule.cpus)
        if self.launcher.route_of(launch) == "preload" and may_answer_twice(launch.request):
            launch.request["shared"] = self._listener.asks_past_library
        return launch

    def flags(self, mix: Mix) -> tuple[str, ...]:
        return tuple(self.launch(unfixed(mix)).flags)

    def fixed(self, mix: Mix, schedule: Schedule | None = None) -> Mix:
        value = f"{FIXED} {schedule_digest(schedule := schedule or self.plain)}"
        self._fixed[value] = schedule
        return {**mix, Scheduling.name: value}

    def drop_thread_flag(self) -> None:
        self._profile = msgspec.structs.replace(self._profile, threads="", serial="")

    def ask_trivial_link(self, name: str, value: str) -> None:
        launch = Launch()
        self.harness.catalogue.conditions[name].apply(value, launch, self._profile)
        self.log.observations += trivial_links(self.facts, {name: value}, tuple(launch.flags))

    def ask_machine(self, mix: Mix) -> None:
        launch, route = self.launch(unfixed(mix)), self.launcher.route
        self.log.losses += limits_of_machine(self.harness, unfixed(mix), launch, route)

    def relink(
        self,
        mix: Mix,
        purpose: CallPurpose = "relink",
        schedule: Schedule | None = None,
        probe: Probe | None = None,
    ) -> Observation:
        def call(purpose: CallPurpose) -> Observation:
            return self._call(mix, purpose, replace(self.launch(mix, schedule), probe=probe))

        seen = call(purpose)
        # If a misplaced breakpoint made it fail, it fails again.
        if seen.breakpoints and not (self._ends_well(seen) or seen.outcome.timed_out):
            call("control")
        return seen

    def probe(self, mix: Mix, schedule: Schedule, probe: Probe) -> Observation:
        """A link with breakpoints. It is compared, unless one may be misplaced."""
        if probe.stop or not all(map(_has_symbols, probe.watched)):
            mix = {**mix, QUESTION: f"what runs of {_outline(probe)}"}
        return self.relink(mix, "control", schedule, probe)

    def watched(self, mix: Mix, variables: dict[str, str]) -> Observation:
        """A link under the tracer's watchpoints. The heap is filled, to tell unwritten bytes."""
        mix = {Heap.name: _UNWRITTEN_HEAP, **without(mix, Build.name)}
        launch, route = self.launch(mix), self.launcher.route
        launch.env |= variables
        launch.request.pop("shared", None)
        self.launcher.route = "tracer"
        try:
            return self._call({**mix, QUESTION: f"who writes {variables}"}, "control", launch)
        finally:
            self.launcher.route = route

    def _fill_cache(self, state: str) -> None:
        with self._caches.filling(state) as stages:
            for number, stage in enumerate(stages):
                launch = self.launch({})
                launch.cache, launch.flags = state, [*launch.flags, *stage.cache.flags]
                outcome = self.launcher.run_other(stage, launch, self.timeout * cores())
                mix = {QUESTION: f"link {number + 1} for {state}"}
                self.log.observations.append(
                    Observation(mix=mix, purpose="control", outcome=outcome)
                )
                if outcome.status != stage.link.status:
                    self.log.lose(LossKind.LIMIT, why=f"a link for {state} {outcome.ending()}")

    def _call(self, mix: Mix, purpose: CallPurpose, launch: Launch) -> Observation:
        if not self._caches.is_ready(launch.cache):
            self._fill_cache(launch.cache)
        launch.request.setdefault("seed", self._seeds.randrange(1 << 30))
        listens = self._listener.is_due(mix) and not (launch.schedule or "survey" in launch.request)
        launch.request["listen"] = listens
        limit, files = self._limit(mix), None
        if launch.schedule:
            files = ScheduleFiles(self.folder, launch.schedule, launch.probe)
            launch = replace(launch, env=launch.env | files.variables)
            is_debugged = launch.probe and launch.probe.stop
            limit = _A_WEEK if is_debugged else min(limit, 20 + 30 * self._seconds)
        outcome, effects = self.launcher.run(launch, self.sizes, limit)
        self.facts.lingers |= outcome.lingered
        self._has_hung |= outcome.timed_out and not files
        if not outcome.ok:
            check_disk(outcome, self.folder, sum(self.sizes.values()))
            self.stage.refuse_deleted_inputs()
        stored = self.contents.size
        stale = self.sizes if launch.stale_quarters else ()
        written = self._collector.relink(outcome, effects, purpose == "control", stale)
        if self.contents.size > stored:
            check_disk(outcome, self.folder)
        kept = _KEPT_OF_MESSAGES * (not outcome.ok)
        ineffective = self.harness.catalogue.ineffective(mix, effects)
        if launch.cache and self._caches.was_unused:
            ineffective[Cache.name] = UNUSED
        seen = Observation(
            mix=dict(mix),
            purpose=purpose,
            flags=tuple(launch.flags),
            at_one_thread=bool(self._profile.threads) and Threads.name not in mix,
            route=self.launcher.route_of(launch),
            outcome=replace(outcome, stdout=outcome.stdout[:kept], stderr=outcome.stderr[:kept]),
            watched_outside=not (effects.unreached or effects.journal_full),
            effects=effects,
            ineffective=ineffective,
            **written.fields(),
        )
        if listens:
            seen = self._listener.heard(seen, self._ends_well(seen))
            self.comparer.translates = self._listener.translates
        if files and launch.schedule:
            seen = _with_trace(seen, launch.schedule, launch.probe, files.read())
        if self.launcher.settles(seen):
            self.log.observations.append(seen)
            return seen
        # A fork has differed, so fresh starts look for that.
        is_odd_fork = self.launcher.was_fork
        self.log.observations.append(replace(seen, purpose="control", is_odd_fork=is_odd_fork))
        return self._call(mix, purpose, launch)

    def _limit(self, mix: Mix) -> float:
        """A link that we slow down must not be taken for one that hangs."""
        if not self._seconds:
            return self.timeout * cores()
        is_slowed = Scheduling.name in mix or Build.name in mix
        slowed = 100 if is_slowed else 10
        if self._has_hung and Build.name not in mix:
            return slowed * self._seconds + (3 if is_slowed else 0.5)
        return max(self.timeout, slowed * self._seconds) + (5 if is_slowed else 0)

    def for_linker(self, linker: Linker) -> "Relinker":
        """The same link in the same folder, with another linker."""
        folder = self.folder / "other"
        other = Relinker(self.harness, linker, self.stage, folder, self.timeout, self._on)
        other.plain = self.plain
        return other

    def check_inputs(self) -> None:
        """Read the whole stage, for what the quick look after each link can miss."""
        if changed := self.stage.written():
            raise CaseFailed(f"only some links change {one_line(self.stage.shown(changed[0]))}")
        self.stage.refuse_deleted_inputs()


def _with_trace(
    seen: Observation, schedule: Schedule, probe: Probe | None, trace: Trace
) -> Observation:
    paused = {pause[:2]: turn for turn, pause in enumerate(trace.pauses)}
    points = [point for point in schedule.points if (point.module, point.address) in paused]
    points.sort(key=lambda point: paused[point.module, point.address])
    breakpoints = _outline(probe) if probe and probe.watched else ""
    if len(points) < len(schedule.points):
        breakpoints += schedule_digest(schedule)
    kept = msgspec.structs.replace(schedule, points=tuple(points))
    return replace(seen, schedule=kept, trace=trace, breakpoints=breakpoints)


def _outline(probe: Probe) -> str:
    return str([(len(addresses), sum(addresses)) for addresses in probe.watched.values()])


def _has_symbols(module: str) -> bool:
    functions = function_entries(module)
    return all(map(functions.symbol, range(min(len(functions), 100))))
