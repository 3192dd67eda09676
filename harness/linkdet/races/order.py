"""Showing that a fault follows a hash seed or addresses, with two links that differ only in that.

The scheduler fixes both, so each of the two links gives its own bytes every time.
"""

from collections.abc import Iterator

from msgspec.structs import replace

from linkdet.conditions.base import Mix, without
from linkdet.conditions.heap import Heap
from linkdet.conditions.schedule import TEAM, Scheduling
from linkdet.native.schedules import Schedule
from linkdet.races.history import RealHistory
from linkdet.races.race import Race
from linkdet.races.trials import links_to_confirm
from linkdet.report.faults import RACE_CONDITIONS, kind_of
from linkdet.report.model import Drawn
from linkdet.verdict.baseline import as_relink
from linkdet.verdict.failures import gave_up
from linkdet.verdict.hits import Site
from linkdet.verdict.observation import CRASH, QUESTION, Observation
from linkdet.verdict.reading import Fault

# Two entries of a table keep their order under every other seed. A fault that needs threads is
# seldom one of order, so it gets fewer tries.
_TRIES, _TRIES_OF_A_RACE = 10, 3
_ASKED = {QUESTION: "what its order follows"}


def trace_order(history: RealHistory, fault: Fault) -> Race | None:
    if Scheduling.name not in history.log.facts.on or not history.can_schedule():
        return None
    first = replace(history.relinker.plain, random_bytes=1, addresses=1)
    seeds = range(2, 2 + (_TRIES_OF_A_RACE if fault.trigger.is_race else _TRIES))
    for follows, mix in _suspects(history, fault):
        pairs = _Pairs(history, fault, mix, first)
        field = "addresses" if follows == "addresses" else "random_bytes"
        twins = (replace(first, **{field: seed}) for seed in seeds)
        if twin := next(filter(pairs.shows, twins), None):
            race = Race(history.relinker.fixed(mix, first), first, follows=follows, twin=twin)
            return race if pairs.is_exact(twin) else None
    return None


def _suspects(history: RealHistory, fault: Fault) -> Iterator[tuple[Drawn, Mix]]:
    """What the fault may follow, each with the mix in which to try that."""
    trigger = fault.trigger
    serial = history.usable(without(as_relink(trigger.mix), *RACE_CONDITIONS))
    # Code that only a condition runs may differ from the reference every time, but never alike.
    alike = (hit for hit in fault.hits if hit.observation.mix == trigger.mix)
    results = {hit.observation.outputs.get(hit.name) for hit in alike}
    is_unsteady = trigger.by_chance or trigger.is_race or len(results) > 1
    if is_unsteady:
        yield "hash-seed", serial
    if is_unsteady or Heap.name in serial:
        yield "addresses", serial
    # Thread pools draw their choices from addresses, so beside threads those prove nothing.
    if trigger.is_race:
        yield "hash-seed", history.usable({**serial, **without(TEAM, *history.log.facts.off)})


class _Pairs:
    """Compares the links of other schedules with that of the first."""

    def __init__(self, history: RealHistory, fault: Fault, mix: Mix, first: Schedule) -> None:
        self._history, self._site, self._mix = history, fault.site, mix
        self._first = first
        self._seen: dict[Schedule, Observation] = {}

    def _link(self, schedule: Schedule) -> Observation:
        # As a question, it is not taken for a link that needed threads to differ.
        relinker = self._history.relinker
        return relinker.relink(relinker.fixed({**self._mix, **_ASKED}, schedule), "control")

    def _once(self, schedule: Schedule) -> Observation:
        if schedule not in self._seen:
            self._seen[schedule] = self._link(schedule)
        return self._seen[schedule]

    def shows(self, twin: Schedule) -> bool:
        """Whether the two links differ at the fault, although any threads had the same turns."""
        first = self._once(self._first)
        if gave_up(first):
            return False
        other = self._once(twin)
        return _has_same_turns(first, other) and self._differ(first, other)

    def _differ(self, one: Observation, other: Observation) -> bool:
        site = self._site
        if one.ending != other.ending:
            return site.output == CRASH and site.key in (one.ending, other.ending)
        hits = self._history.log.between(one, other)
        return any(not hit.mask and _structure(hit.site) == _structure(site) for hit in hits)

    def is_exact(self, twin: Schedule) -> bool:
        for _ in range(links_to_confirm(self._history) // 2):
            for schedule in (self._first, twin):
                before, again = self._once(schedule), self._link(schedule)
                is_alike = before.ending == again.ending and not self._differ(before, again)
                if not (is_alike and _has_same_turns(before, again)):
                    return False
        return True


def _structure(site: Site) -> tuple[str, str]:
    """Another order may look like other content or another size, from one pair to the next."""
    return site.output, kind_of(site.key).rpartition(":")[0]


def _has_same_turns(one: Observation, other: Observation) -> bool:
    if not (one.trace and other.trace) or gave_up(other):
        return False
    return one.trace.turns == other.trace.turns and not (one.trace.inexact or other.trace.inexact)
