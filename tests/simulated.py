"""A linker that exists only in memory, for the planners and the judge.

It is drawn from a seed, and it knows which of its faults each call showed. An output is one word
for each place, so that comparing two needs no file.
"""

import functools
import random
from dataclasses import dataclass, field, replace

from linkdet.conditions.catalogue import Catalogue
from linkdet.conditions.schedule import EXPLORED, FIXED, is_fixed, unfixed
from linkdet.config import Config
from linkdet.findings.result import case_result
from linkdet.linkers.profile import Profile
from linkdet.native.effects import Effects
from linkdet.native.schedules import Schedule, Trace
from linkdet.plan.history import History
from linkdet.plan.link_plan import LinkPlan
from linkdet.report.conclusion import concluded
from linkdet.report.model import EXIT_STATUS, CaseResult, Finding, LinkerInfo, Report
from linkdet.system.outcome import Outcome
from linkdet.verdict.expectations import Expectations
from linkdet.verdict.hits import Difference, hits_between
from linkdet.verdict.judge import judge
from linkdet.verdict.log import CaseLog, LinkFacts, LinkLog
from linkdet.verdict.observation import (
    QUESTION,
    REPEATED_FLAGS,
    STOPPED_CLOCK,
    TRIVIAL_LINK,
    Content,
    Observation,
)

CATALOGUE = Catalogue()
PROFILE = Profile(kind="simulated", version="", threads="--threads={n}", backings=["--a", "--b"])
VALUES = {name: each.values(PROFILE) for name, each in CATALOGUE.conditions.items()}
CRASH, PLACES = "crash", 4
# What a fault needs: a condition, or one of its values. "scheduler" shows only under a schedule.
TRIGGERS = [
    (),
    ("threads",),
    ("scheduler",),
    ("heap",),
    ("clock",),
    ("host",),
    ("backing=--b",),
    ("threads", "stale-output"),
    ("build-id", "backing=--a"),
]
REFUSALS = ["threads", "backing=--a", "build-id=--build-id=sha1", "limits=files=few stack=2"]
HABITS = ["records its flags", "keeps a log", "leaves a lock", "defeats the scheduler"]


def key_of(place):
    return "crash:SIGSEGV" if place == CRASH else f"elf:.data:content@s{place}"


@dataclass(frozen=True)
class Fault:
    place: int | str
    trigger: tuple[str, ...]
    rate: float = 1.0


@dataclass(frozen=True)
class Linker:
    faults: tuple[Fault, ...] = ()
    refusals: frozenset[str] = frozenset()
    habits: frozenset[str] = frozenset()
    # The place that holds the time of day, if any, and how many seconds a link takes.
    stamp: int | None = None
    seconds: float = 0
    # Whether a link with a cache has the time of the first link instead.
    caches_stamp: bool = False


def drawn(seed, faults):
    draw = random.Random(seed)

    def fault(place):
        trigger = draw.choice(TRIGGERS[place == CRASH :])
        may_be_rare = not {"threads", "scheduler"}.isdisjoint(trigger) or not trigger
        return Fault(place, trigger, draw.choice([1.0, 0.5, 0.2] if may_be_rare else [1.0]))

    return Linker(
        tuple(map(fault, draw.sample([*range(PLACES), CRASH], faults))),
        frozenset(each for each in REFUSALS if draw.random() < 0.15),
        frozenset(each for each in HABITS if draw.random() < 0.2),
    )


def compare(name, reference, seen):
    ours, theirs = (each.outputs[name].digest.split("|") for each in (reference, seen))
    places = [at for at, (one, other) in enumerate(zip(ours, theirs, strict=True)) if one != other]
    return [Difference(key_of(at), ".data") for at in places]


class Link:
    """See `linkdet.plan.link.Link`."""

    def __init__(self, linker, seed):
        self.linker, self.values, self._luck = linker, VALUES, random.Random(seed)
        facts = LinkFacts(on=[*VALUES], is_named=lambda name: name == "out")
        self.log = LinkLog(facts, functools.cache(functools.partial(hits_between, compare)))
        self._profile, self._schedules = PROFILE, {}
        # For each call, the faults that it showed.
        self.shown = []
        self._now, self._first_stamp = random.Random(seed).random(), ""

    def prepare(self):
        self.relink({"threads": "default"}, "first")

    def calibrate(self, control):
        pass

    def ask_machine(self, mix):
        pass

    def drop_thread_flag(self):
        self._profile = Profile(kind="simulated", version="")

    def flags(self, mix):
        return tuple(CATALOGUE.launch(unfixed(mix), self._profile).flags)

    def fixed(self, mix, schedule=None):
        schedule = schedule or Schedule(time=0)
        self._schedules[value := f"{FIXED} {schedule.seed}"] = schedule
        return {**mix, "schedule": value}

    def ask_trivial_link(self, name, value):
        mix, flags = {name: value, QUESTION: TRIVIAL_LINK}, self.flags({name: value})[-1:]
        outcome = self._refusal({name: value}) if name != "build-id" else None
        asked = [(mix, flags, outcome or Outcome(0))] * (3 if outcome else 1)
        for mix, flags, ended in [*asked, ({QUESTION: TRIVIAL_LINK}, (), Outcome(0))]:
            self._log(Observation(mix=mix, purpose="control", flags=flags, outcome=ended), [])

    def _refusal(self, mix):
        has_count = mix.get("threads", "default") != "default"
        values = {"threads" * has_count, *map("=".join, mix.items())}
        refused = sorted(values & self.linker.refusals)
        return Outcome(1, stderr=f"error: no {refused[0]}".encode()) if refused else None

    def _log(self, seen, shown):
        self.log.observations.append(seen)
        self.shown.append(shown)
        return seen

    def relink(self, mix, purpose):
        habits, luck = self.linker.habits, self._luck
        at_one_thread = bool(self._profile.threads) and "threads" not in mix
        flags = self.flags(mix) * int(mix.get(REPEATED_FLAGS, 1))
        schedule = self._schedules[mix["schedule"]] if is_fixed(mix) else None
        if mix.get("schedule") == EXPLORED:
            schedule = Schedule(time=0, seed=luck.randrange(1, 1 << 30))
        gives_up = schedule and "defeats the scheduler" in habits
        seen = Observation(
            mix=mix,
            purpose=purpose,
            flags=flags,
            at_one_thread=at_one_thread,
            effects=Effects(threads=int(not at_one_thread)),
            schedule=schedule,
            trace=schedule and Trace(failed="it spins" if gives_up else None),
        )
        refusal = self._refusal({"threads": "1", **mix} if at_one_thread else mix)
        if refusal or gives_up:
            return self._log(replace(seen, outcome=refusal or Outcome(-9)), [])
        shown = [fault for fault in self.linker.faults if self._shows(fault, seen)]
        if crashes := [fault for fault in shown if fault.place == CRASH]:
            return self._log(replace(seen, outcome=Outcome(-11)), crashes)
        words = [mix.get("build-id", "")] * PLACES + [str(flags) * ("records its flags" in habits)]
        for fault in shown:
            words[fault.place] = str(luck.random())
        self._now += self.linker.seconds
        if self.linker.stamp is not None:
            second = "stopped" if STOPPED_CLOCK in mix else int(self._now)
            stamp = f" {second} {mix.get('clock')}"
            self._first_stamp = self._first_stamp or stamp
            is_cached = self.linker.caches_stamp and "cache" in mix
            words[self.linker.stamp] += self._first_stamp if is_cached else stamp
        outputs = {"out": Content("|".join(words))}
        for habit, name in (("keeps a log", "home/log"), ("leaves a lock", "tmp/lock")):
            outputs |= {name: Content(str(luck.random()))} if habit in habits else {}
        return self._log(replace(seen, outputs=outputs), shown)

    def _shows(self, fault, seen):
        present = {*seen.mix, *map("=".join, seen.mix.items())}
        present -= set() if "host_name" in seen.mix.get("host", "") else {"host"}
        present |= {"threads"} if seen.effects.threads else set()
        if "scheduler" not in fault.trigger:
            return present.issuperset(fault.trigger) and self._luck.random() < fault.rate
        # The same schedule gives the same result, and the plain one passes.
        seed = seen.schedule.seed if seen.schedule and seen.effects.threads else 0
        return bool(seed) and random.Random(seed).random() < fault.rate


@dataclass
class Run:
    link: Link
    judgement: object
    report: Report = field(repr=False)

    @property
    def status(self):
        return EXIT_STATUS[self.report.verdict]

    @property
    def case(self):
        return self.report.cases[0]


def run(linker, seed, baseline=None, config=None, extra=0, explain=False, since=0):
    """A whole run of one case."""
    expectations = Expectations(config or Config(), has_baseline=bool(baseline))
    history = History(link := Link(linker, seed))
    history.start()
    case = CaseLog(name="case", links=[link.log], since=since, bundled=bool(since))
    plan = LinkPlan(history, CATALOGUE, expectations, case, seed)
    if baseline:
        plan.compare_with(lambda: History(Link(baseline, -seed - 1)))
    plan.floor()
    plan.settle()
    if extra and plan.is_worth_more:
        plan.more(range(extra))
        plan.settle()
    if explain:
        plan.explain(lambda _fault: True, look_behind=True)
    judgement = judge(case, expectations)
    findings = [
        Finding(kind="output", level=r.level, key=r.fault.site.key, triggers=r.fault.trigger.names)
        for r in judgement.links[0].rulings
    ]
    so_far = CaseResult(name="case", status="deterministic", links=1)
    info = LinkerInfo(kind="simulated", version="", sha256="")
    report = Report(verdict="error", linker=info, cases=[case_result(so_far, judgement, findings)])
    return Run(link, judgement, concluded(report))
