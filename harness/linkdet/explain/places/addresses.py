"""Where each address of the reference lies in the divergent file."""

from bisect import bisect_left, bisect_right
from collections import Counter
from functools import cached_property
from typing import NamedTuple

from linkdet.explain.places.movement import Movement
from linkdet.explain.structure.layout import Part, Purpose
from linkdet.explain.structure.pieces import Pieces

LARGEST = 8 << 20
_MOST_SYMBOLS = 100_000
# Each section costs a pass over both symbol tables.
_MOST_SECTIONS = 48
# An addend may point this far outside the section of its symbol.
_SLACK = 64


class Symbol(NamedTuple):
    """One symbol, in a section of both files."""

    offset: int
    size: int
    other_offset: int
    other_size: int
    # Its place among the reference's pieces.
    number: int


class Symbols(NamedTuple):
    # Sorted by offset. A name that several symbols share is left out, if they may have moved.
    both: list[Symbol]
    offsets: list[int]
    # Whether every symbol has the same offset and size in both files.
    still: bool = True
    complete: bool = True


class Section(NamedTuple):
    start: int
    end: int
    other_start: int
    other_end: int
    part: Part


class Addresses:
    def __init__(self, movement: Movement) -> None:
        self._movement = movement
        self._symbols: dict[Part, Symbols] = {}
        sections = (
            Section(
                ours.address,
                ours.address + ours.loaded_size,
                theirs.address,
                theirs.address + theirs.loaded_size,
                ours,
            )
            for ours, theirs in movement.matched.items()
            if ours.address is not None and theirs.address is not None
        )
        # .tbss takes no addresses of its own.
        self.sections = sorted(
            (each for each in sections if each.part.name != ".tbss"), key=lambda each: each[:2]
        )
        self._starts = [section.start for section in self.sections]
        self.edge_shifts = {0}.union(
            *((each.other_start - each.start, each.other_end - each.end) for each in self.sections)
        )

    def symbols(self, part: Part) -> Symbols:
        if part not in self._symbols:
            if not part.pieces or len(self._symbols) >= _MOST_SECTIONS or part.size > LARGEST:
                return Symbols([], [], complete=not part.pieces)
            movement = self._movement
            twin = movement.matched.get(part, part)
            self._symbols[part] = _match(
                movement.a.pieces(part), movement.b.pieces(twin), movement.reordered
            )
        return self._symbols[part]

    def section_at(self, address: int) -> Section | None:
        index = bisect_right(self._starts, address) - 1
        if index >= 0 and address <= self.sections[index].end:
            return self.sections[index]
        near = self.sections[max(index, 0) : index + 2]
        return next((s for s in near if s.start - _SLACK <= address <= s.end + _SLACK), None)

    def shifts_with_its_symbol(self, section: Section, old: int, new: int) -> bool:
        """Whether `old` moved as its section did, or as a symbol at or beside it."""
        if new - old in (section.other_start - section.start, section.other_end - section.end):
            return True
        symbols = self.symbols(section.part)
        index = bisect_right(symbols.offsets, old - section.start)
        within = new - section.other_start - (old - section.start)
        # Symbols that shared an address, as a label and a function may, need not do so again.
        first = bisect_left(symbols.offsets, old - section.start)
        nearby = symbols.both[max(min(first, index - 1) - 1, index - 64, 0) : index + 1]
        return any(symbol.other_offset - symbol.offset == within for symbol in nearby)

    def may_shift(self, section: Section, old: int, new: int) -> bool:
        """Whether something that no symbol follows could have moved from `old` to `new`."""
        if self.is_function(section, old):
            return False
        if new - old in self.edge_shifts:
            return True
        resized = section.end - section.start != section.other_end - section.other_start
        # The next table of jumps, or the next section, may lie between an entry and its target.
        reach = 1 << 14 if self._movement.reordered or resized else 0
        return bool(reach) and section.other_start - reach <= new <= section.other_end + reach

    def is_function(self, section: Section, address: int) -> bool:
        is_code = section.part.purpose is Purpose.CODE and not section.part.synthetic
        return is_code and self._starts_symbol(section, address)

    def _starts_symbol(self, section: Section, address: int) -> bool:
        symbols, offset = self.symbols(section.part), address - section.start
        index = bisect_right(symbols.offsets, offset) - 1
        return index >= 0 and symbols.offsets[index] == offset and symbols.both[index].size > 0

    def contradicts(self, old: int, new: int, is_symbol: bool = False) -> bool:
        """Whether `old` is an address, and `new` cannot be where that went."""
        section = self.section_at(old)
        if not section or self.shifts_with_its_symbol(section, old, new):
            return False
        if is_symbol and self._starts_symbol(section, old):
            return True
        return not self.may_shift(section, old, new)

    @cached_property
    def distance_changes(self) -> set[int]:
        """By how much the distance between the edges of any two sections may have changed."""
        shifts = set(self.edge_shifts)
        for ours, theirs in self._movement.matched.items():
            shift = theirs.offset - ours.offset
            shifts |= {shift, shift + theirs.size - ours.size}
            if ours.memory_size and theirs.memory_size:
                growth = theirs.memory_size - ours.memory_size
                start = (theirs.address or 0) - (ours.address or 0)
                shifts |= {growth, start, start + growth}
        few = sorted(shifts, key=abs)[:500]
        return {x - y for x in few for y in few}


def _match(ours: Pieces | None, theirs: Pieces | None, reordered: bool) -> Symbols:
    if not ours or not theirs or not ours.are_symbols:
        return Symbols([], [])
    if not all(
        side.load().complete and len(side.offsets) <= _MOST_SYMBOLS for side in (ours, theirs)
    ):
        return Symbols([], [], complete=False)
    left, right = ours.name_hashes(), theirs.name_hashes()
    # Pieces are sorted by offset and size, so only the names of aliases may be in another order.
    still = (ours.offsets, ours.sizes) == (theirs.offsets, theirs.sizes) and (
        sorted(zip(ours.offsets, ours.sizes, left, strict=True))
        == sorted(zip(ours.offsets, ours.sizes, right, strict=True))
    )
    times, others = Counter(left), Counter(right)
    if still:
        # Local symbols of one name may have changed places with each other.
        both = [
            Symbol(offset, size, offset, size, n)
            for n, (offset, size) in enumerate(zip(ours.offsets, ours.sizes, strict=True))
            if not reordered or times[left[n]] == 1
        ]
    else:
        places = {name: number for number, name in enumerate(right)}
        both = [
            Symbol(ours.offsets[n], ours.sizes[n], theirs.offsets[m], theirs.sizes[m], n)
            for n, name in enumerate(left)
            if times[name] == others[name] == 1
            for m in [places[name]]
        ]
    return Symbols(both, [symbol.offset for symbol in both], still)
