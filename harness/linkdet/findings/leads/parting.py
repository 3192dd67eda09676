"""Where two links, which differ in one thing only, first run a hunk's lines differently."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import NamedTuple


class Pass(NamedTuple):
    """One run of one instruction of a changed line."""

    # Its place among all passes of its link.
    time: int
    line: int
    address: int
    registers: str


def parting(ours: Sequence[Pass], theirs: Sequence[Pass]) -> Pass | None:
    """The first pass at which two links part, given the passes of each through one hunk."""
    return min([*_other_way(ours, theirs), *reorderings(ours, theirs)], default=None)


def _other_way(ours: Sequence[Pass], theirs: Sequence[Pass]) -> Iterator[Pass]:
    """The first pass that differs. It gets the line of the one before, which has the branch."""
    for at, (one, other) in enumerate(zip_longest(ours, theirs)):
        if not (one and other and one.address == other.address):
            first = one or other
            yield first._replace(line=ours[at - 1].line) if at else first
            return


def reorderings(ours: Sequence[Pass], theirs: Sequence[Pass]) -> Iterator[Pass]:
    """A loop without a branch runs the same lines, but a register has its items in another order.

    Hashes and pointers are no such items: they have other values, and not only other places.
    """
    others = _by_address(theirs)
    for address, passes in _by_address(ours).items():
        for mine, other in zip(_columns(passes), _columns(others[address]), strict=False):
            if mine != other and len(mine) == len(other):
                moved = [each for each, a, b in zip(passes, mine, other, strict=True) if a != b]
                # A register may hold the item of the pass before, and so never the last one.
                own = (Counter(mine) - Counter(other)).total()
                if own <= 1 and len(moved) > 2 * own:
                    yield moved[0]


def _by_address(passes: Sequence[Pass]) -> defaultdict[int, list[Pass]]:
    grouped = defaultdict(list)
    for each in passes:
        grouped[each.address].append(each)
    return grouped


def _columns(passes: Sequence[Pass]) -> Iterator[tuple[str, ...]]:
    return zip(*(each.registers.split() for each in passes), strict=False)
