"""What the symbols of a section say: that they changed places, or that one changed size."""

from array import array
from collections import Counter
from copy import copy
from itertools import compress, count
from operator import ne, sub

from linkdet.explain.diagnose import sequences
from linkdet.explain.diagnose.diagnosis import Diagnosis, Item, both, longer
from linkdet.explain.pair.matching import Pair, View
from linkdet.explain.structure.names import demangled, short
from linkdet.explain.structure.pieces import Piece, Pieces


def item_of(view: View, piece: Piece) -> Item:
    address = None if view.part.address is None else view.part.address + piece.offset
    return Item(short(piece.name), address, piece.name, piece.source)


class _Positions:
    """A section's distinct symbol addresses, in order."""

    def __init__(self, view: View, pieces: Pieces) -> None:
        self.view, self.pieces = view, pieces
        self.names, self.indexes = pieces.by_offset()

    def only(self, names: set[int]) -> "_Positions":
        kept = [name in names for name in self.names]
        other = copy(self)
        other.names = array("q", compress(self.names, kept))
        other.indexes = array("Q", compress(self.indexes, kept))
        return other

    def unique(self) -> set[int]:
        return {name for name, times in Counter(self.names).items() if times == 1}

    def column(self, name: str) -> "map[int]":
        return map(getattr(self.pieces, name).__getitem__, self.indexes)

    def piece(self, place: int) -> Piece:
        return self.pieces[self.indexes[place]]

    def item(self, place: int) -> Item:
        return item_of(self.view, self.piece(place))


def diagnose_symbols(pair: Pair) -> Diagnosis | None:
    """Find a new order or size. None if the symbols are unchanged, or too few or many to tell."""
    sides = []
    for view in (pair.a, pair.b):
        pieces = view.layout.pieces(view.part)
        if not pieces or not pieces.load(pair.first).complete or not pieces.offsets:
            return None
        sides.append(_Positions(view, pieces))
    a, b = sides
    names = sequences.compare(a.names, b.names)
    if names.permuted:
        return _reordered(pair, a, b, names)
    if names.first is not None:
        # A new order brings other thunks and labels with it, so go by the symbols of both.
        shared = a.unique() & b.unique()
        left, right = a.only(shared), b.only(shared)
        if (common := sequences.compare(left.names, right.names)).permuted:
            return _reordered(pair, left, right, common)
        return _replaced(pair, a, b, names.first)
    shifts = frozenset(map(sub, b.column("offsets"), a.column("offsets"))) | {pair.growth}
    resized, moved = (
        next(compress(count(), map(ne, a.column(name), b.column(name))), len(a.names))
        for name in ("sizes", "offsets")
    )
    if resized < moved:
        ours, theirs = a.piece(resized), b.piece(resized)
        text = f"{demangled(ours.name)} is {longer(theirs.size - ours.size)}"
        at, subject = ours.offset, a.item(resized)
    elif moved < len(a.names) and (pair.growth or moved):
        ours, theirs = a.piece(moved), b.piece(moved)
        previous = a.piece(moved - 1) if moved else None
        what = f"what lies before {demangled(ours.name)}"
        at, subject = previous.offset + previous.size if previous else 0, None
        if previous and not previous.size:
            what, subject = demangled(previous.name), a.item(moved - 1)
        text = f"{what} is {longer(theirs.offset - ours.offset)}"
    else:
        return None
    return Diagnosis(pair, "resized", text, at, subject=subject, moves=True, shifts=shifts)


def _reordered(pair: Pair, a: _Positions, b: _Positions, names: sequences.Comparison) -> Diagnosis:
    first = names.first or 0
    spare = next(compress(count(), map(ne, reversed(a.names), reversed(b.names))))
    places = sequences.sample(first, len(a.names) - spare)

    def orders() -> tuple[list[Item], list[Item]]:
        wanted = {b.names[place] for place in places}
        origin = {name: place for place, name in enumerate(a.names) if name in wanted}
        return [a.item(n) for n in places], [a.item(origin[b.names[n]]) for n in places]

    return Diagnosis(
        pair,
        "reordered",
        sequences.reordering(len(a.names), a.pieces.noun, names.differing),
        a.piece(first).offset,
        b.piece(first).offset,
        subject=a.item(first),
        orders=orders,
        moves=True,
    )


def _replaced(pair: Pair, a: _Positions, b: _Positions, place: int) -> Diagnosis | None:
    """Diagnose symbols that only one file has. They count only if the part changes its size."""
    if not pair.growth:
        return None
    ours, theirs = set(a.names), set(b.names)
    lost = [n for n, name in enumerate(a.names) if name not in theirs]
    gained = [n for n, name in enumerate(b.names) if name not in ours]
    shown = [
        " ".join(side.item(n).label for n in places[:3]) + (" …" if places[3:] else "") or "(none)"
        for side, places in ((a, lost), (b, gained))
    ]
    subject = a.item(lost[0]) if lost else None
    if gained and not lost:
        subject = b.item(gained[0])._replace(address=None)
    return Diagnosis(
        pair,
        "resized",
        f"{longer(pair.growth)}; these {a.pieces.noun} are in one file only",
        a.piece(place).offset if place < len(a.names) else pair.first,
        details=both(*shown),
        subject=subject,
        moves=True,
    )
