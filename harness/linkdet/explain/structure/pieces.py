"""The named things inside one part: symbols, GOT slots, unwind records."""

import heapq
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable
from itertools import islice
from typing import NamedTuple

from linkdet.binary.records import Record

MOST_PIECES = 300_000

# The offset in the part, the size (0 if unknown), and a number for the format's callbacks.
Row = tuple[int, int, int]


class Piece(NamedTuple):
    offset: int
    size: int
    name: bytes
    source: bytes = b""
    record: Record | None = None


class Pieces:
    """Sorted when first needed, into arrays: a large link has hundreds of thousands."""

    def __init__(
        self,
        noun: str,
        rows: Callable[[], Iterable[Row]],
        name: Callable[[int], bytes],
        source: Callable[[int], bytes] = lambda _: b"",
        record: Callable[[int], Record | None] = lambda _: None,
    ) -> None:
        self.noun = noun
        self._rows, self._name, self._source, self._record = rows, name, source, record
        self._loaded = False
        self.complete = True
        self.offsets, self.sizes, self._references = array("Q"), array("Q"), array("Q")

    @classmethod
    def listed(cls, noun: str, walk: Callable[[], Iterable[Piece]]) -> "Pieces":
        """For the few that a short walk finds."""
        found: list[Piece] = []

        def rows() -> list[Row]:
            found.extend(islice(walk(), MOST_PIECES // 3))
            return [(piece.offset, piece.size, index) for index, piece in enumerate(found)]

        return cls(noun, rows, lambda n: found[n].name, record=lambda n: found[n].record)

    def load(self, near: int = 0) -> "Pieces":
        """Past the limit, only those near one offset are kept."""
        if not self._loaded:
            self._loaded = True
            rows = list(islice(self._rows(), MOST_PIECES + 1))
            if len(rows) > MOST_PIECES:
                self.complete = False
                del rows
                rows = heapq.nsmallest(1000, self._rows(), key=lambda row: abs(row[0] - near))
            rows.sort()
            for column, kept in enumerate((self.offsets, self.sizes, self._references)):
                kept.extend([row[column] for row in rows])
        return self

    def __getitem__(self, index: int) -> Piece:
        reference = self._references[index]
        name, source = self._name(reference), self._source(reference)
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
        return min((self._name(self._references[n]) for n in same), default=piece.name)

    def name_hashes(self) -> list[int]:
        return list(map(hash, map(self._name, self._references)))

    def next_start(self, offset: int) -> int | None:
        index = bisect_left(self.load(offset).offsets, offset)
        return self.offsets[index] if index < len(self.offsets) else None

    def places(self) -> tuple["array[int]", "array[int]"]:
        """For each distinct offset: a hash of the names there, and the largest piece's index."""
        hashes, indexes = array("q"), array("Q")
        previous = None
        names = map(hash, map(self._name, self._references))
        for index, (offset, name) in enumerate(zip(self.offsets, names, strict=True)):
            if offset == previous:
                hashes[-1] = (hashes[-1] + name) % (1 << 62)
                indexes[-1] = index
            else:
                hashes.append(name % (1 << 62))
                indexes.append(index)
            previous = offset
        return hashes, indexes
