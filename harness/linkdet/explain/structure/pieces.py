"""The named things inside one part: symbols, GOT slots, unwind records."""

import heapq
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable
from itertools import accumulate, chain, compress, count, islice
from operator import itemgetter, ne, sub
from typing import NamedTuple

from linkdet.binary.records import Record

MOST_PIECES = 300_000

# The offset in the part, the size (0 if unknown), and a number for the format's callbacks.
PieceRow = tuple[int, int, int]


class Piece(NamedTuple):
    offset: int
    size: int
    name: bytes
    source: bytes = b""
    record: Record | None = None


class Pieces:
    """A part's pieces, sorted into arrays on first use: a large link has hundreds of thousands.

    `names`, `source` and `record` look up the numbers that `rows` gives.
    """

    def __init__(
        self,
        noun: str,
        rows: Callable[[], Iterable[PieceRow]],
        names: Callable[[Iterable[int]], Iterable[bytes]],
        source: Callable[[int], bytes] = lambda _: b"",
        record: Callable[[int], Record | None] = lambda _: None,
    ) -> None:
        self.noun = noun
        self._rows, self._names, self._source, self._record = rows, names, source, record
        self._loaded = False
        self.complete = True
        self.offsets, self.sizes, self._references = array("Q"), array("Q"), array("Q")
        self._hashes = array("q")

    @classmethod
    def listed(cls, noun: str, walk: Callable[[], Iterable[Piece]]) -> "Pieces":
        """Make it from whole `Piece` objects, for a part that has few."""
        found: list[Piece] = []

        def rows() -> list[PieceRow]:
            found.extend(islice(walk(), MOST_PIECES // 3))
            return [(piece.offset, piece.size, index) for index, piece in enumerate(found)]

        def names(numbers: Iterable[int]) -> Iterable[bytes]:
            return (found[n].name for n in numbers)

        return cls(noun, rows, names, record=lambda n: found[n].record)

    @property
    def are_symbols(self) -> bool:
        return self.noun in ("functions", "symbols")

    def load(self, near: int = 0) -> "Pieces":
        """Read the rows, once. If there are too many, only those near one offset are kept."""
        if not self._loaded:
            self._loaded = True
            rows = list(islice(self._rows(), MOST_PIECES + 1))
            if len(rows) > MOST_PIECES:
                self.complete = False
                del rows
                rows = heapq.nsmallest(1000, self._rows(), key=lambda row: abs(row[0] - near))
            rows.sort()
            for column, kept in enumerate((self.offsets, self.sizes, self._references)):
                kept.fromlist(list(map(itemgetter(column), rows)))
        return self

    def __getitem__(self, index: int) -> Piece:
        reference = self._references[index]
        (name,), source = self._names([reference]), self._source(reference)
        record = self._record(reference)
        return Piece(self.offsets[index], self.sizes[index], name, source, record)

    def before(self, offset: int) -> Piece | None:
        """The piece that holds the offset, or else the last one before it."""
        last = bisect_right(self.load(offset).offsets, offset) - 1
        # A label inside a function must not hide the function.
        for index in range(last, max(last - 32, -1), -1):
            if self.offsets[index] + self.sizes[index] > offset:
                return self[index]
        return self[last] if last >= 0 else None

    def first_alias(self, piece: Piece) -> bytes:
        """Of the names for the same bytes, one that does not depend on their order."""
        first = bisect_left(self.offsets, piece.offset)
        last = min(bisect_right(self.offsets, piece.offset), first + 1000)
        same = (n for n in range(first, last) if self.sizes[n] == piece.size)
        return min(self._names(self._references[n] for n in same), default=piece.name)

    def name_hashes(self) -> "array[int]":
        if len(self._hashes) != len(self._references):
            self._hashes = array("q", map(hash, self._names(self._references)))
        return self._hashes

    def next_start(self, offset: int) -> int | None:
        index = bisect_left(self.load(offset).offsets, offset)
        return self.offsets[index] if index < len(self.offsets) else None

    def by_offset(self) -> tuple["array[int]", "array[int]"]:
        """For each distinct offset: a hash of the names there, and the largest piece's index."""
        is_last = list(map(ne, self.offsets, chain(self.offsets[1:], [None])))
        # A sum does not depend on the order of the aliases. It is cut to fit the array.
        totals = [0, *compress(accumulate(self.name_hashes()), is_last)]
        hashes = map(((1 << 62) - 1).__and__, map(sub, totals[1:], totals))
        return array("q", hashes), array("Q", compress(count(), is_last))
