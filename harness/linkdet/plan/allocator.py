"""How far each link's stream of mixes is followed: a floor for all, and more by weight.

Every limit counts links, so a slow machine does the same ones, later.
"""

import zlib
from collections.abc import Collection
from typing import NamedTuple

from linkdet.plan.rotation import FIRST_ROUND

# A run has this many links. What its floors leave goes to further relinks, which get at least
# the second number.
_RUN_LINKS, _LEAST_EXTRA = 4000, 400
# The most further relinks of one link, and the cost above which a link gets none.
_MOST_EXTRA, _MOST_COST = 150, 30
# The most cases that get further relinks. Each is kept ready until every floor is done.
MOST_WAITING = 64
_WEIGHT_OF_A_CHANGE = 8
# The floors of recorded links share this many relinks. Two apply every cheap condition.
_RECORDED_LINKS, _LEAST_FLOOR = 6000, 2
# For a tiny link: narrowing the triggers of its faults, and tracing one race to its code.
_BLAME_LINKS, _TRACING_LINKS, _LEAST_TO_EXPLAIN = 1500, 600, 120
# Relinks for pausing at the changed lines at which a link's floor has not paused.
PAUSING_LINKS = 4
# A run tries one case at a larger size for so many links of its floors, within these bounds.
_LINKS_FOR_A_LARGER_CASE, _LEAST_LARGER, _MOST_LARGER = 1000, 3, 5
# A larger case is nearly all symbols and sections, so it costs more than its size suggests. This
# cost keeps it from getting further relinks.
COST_OF_A_LARGER_LINK = _MOST_COST + 1
# The relinks of a larger case before its floor. A failure in them saves the floor.
FIRST_LOOK = 2


class Demand(NamedTuple):
    """What a case's floor has shown about the worth of more relinks."""

    case: str
    effort: float
    # The cost of relinking once each link that may race, or whose known fault may hide another.
    cost: float
    runs_changed_code: bool = False

    @property
    def weight(self) -> float:
        return self.effort * (_WEIGHT_OF_A_CHANGE if self.runs_changed_code else 1)


def recorded_floor(recorded_links: int) -> int | None:
    """The relinks in the floor of each recorded link, or None for a whole first round."""
    share = _RECORDED_LINKS // max(recorded_links, 1)
    return None if share >= FIRST_ROUND else max(share, _LEAST_FLOOR)


def is_worth_more(cost: float) -> bool:
    return cost <= _MOST_COST


def most_deserving(demands: Collection[Demand], seed: int) -> list[Demand]:
    """The heaviest demands. The seed breaks ties, so other seeds give other cases their turn."""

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
