"""The places in code and data."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice, pairwise

from linkdet.explain.diagnose.content import diagnose_bytes
from linkdet.explain.diagnose.diagnosis import Diagnosis, longer
from linkdet.explain.diagnose.symbols import diagnose_symbols, item_of
from linkdet.explain.pair.bytediff import mask, runs
from linkdet.explain.pair.matching import Pair
from linkdet.explain.places.addresses import LARGEST, Addresses, Symbol
from linkdet.explain.places.grouping import MOST_SYMBOLS, Groups, Stretch
from linkdet.explain.places.movement import Movement, made_by_linker
from linkdet.explain.places.padding import IN_CODE, between_functions
from linkdet.explain.places.relocations import Relocations, TooManyFields
from linkdet.explain.structure.layout import Part, Purpose
from linkdet.explain.structure.names import demangled

# Each section costs a pass over the symbol table.
_MOST_SECTIONS = 48
_MOST_CHANGES = 20_000
# Unnamed things that changed places differ in more bytes than this.
_FEW = 8
_ALIGNMENT = 16
_PRINTABLE_AS_A = bytes.maketrans(bytes(range(32, 127)), b"a" * 95)
# A pattern that starts with plain text is found several times sooner.
_SIX_PRINTABLE = re.compile(rb"aaaaaaa*(\0)?")


class Contents:
    def __init__(self, movement: Movement, addresses: Addresses, unchecked: list[Part]) -> None:
        self._movement, self._addresses, self._unchecked = movement, addresses, unchecked
        self._sections = 0
        self._relocations = movement.elf and Relocations(movement.elf, movement, addresses)

    def places(self, found: Diagnosis, own: bool) -> list[Diagnosis]:
        """The places in one section. `own` is false if it has passed for an echo so far."""
        movement, pair, part = self._movement, found.pair, found.part
        kept = [found] if own else []
        if not movement.addresses and not found.moves and not pair.growth:
            return self._in_place(found, own)
        if not movement.elf:
            self._unchecked.append(part)
            return kept
        moved = found if found.moves else None
        symbols = self._addresses.symbols(part)
        if not moved and not (symbols.still and symbols.complete):
            moved = diagnose_symbols(pair)
        pieces = pair.a.layout.pieces(part) if symbols.both else None
        groups = Groups(pair, pieces)
        places = self._resized_symbols(pair, symbols.both)
        is_cause = own and found.moves and (found.change == "reordered" or not places)
        if moved and (is_cause or moved.change == "reordered") and not (part.synthetic and not own):
            places.insert(0, moved)
        if found.exact and not movement.resized:
            return places
        assert self._relocations
        if (
            not self._relocations.can_check(part)
            or not symbols.complete
            or max(pair.a.data.size, pair.b.data.size) > LARGEST
        ):
            self._unchecked.append(part)
            return places or kept
        data = pair.a.data[:], pair.b.data[:]
        try:
            _add(groups, self._in_symbols(pair, data, symbols.both))
            if moved or pair.growth or not symbols.still:
                _add(groups, sorted(self._in_moved_unnamed(pair, data, symbols.both)))
                places += between_functions(pair, data) if part.purpose is Purpose.CODE else []
            else:
                places += self._between_symbols(pair, data, symbols.both, groups)
        except TooManyFields:
            self._unchecked.append(part)
        if len(places) + groups.symbol_count > MOST_SYMBOLS:
            for place in places:
                place.narrowed_to = b""
        return [*places, *groups.places()]

    def _in_place(self, found: Diagnosis, own: bool) -> list[Diagnosis]:
        """Nothing has moved, so every changed byte counts."""
        pair = found.pair
        pieces = pair.a.layout.pieces(found.part) if self._sections < _MOST_SECTIONS else None
        self._sections += 1
        groups = Groups(pair, pieces)
        changes = (
            Stretch(start, end - start, start)
            for start, end in runs(pair.a.data, pair.b.data, pair.first)
        )
        if not _add(groups, changes):
            self._unchecked.append(found.part)
        return list(groups.places(found if own else None))

    def _resized_symbols(self, pair: Pair, symbols: list[Symbol]) -> list[Diagnosis]:
        pieces = pair.a.layout.pieces(pair.a.part)
        places: list[Diagnosis] = []
        for symbol in symbols:
            if symbol.size != symbol.other_size and pieces:
                piece = pieces[symbol.number]
                self._movement.resized_symbols.add(piece.name)
                if len(places) <= MOST_SYMBOLS and not made_by_linker(piece.name):
                    text = f"{demangled(piece.name)} is {longer(symbol.other_size - symbol.size)}"
                    place = Diagnosis(pair, "resized", text, symbol.offset)
                    place.subject = item_of(pair.a, piece)
                    place.narrowed_to = pieces.first_alias(piece)
                    places.append(place)
        return places

    def _changes(
        self, pair: Pair, data: tuple[bytes, bytes], stretch: Stretch, named: bool
    ) -> Iterator[Stretch]:
        """The runs of differing bytes in a stretch that no relocation explains."""
        offset, size, other = stretch
        ours, theirs = data[0][offset : offset + size], data[1][other : other + size]
        if ours == theirs or len(ours) != len(theirs):
            return
        assert self._relocations
        sites = (pair.a.part.address or 0) + offset, (pair.b.part.address or 0) + other
        start = end = 0
        for low, high in self._relocations.unexplained(pair.a.part, ours, theirs, sites, named):
            if low > end:
                if end:
                    yield Stretch(offset + start, end - start, other + start)
                start = low
            end = high
        if end:
            yield Stretch(offset + start, end - start, other + start)

    def _in_symbols(
        self, pair: Pair, data: tuple[bytes, bytes], symbols: list[Symbol]
    ) -> Iterator[Stretch]:
        pieces, done = pair.a.layout.pieces(pair.a.part), 0
        for offset, size, other, other_size, number in symbols:
            if size and size == other_size and offset + size > done:
                done = offset + size
                changes = list(self._changes(pair, data, Stretch(offset, size, other), True))
                if changes and pieces and not made_by_linker(pieces[number].name):
                    yield from changes

    def _between_symbols(
        self, pair: Pair, data: tuple[bytes, bytes], symbols: list[Symbol], groups: Groups
    ) -> list[Diagnosis]:
        """The symbols stand still, but unnamed things between them may have changed places."""
        part, reordered = pair.a.part, self._movement.reordered
        changes = [
            change
            for start, end in _unnamed(symbols, part.size)
            for change in self._changes(pair, data, Stretch(start, end - start, start), False)
        ]
        lost, gained = (
            sorted(b"".join(side[at : at + size] for at, size, _ in changes)) for side in data
        )
        if part.synthetic and reordered and len(lost) > 1:
            # Its slots follow the order in which the code asks for them.
            self._unchecked.append(part)
            return []
        if reordered and changes and (len(lost) > _FEW or lost == gained):
            found = diagnose_bytes(pair, None)
            if found.change not in ("timestamp", "padding"):
                text = "unnamed bytes differ, as when they are in another order"
                found = Diagnosis(pair, "reordered", text, changes[0].offset, inferred=True)
                _add(groups, _in_strings(data))
                return [found]
        _add(groups, changes)
        return []

    def _in_moved_unnamed(
        self, pair: Pair, data: tuple[bytes, bytes], symbols: list[Symbol]
    ) -> Iterator[Stretch]:
        """The changes in bytes that no sized symbol covers, in a section where things have moved.

        Without a size there is no telling what belongs together, so only a near match counts.
        """
        padding = _ALIGNMENT if pair.a.part.purpose is Purpose.CODE else 0
        if any(end - start > padding for start, end in _unnamed(symbols, pair.a.part.size)):
            self._unchecked.append(pair.a.part)
        if pair.a.part.purpose is Purpose.DATA:
            yield from _in_strings(data)
        counts: list[Counter[int]] = []
        ends = dict(pairwise(sorted({*(s.other_offset for s in symbols), len(data[1])})))
        last = Symbol(len(data[0]), 0, 0, 0, 0)
        for symbol, following in pairwise([*symbols, last]):
            extent = following.offset - symbol.offset
            other_extent = ends.get(symbol.other_offset, 0) - symbol.other_offset
            is_label = not symbol.size and not symbol.other_size
            if abs(extent - other_extent) > (_ALIGNMENT if is_label else 0):
                continue
            size = min(extent, other_extent) - symbol.size
            if size <= 0 or symbol.size != symbol.other_size:
                continue
            stretch = Stretch(symbol.offset + symbol.size, size, symbol.other_offset + symbol.size)
            changes = list(islice(self._changes(pair, data, stretch, False), 2))
            most = max(size // 4, 1) if is_label else size // 4
            if len(changes) != 1 or changes[0].size > min(4, most):
                continue
            old, new = data[0][changes[0].offset], data[1][changes[0].other_offset]
            if pair.a.part.purpose is Purpose.CODE:
                if is_label and not (old in IN_CODE and new in IN_CODE):
                    yield changes[0]
                continue
            counts = counts or [Counter(side) for side in data]
            # Bytes that only changed places are as frequent as they were.
            if counts[0][old] > counts[1][old] and counts[0][new] < counts[1][new]:
                yield changes[0]


def _add(groups: Groups, changes: Iterable[Stretch]) -> bool:
    """Add changes, which must come by rising offset. Return whether there was room for all."""
    done, rest = 0, iter(changes)
    for offset, size, other in islice(rest, _MOST_CHANGES):
        while (start := max(offset, done)) < offset + size:
            done = groups.add(Stretch(start, offset + size - start, other + start - offset))
    return next(rest, None) is None


def _unnamed(symbols: list[Symbol], size: int) -> list[tuple[int, int]]:
    """The spans of a section that no sized symbol covers."""
    spans, done = [], 0
    for symbol in [*(symbol for symbol in symbols if symbol.size), Symbol(size, 0, 0, 0, 0)]:
        if symbol.offset > done:
            spans.append((done, symbol.offset))
        done = max(done, symbol.offset + symbol.size)
    return spans


def _strings(data: bytes) -> dict[bytes, int]:
    texts = _SIX_PRINTABLE.finditer(data.translate(_PRINTABLE_AS_A))
    return {data[text.start() : text.end() - 1]: text.start() for text in texts if text[1]}


def _in_strings(data: tuple[bytes, bytes]) -> Iterator[Stretch]:
    """Strings that each file alone has, and that are nearly the same."""
    ours, theirs = map(_strings, data)
    # The byte before a string belongs to its neighbour, and may be printable by chance.
    lost, gained = (
        [text for text in list(one.keys() - other.keys())[:64] if text[1:] + b"\0" not in whole]
        for one, other, whole in ((ours, theirs, data[1]), (theirs, ours, data[0]))
    )
    for text in sorted(lost, key=ours.__getitem__):
        for other in gained:
            bits = mask(text, other)
            differing = len(bits) - bits.count(0)
            if len(text) == len(other) and differing <= len(text) // 4 and not bits[0]:
                at = len(bits) - len(bits.lstrip(b"\0"))
                yield Stretch(ours[text] + at, len(bits.rstrip(b"\0")) - at, theirs[other] + at)
                break
