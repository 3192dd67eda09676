"""Fixed-size records, read in bulk."""

import struct
from bisect import bisect_right
from collections.abc import Iterator
from functools import cache
from itertools import chain, compress, count
from typing import Any

from linkdet.binary.blob import Blob

Row = tuple[Any, ...]

_BATCH = 2048


class Record:
    """Made from words like `st_name:I st_value:Q~`. A `~` marks a field that follows the layout."""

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

    def rows(self, blob: Blob) -> Iterator[Row]:
        return chain.from_iterable(map(self._struct.iter_unpack, self._chunks(blob)))

    def rows_with(self, blob: Blob, name: str, value: int) -> Iterator[tuple[int, Row]]:
        """The numbered rows whose field has this value. Its low byte rules out most cheaply."""
        (offset, width), column = self.span(name), self.names.index(name)
        low = offset + (width - 1) * (self.order == ">")
        is_wanted = bytes(byte == value & 0xFF for byte in range(256))
        unpack, size = self._struct.unpack_from, self.size
        for first, chunk in zip(count(0, _BATCH), self._chunks(blob)):
            if 1 in (wanted := chunk[low::size].translate(is_wanted)):
                for number in compress(range(_BATCH), wanted):
                    if (row := unpack(chunk, number * size))[column] == value:
                        yield first + number, row

    def _chunks(self, blob: Blob) -> Iterator[bytes]:
        return blob.window(0, blob.size - blob.size % self.size).chunks(self.size * _BATCH)

    def column_at(self, offset: int) -> int:
        return bisect_right(self._starts, offset % self.size) - 1

    def span(self, name: str) -> tuple[int, int]:
        """A field's offset and size."""
        index = self.names.index(name)
        return self._starts[index], self._starts[index + 1] - self._starts[index]


@cache
def sized_record(fields: str, wide: bool, order: str) -> Record:
    """`W` stands for a word of the file's width."""
    return Record(fields.replace(":W", ":Q" if wide else ":I"), order)
