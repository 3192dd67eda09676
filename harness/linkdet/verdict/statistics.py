"""What counts of links can and cannot prove."""

import functools
import math
from typing import NamedTuple

# How many times more often a known fault must show to count as new, and the doubt in each bound.
_CLEARLY = 2
_DOUBT = 0.005
# With those bounds, a few rounds of links cannot prove a clear rise from this rate or a higher one.
_TOO_HIGH_TO_RISE, _DOUBT_OF_TOO_HIGH = 0.25, 0.02


class Count(NamedTuple):
    hits: int = 0
    links: int = 0

    @property
    def rate(self) -> float:
        """A low estimate: the first hit is why the mix was chosen, so it does not count."""
        return max(self.hits - 1, 0) / (self.links + 1)

    @property
    def misses(self) -> int:
        return self.links - self.hits

    def plus(self, other: "Count") -> "Count":
        return Count(self.hits + other.hits, self.links + other.links)


def links_to_rule_out(rate: float, doubt: float, most: int) -> int:
    """How many clean links in a row leave only `doubt` that a fault of this rate is still there."""
    if rate <= 0:
        return most
    return min(math.ceil(math.log(doubt) / math.log(1 - min(rate, 0.9))), most)


@functools.cache
def highest_rate(count: Count, doubt: float) -> float:
    """The Clopper-Pearson bound: a higher rate gives so few hits only with chance `doubt`."""
    hits, links = count
    low, high = hits / (links or 1), 1.0
    while high - low > 1e-4:
        rate = (low + high) / 2
        chance = sum(_binomial(fewer, links, rate) for fewer in range(hits + 1))
        low, high = (rate, high) if chance > doubt else (low, rate)
    return high


def lowest_rate(count: Count, doubt: float) -> float:
    return 1 - highest_rate(Count(count.misses, count.links), doubt)


def _binomial(hits: int, links: int, rate: float) -> float:
    ways = math.lgamma(links + 1) - math.lgamma(hits + 1) - math.lgamma(links - hits + 1)
    return math.exp(ways + hits * math.log(rate) + (links - hits) * math.log(1 - rate))


def clearly_more_frequent(new: Count, old: Count) -> bool:
    if new.hits * old.links <= _CLEARLY * old.hits * new.links:
        return False
    return lowest_rate(new, _DOUBT) > _CLEARLY * highest_rate(old, _DOUBT)


def is_clearly_above(count: Count, rate: float) -> bool:
    return (
        count.hits > _CLEARLY * rate * count.links and lowest_rate(count, _DOUBT) > _CLEARLY * rate
    )


def may_be_clearly_above(count: Count, rate: float) -> bool:
    """Whether more links could well show that."""
    return count.hits > max(_CLEARLY * rate * count.links, 1)


def about_as_frequent(new: Count, old: Count) -> bool:
    """Whether more links are unlikely to show that it is clearly more frequent."""
    return old.links >= 12 and is_within_reach(new.hits, old.hits)


def is_within_reach(new_hits: int, old_hits: int) -> bool:
    """Whether the baseline has enough hits for the new ones to be no clear rise."""
    return old_hits >= 3 and new_hits <= _CLEARLY * old_hits


def leaves_no_room_to_rise(old: Count) -> bool:
    return lowest_rate(old, _DOUBT_OF_TOO_HIGH) > _TOO_HIGH_TO_RISE
