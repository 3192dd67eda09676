"""How far each link's stream of mixes is followed: a floor for all, and more by weight.

Every limit counts links, so a slow machine does the same ones, later.
"""

import zlib
from collections.abc import Collection
from typing import NamedTuple

from linkdet.plan.rotation import FIRST_ROUND

# What the floors of a run leave of this many links goes to more relinks, but never fewer.
_RUN_LINKS, _LEAST_EXTRA = 4000, 400
# For one link. One that costs more than this gets none.
_MOST_EXTRA, _MOST_COST = 150, 30
# So many cases can get more. They are kept ready until every floor is done.
MOST_WAITING = 64
_WEIGHT_OF_A_CHANGE = 8
# The floors of recorded links share this many. The least still applies every cheap condition.
_RECORDED_LINKS, _LEAST_FLOOR = 6000, 2
# For a tiny link: narrowing the triggers of its faults, and tracing one race to its code.
_BLAME_LINKS, _TRACING_LINKS, _LEAST_TO_EXPLAIN = 1500, 600, 120
# To pause at the changed lines that a link's floor has left.
PAUSING_LINKS = 4
# A run tries one case at a larger size for so many links of its floors, within these bounds.
_LINKS_FOR_A_LARGER_CASE, _LEAST_LARGER, _MOST_LARGER = 1000, 3, 5
# Its bytes are nearly all symbols and sections, which cost more than others. So it gets no more.
COST_OF_A_LARGER_LINK = _MOST_COST + 1
# Its relinks before the floor, which end at the first failure.
FIRST_LOOK = 2


class Demand(NamedTuple):
    """What a case's floor has shown about the worth of more relinks."""

    case: str
    effort: float
    # Of one relink of each link that may race, or that has a known fault to look behind.
    cost: float
    runs_changed_code: bool = False

    @property
    def weight(self) -> float:
        return self.effort * (_WEIGHT_OF_A_CHANGE if self.runs_changed_code else 1)


def recorded_floor(recorded_links: int) -> int | None:
    """None stands for a whole first round."""
    share = _RECORDED_LINKS // max(recorded_links, 1)
    return None if share >= FIRST_ROUND else max(share, _LEAST_FLOOR)


def is_worth_more(cost: float) -> bool:
    return cost <= _MOST_COST


def most_deserving(demands: Collection[Demand], seed: int) -> list[Demand]:
    """The seed breaks ties, so that other seeds give other cases their turn."""

    def rank(demand: Demand) -> tuple[float, int, str]:
        return -demand.weight, zlib.crc32(ascii((seed, demand.case)).encode()), demand.case

    return sorted(demands, key=rank)[:MOST_WAITING]


def extra_relinks(demands: Collection[Demand], floor_links: int) -> dict[str, int]:
    """For each case, the further relinks of each of its links."""
    spare = max(_RUN_LINKS - floor_links, _LEAST_EXTRA)
    total = sum(demand.weight for demand in sorted(demands))
    return {
        demand.case: min(round(spare * demand.weight / total / demand.cost), _MOST_EXTRA)
        for demand in demands
    }


def larger_cases(floor_links: int) -> int:
    return min(max(floor_links // _LINKS_FOR_A_LARGER_CASE, _LEAST_LARGER), _MOST_LARGER)


def blame_links(cost: float) -> int:
    return max(round(_BLAME_LINKS / cost), _LEAST_TO_EXPLAIN)


def tracing_links(cost: float) -> int:
    return max(round(_TRACING_LINKS / cost), _LEAST_TO_EXPLAIN)
