"""Comparing two long runs of items in constant memory."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from itertools import compress, count, filterfalse, islice
from operator import ne
from typing import NamedTuple, TypeVar

T = TypeVar("T")

_BATCH = 2048
_DENSE = 16


class Comparison(NamedTuple):
    # The first place where they differ, or None if they are equal.
    first: int | None
    # How many places hold another item.
    differing: int
    # The same items in another order.
    permuted: bool
    lengths: tuple[int, int]


def compare(left: Iterable[Hashable], right: Iterable[Hashable]) -> Comparison:
    """Equal sums of 64-bit hashes stand for equal multisets."""
    ours, theirs = map(hash, left), map(hash, right)
    first = None
    differing = balance = length_a = length_b = 0
    while True:
        a, b = list(islice(ours, _BATCH)), list(islice(theirs, _BATCH))
        if not a and not b:
            break
        if a != b:
            if first is None:
                first = length_a + next(compress(count(), map(ne, a, b)), min(len(a), len(b)))
            differing += sum(map(ne, a, b))
            # Hashing again, because the hashes of small numbers and of tuples are nearly linear.
            balance += sum(map(hash, map(hex, a))) - sum(map(hash, map(hex, b)))
        length_a, length_b = length_a + len(a), length_b + len(b)
    permuted = first is not None and not balance and length_a == length_b
    return Comparison(first, differing, permuted, (length_a, length_b))


def lost_and_gained(left: Iterable[T], right: Iterable[T]) -> tuple[Counter[T], Counter[T]]:
    """What each holds more often than the other, in its own order."""

    def surplus(one: Counter[T], other: Counter[T]) -> Counter[T]:
        odd = filterfalse(other.items().__contains__, one.items())
        return Counter({item: more for item, n in odd if (more := n - other.get(item, 0)) > 0})

    ours, theirs = Counter(left), Counter(right)
    return surplus(ours, theirs), surplus(theirs, ours)


def order_differs(left: Sequence[Hashable], right: Sequence[Hashable]) -> bool:
    """Whether the items that each holds exactly once are in another order."""
    ours, theirs = Counter(left), Counter(right)
    shared = [[item for item in side if ours[item] == theirs[item] == 1] for side in (left, right)]
    return shared[0] != shared[1]


def sample(start: int, end: int) -> Sequence[int]:
    """The first indexes one by one, then in ever longer steps."""
    indexes = []
    while start < end:
        indexes.append(start)
        start += 1 + (start - indexes[0]) // _DENSE
    return indexes


def reordering(total: int, noun: str, differing: int) -> str:
    return f"the same {total:,} {noun}, {differing:,} in another order"
