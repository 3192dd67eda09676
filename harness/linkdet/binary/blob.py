"""Bytes read on demand. Mapping a file would count its size against this process's memory."""

import os
import zlib
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from linkdet.system.errors import LinkdetError
from linkdet.system.mapping import Data

CHUNK = 1 << 16
# Up to this size, one read costs less than the many that a parser makes.
_SMALL = 1 << 18

Span = tuple[int, int]


class Malformed(Exception):
    """The bytes are not what their format promises."""


class Blob:
    """A window on a file. `holes` are sorted (start, end) spans that read as zeros.

    `pread` takes a size and an offset, like `os.pread`.
    """

    __slots__ = ("_base", "_holes", "_pread", "size")

    def __init__(
        self,
        pread: Callable[[int, int], bytes],
        size: int,
        base: int = 0,
        holes: Sequence[Span] = (),
    ) -> None:
        self._pread, self.size, self._base, self._holes = pread, size, base, holes

    @classmethod
    def of(cls, data: Data) -> "Blob":
        return cls(lambda size, offset: data[offset : offset + size], len(data))

    def read(self, offset: int, size: int) -> bytes:
        """Up to `size` bytes: fewer at the end."""
        size = min(size, self.size - offset)
        if size <= 0 or offset < 0:
            return b""
        start = self._base + offset
        data = self._pread(size, start)
        if not self._holes:
            return data
        blanked = bytearray(data)
        index = bisect_right(self._holes, start, key=lambda hole: hole[1])
        while index < len(self._holes) and self._holes[index][0] < start + len(data):
            low, high = self._holes[index]
            low, high = max(low - start, 0), min(high - start, len(data))
            blanked[low:high] = bytes(high - low)
            index += 1
        return bytes(blanked)

    def __getitem__(self, span: slice) -> bytes:
        start, stop, _ = span.indices(self.size)
        return self.read(start, stop - start)

    def exactly(self, offset: int, size: int) -> bytes:
        self._check(offset, size)
        return self.read(offset, size)

    def number(self, offset: int, size: int, order: str = "<") -> int:
        return int.from_bytes(self.exactly(offset, size), "little" if order == "<" else "big")

    def window(self, offset: int, size: int | None = None, holes: Sequence[Span] = ()) -> "Blob":
        size = self.size - offset if size is None else size
        self._check(offset, size)
        shifted = [(self._base + start, self._base + end) for start, end in holes]
        return Blob(self._pread, size, self._base + offset, shifted or self._holes)

    def _check(self, offset: int, size: int) -> None:
        if offset < 0 or size < 0 or offset + size > self.size:
            raise Malformed(f"{size:,} bytes at {offset:#x} lie outside it")

    def chunks(self, size: int = CHUNK) -> Iterator[bytes]:
        return (self.read(offset, size) for offset in range(0, self.size, size))

    def crc32(self) -> int:
        checksum = 0
        for chunk in self.chunks():
            checksum = zlib.crc32(chunk, checksum)
        return checksum


@contextmanager
def opened(path: Path) -> Iterator[Blob]:
    if path.exists() and not path.is_file():
        raise LinkdetError(f"{path} is not a regular file: save its bytes to one first")
    with path.open("rb", buffering=0) as file:
        blob = Blob(partial(os.pread, file.fileno()), os.fstat(file.fileno()).st_size)
        yield Blob.of(blob[:]) if blob.size <= _SMALL else blob


class Strings:
    """A table of NUL-terminated names. A bad offset gives an empty name."""

    # A table up to this size is loaded whole, once it has been read so many times.
    _MOST_LOADED, _READS_TO_LOAD = 12 << 20, 200

    def __init__(self, blob: Blob, longest: int = 1024) -> None:
        self._blob, self._longest = blob, longest
        self._loaded = b""
        self._reads = 0

    def __call__(self, offset: int) -> bytes:
        if self._loaded:
            end = self._loaded.find(0, offset, offset + self._longest)
            return self._loaded[offset : end if end >= 0 else offset + self._longest]
        self._reads += 1
        if self._reads == self._READS_TO_LOAD and self._blob.size <= self._MOST_LOADED:
            self._loaded = self._blob[:]
        return self._blob.read(offset, self._longest).partition(b"\0")[0]

    def each(self, offsets: Iterable[int]) -> Iterator[bytes]:
        """The names at many offsets, without the cost of a call for each."""
        longest = self._longest
        for offset in offsets:
            if (loaded := self._loaded) and (end := loaded.find(0, offset, offset + longest)) >= 0:
                yield loaded[offset:end]
            else:
                yield self(offset)
