"""Fixed-size records, read in bulk."""

import struct
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, partial
from itertools import chain
from typing import Any

from linkdet.binary.blob import Blob

Row = tuple[Any, ...]

_BATCH = 2048


class Record:
    """A C structure, described by names and `struct` codes: `st_name:I st_value:Q~`.

    A `~` marks an address, offset or size, which changes with the file's layout.
    `fixed` has the indexes of the other fields.
    """

    def __init__(self, fields: str, order: str = "<") -> None:
        words = [word.split(":") for word in fields.split()]
        codes = [code.rstrip("~") for _, code in words]
        self.order = order
        self.names = [name for name, _ in words]
        self.fixed = [index for index, (_, code) in enumerate(words) if not code.endswith("~")]
        self._starts = [struct.calcsize(order + "".join(codes[:n])) for n in range(len(codes) + 1)]
        self._struct = struct.Struct(order + "".join(codes))
        self.size = self._struct.size

    def row(self, blob: Blob, offset: int = 0) -> Row:
        return self._struct.unpack(blob.exactly(offset, self.size))

    def read(self, blob: Blob, offset: int = 0) -> dict[str, Any]:
        return dict(zip(self.names, self.row(blob, offset), strict=True))

    def pack(self, row: Iterable[Any]) -> bytes:
        return self._struct.pack(*row)

    def rows(self, blob: Blob) -> Iterator[Row]:
        whole = blob.window(0, blob.size - blob.size % self.size)
        return chain.from_iterable(map(self._struct.iter_unpack, whole.chunks(self.size * _BATCH)))

    def rows_at(self, blob: Blob, numbers: Sequence[int]) -> Iterator[Row]:
        """The rows with these numbers, which must rise."""
        start, size = 0, self.size
        while start < len(numbers):
            first = numbers[start]
            end = bisect_left(numbers, first + _BATCH, start)
            data = blob.exactly(first * size, (numbers[end - 1] - first + 1) * size)
            offsets = [(number - first) * size for number in numbers[start:end]]
            yield from map(partial(self._struct.unpack_from, data), offsets)
            start = end

    def column_at(self, offset: int) -> int:
        return bisect_right(self._starts, offset % self.size) - 1

    def span(self, name: str) -> tuple[int, int]:
        """A field's offset and size."""
        index = self.names.index(name)
        return self._starts[index], self._starts[index + 1] - self._starts[index]


def aligned(size: int, alignment: int) -> int:
    """The size, rounded up to a multiple of the alignment."""
    return size + -size % alignment


@cache
def sized_record(fields: str, wide: bool, order: str) -> Record:
    """`W` stands for a word of the file's width."""
    return Record(fields.replace(":W", ":Q" if wide else ":I"), order)
