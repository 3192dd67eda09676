"""Choosing the one case on which each kind of fault is explained: its cheapest."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from linkdet.report.faults import kind_of
from linkdet.verdict.faults import Ruling
from linkdet.verdict.observation import STREAMS, MixKey
from linkdet.verdict.triggers import RACE, without_questions

_HITS_FOR_A_GOOD_EXAMPLE = 3
# The scheduler stops at every write, so this many bytes of messages cost as much as a tiny link.
_MESSAGES_OF_A_LINK = 16 << 10


class FaultKind(NamedTuple):
    """What the faults of several outputs and cases share when they are most likely one."""

    key: str
    needs: MixKey
    level: str
    tool: str | None


class Bid(NamedTuple):
    """A case's offer to explain a fault. The lowest wins.

    A case that showed the fault only once may never show it again.
    """

    is_rare: bool
    cost: float
    case: str


def kind_of_fault(ruling: Ruling, tool: str | None) -> FaultKind:
    site, trigger = ruling.fault.site, ruling.fault.trigger
    # Luck decides which bystanders a rare race has in its trigger.
    needs = frozenset({RACE}) if trigger.is_race and trigger.by_chance else trigger.needs
    return FaultKind(kind_of(site.key), without_questions(needs), ruling.level, tool)


def bid_for(ruling: Ruling, cost: float, case: str) -> Bid:
    hits = ruling.fault.hits
    printed = sum(
        each.size for name, each in hits[0].observation.outputs.items() if name in STREAMS
    )
    return Bid(len(hits) < _HITS_FOR_A_GOOD_EXAMPLE, cost + printed // _MESSAGES_OF_A_LINK, case)


class Claims:
    """The best bid for each kind of fault. The order in which bids come does not matter."""

    def __init__(self) -> None:
        self._best: dict[FaultKind, Bid] = {}
        self._closed: set[FaultKind] = set()

    def add(self, bids: Mapping[FaultKind, Bid]) -> None:
        for kind, bid in bids.items():
            if kind not in self._closed:
                self._best[kind] = min(bid, self._best.get(kind, bid))

    def close(self) -> None:
        """Later bids count only for kinds that are new."""
        self._closed.update(self._best)

    @property
    def cases(self) -> set[str]:
        return {bid.case for bid in self._best.values()}

    def case_of(self, kind: FaultKind) -> str | None:
        return self._best[kind].case if kind in self._best else None

    def of_others(self, case: str) -> Collection[FaultKind]:
        return {kind for kind, bid in self._best.items() if bid.case != case}
