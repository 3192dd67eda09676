"""Deciding whether a smaller link still has a finding that may show only now and then."""

import itertools
import math
from collections import Counter

from msgspec.structs import replace

from linkdet.bundle.opened import OpenBundle, with_clock
from linkdet.bundle.record import Record
from linkdet.conditions.base import without
from linkdet.conditions.schedule import unfixed
from linkdet.native.schedules import Schedule
from linkdet.plan.command_line import CommandLine
from linkdet.plan.rotation import Rotation
from linkdet.races.history import RealHistory
from linkdet.races.race import Race
from linkdet.races.stored import Restored, StoredSchedule, store
from linkdet.relink.relinker import Relinker
from linkdet.report.faults import RACE_CONDITIONS
from linkdet.system.errors import CaseFailed, LinkdetError
from linkdet.verdict.observation import CRASH

# A candidate has the fault if so many of its links show it.
_HITS = 3
# How many schedules to try if the stored schedule no longer shows it.
_NEW_SCHEDULES = 6
# Smaller links race less. Below this rate, a reduced case would be a poor regression test.
_RACE_RATE = 0.15
_LOWEST_RATE = 0.02


class CandidateTest:
    def __init__(self, bundle: OpenBundle) -> None:
        self._bundle, record = bundle, bundle.record
        self._mixes = [record.strongest]
        self._schedule: Schedule | None = None
        self._stored: StoredSchedule | None = None
        self._rate = max(record.rate / 2, _LOWEST_RATE)
        if record.strongest.keys() & RACE_CONDITIONS:
            self._rate = min(self._rate, _RACE_RATE)
            conditions, profile = bundle.harness.catalogue.conditions, bundle.harness.linker.profile
            values = {n: v for n in RACE_CONDITIONS if (v := conditions[n].values(profile))}
            rest = without(record.strongest, *RACE_CONDITIONS)
            self._mixes += [{**rest, **recipe} for recipe in Rotation(values, "").recipes()]

    def __call__(self, args: list[str], effort: int = 1) -> bool:
        """Whether the link with `args` shows the finding. `effort` multiplies the links tried."""
        try:
            with self._bundle.relinker(args) as relinker:
                return self._links_at_all(relinker) and self._shows(relinker, effort)
        except (CaseFailed, LinkdetError):
            return False

    @property
    def record(self) -> Record:
        """The bundle's record, with what it takes to show the fault in the last link that did."""
        record = self._bundle.record
        return replace(
            record,
            strongest=self._mixes[0],
            rate=record.rate if record.is_sure else min(record.rate, self._rate),
            schedule=self._stored or record.schedule,
            files=[],
        )

    def _links_at_all(self, relinker: Relinker) -> bool:
        """Most candidates simply do not link, and a relinker tries hard before it says so."""
        bundle, command = self._bundle, [*relinker.linker.command, *relinker.stage.args]
        usual = 0, bundle.record.link_status
        return bundle.symptom == CRASH or bundle.workspace.run(command).status in usual

    def _shows_under_scheduler(self, history: RealHistory, restored: Restored, effort: int) -> bool:
        """One link is proof. A smaller link may need another schedule, which then comes first."""
        command_line, fixed = CommandLine(history), restored.mix
        if self._schedule:
            fixed = history.relinker.fixed(fixed, self._schedule)
        for mix in [fixed, *[unfixed(fixed)] * (effort * _NEW_SCHEDULES)]:
            seen = history.relink(mix)
            command_line.ask()
            if seen and seen in self._bundle.hits(history):
                if seen.schedule and seen.schedule != self._schedule:
                    self._stored = store(history, Race(seen.mix, seen.schedule))
                self._schedule = seen.schedule
                return True
        return False

    def _shows(self, relinker: Relinker, effort: int) -> bool:
        bundle, history = self._bundle, RealHistory(relinker)
        history.start()
        command_line = CommandLine(history)
        if restored := bundle.restored(history):
            if self._shows_under_scheduler(history, restored, effort):
                return True
            # Real threads get their turn only where the answer matters most.
            if effort == 1 and self._schedule:
                return False
        best, *others = self._mixes
        turns = [each for other in others for each in (best, other)] or [best]
        hits: Counter[int] = Counter()
        for done, mix in enumerate(itertools.cycle(turns)):
            # Each hit earns more links.
            if done >= math.ceil(effort * (2 + hits.total()) / self._rate):
                break
            seen = history.relink(history.usable(with_clock(mix, bundle.record)))
            command_line.ask()
            if seen in bundle.hits(history):
                hits[self._mixes.index(mix)] += 1
            if hits.total() == _HITS:
                # As the link shrinks, another mix may come to suit its race best.
                self._mixes.insert(0, self._mixes.pop(hits.most_common(1)[0][0]))
                return True
        return False
