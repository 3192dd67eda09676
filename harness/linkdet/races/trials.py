"""Linking under one schedule after another, to see which of them show a fault."""

from collections.abc import Iterator

from linkdet.conditions.base import Mix
from linkdet.native.schedules import Point, Probe, Schedule, Trace
from linkdet.races.history import RealHistory
from linkdet.source.frames import Address
from linkdet.source.snapshots import read_snapshots
from linkdet.source.unwind import unwind
from linkdet.verdict.hits import Site
from linkdet.verdict.observation import CRASH, Observation

_FEWEST_TO_CONFIRM, _MOST_TO_CONFIRM = 5, 20


def links_to_confirm(history: RealHistory) -> int:
    """How many links must agree, so that a fault that comes by chance is not put on a schedule."""
    affordable = round(_MOST_TO_CONFIRM / history.log.facts.cost)
    return min(max(affordable, _FEWEST_TO_CONFIRM), _MOST_TO_CONFIRM)


class Trials:
    """Links that differ only in their schedule. Each schedule is linked once, unless confirmed."""

    def __init__(self, history: RealHistory, site: Site, mix: Mix, until: int) -> None:
        """`mix` has the other conditions. No schedule is tried after call `until`."""
        self.history, self.site, self.mix, self.until = history, site, mix, until
        self._seen: dict[Schedule, Observation | None] = {}

    @property
    def has_links(self) -> bool:
        return len(self.history.log.observations) < self.until

    def mix_with(self, schedule: Schedule) -> Mix:
        return self.history.relinker.fixed(self.mix, schedule)

    def link(self, schedule: Schedule) -> Observation | None:
        if schedule not in self._seen:
            self._seen[schedule] = self.history.relink(self.mix_with(schedule))
        return self._seen[schedule]

    def shows(self, schedule: Schedule) -> bool:
        may_link = self.has_links or schedule in self._seen
        return may_link and self.history.shows(self.site, self.link(schedule))

    def output(self, schedule: Schedule) -> object:
        seen = self.link(schedule)
        return seen and (seen.ending, seen.outputs.get(self.site.output))

    def _again_and_again(self, schedule: Schedule) -> Iterator[Observation | None]:
        yield self.link(schedule)
        for _ in range(links_to_confirm(self.history) - 1):
            yield self.history.relink(self.mix_with(schedule))

    def gives_reference(self, schedule: Schedule) -> bool:
        """Whether the fault's output has the reference's bytes, but for those that are masked."""
        return all(map(self._is_like_reference, self._again_and_again(schedule)))

    def _is_like_reference(self, seen: Observation | None) -> bool:
        hits = self.history.reading.sites.hits_of(seen) if seen else ()
        return bool(seen) and not any(hit.site.output in (self.site.output, CRASH) for hit in hits)

    def is_exact(self, schedule: Schedule) -> bool:
        """Whether every link under the schedule shows the fault, all with the same turns."""
        turns = set()
        for seen in self._again_and_again(schedule):
            if not (seen and seen.trace and self.history.shows(self.site, seen)):
                return False
            turns.add(seen.trace.turns)
            if seen.trace.inexact or len(turns) > 1:
                return False
        return True

    def stack_at(self, schedule: Schedule, focus: Point | int) -> list[Address]:
        seen = self.history.relinker.probe(self.mix_with(schedule), schedule, Probe(focus=focus))
        snapshots = read_snapshots((seen.trace or Trace()).snapshot)
        return [address for address, _ in unwind(snapshots[0])] if snapshots else []
