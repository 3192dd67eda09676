"""Linking under one schedule after another, to see which of them show a fault."""

import time

from linkdet.conditions.base import Mix
from linkdet.native.schedules import Point, Probe, Schedule, Trace
from linkdet.relink.observation import CRASH, Observation
from linkdet.triage.history import History
from linkdet.triage.hits import Site
from linkdet.triage.source.frames import Address
from linkdet.triage.source.snapshots import read_snapshots
from linkdet.triage.source.unwind import unwind

# A schedule is exact when so many links under it have shown the fault, all with the same turns.
LINKS_TO_CONFIRM = 3


class Trials:
    def __init__(self, history: History, site: Site, mix: Mix, until: float) -> None:
        """`mix` has the other conditions. After `until`, no new schedule is tried."""
        self.history, self.site, self.mix, self.until = history, site, mix, until
        self._seen: dict[Schedule, Observation | None] = {}

    @property
    def has_time(self) -> bool:
        return time.monotonic() < self.until

    def mix_with(self, schedule: Schedule) -> Mix:
        return self.history.relinker.scheduling.mix_with(self.mix, schedule)

    def link(self, schedule: Schedule) -> Observation | None:
        if schedule not in self._seen:
            self._seen[schedule] = self.history.relink(self.mix_with(schedule))
        return self._seen[schedule]

    def shows(self, schedule: Schedule) -> bool:
        may_link = self.has_time or schedule in self._seen
        return may_link and self.history.shows(self.site, self.link(schedule))

    def output(self, schedule: Schedule) -> object:
        seen = self.link(schedule)
        return seen and (seen.ending, seen.outputs.get(self.site.output))

    def gives_reference(self, schedule: Schedule) -> bool:
        """Whether the fault's output has the reference's bytes, but for those that are masked."""
        if not (seen := self.link(schedule)):
            return False
        faults = self.history.verdict.faults if self.history.deviates(seen) else []
        return not any(
            fault.site.output in (self.site.output, CRASH) and hit.observation is seen
            for fault in faults
            for hit in fault.hits
        )

    def is_exact(self, schedule: Schedule) -> bool:
        more = (self.history.relink(self.mix_with(schedule)) for _ in range(LINKS_TO_CONFIRM - 1))
        links = [self.link(schedule), *more]
        traces = [seen.trace for seen in links if seen and self.history.shows(self.site, seen)]
        turns = {trace.turns for trace in traces if trace}
        steady = len(turns) == 1 and not any(trace and trace.inexact for trace in traces)
        return steady and len(traces) == LINKS_TO_CONFIRM

    def stack_at(self, schedule: Schedule, focus: Point | int) -> list[Address]:
        seen = self.history.relinker.probe(self.mix_with(schedule), schedule, Probe(focus=focus))
        snapshots = read_snapshots((seen.trace or Trace()).snapshot)
        return unwind(snapshots[0]) if snapshots else []
