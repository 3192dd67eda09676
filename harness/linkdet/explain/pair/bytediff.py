"""Finding and counting differing bytes without a Python loop over them."""

import re
from collections.abc import Iterator

from linkdet.binary.blob import CHUNK, Blob, Span

_RUN = re.compile(rb"[^\0]+")


def mask(a: bytes, b: bytes) -> bytes:
    """Zero wherever the two agree, over their common length."""
    size = min(len(a), len(b))
    bits = int.from_bytes(a[:size], "little") ^ int.from_bytes(b[:size], "little")
    return bits.to_bytes(size, "little")


def masks(a: Blob, b: Blob, start: int = 0) -> Iterator[tuple[int, bytes]]:
    """The offset and mask of each chunk of the common length that differs."""
    common = min(a.size, b.size)
    for offset in range(start, common, CHUNK):
        size = min(CHUNK, common - offset)
        left, right = a.read(offset, size), b.read(offset, size)
        if left != right:
            yield offset, mask(left, right)


def runs(a: Blob, b: Blob, start: int = 0) -> Iterator[Span]:
    """Each stretch of differing bytes; one that crosses a chunk's edge comes in two."""
    for offset, bits in masks(a, b, start):
        for run in _RUN.finditer(bits):
            yield offset + run.start(), offset + run.end()


def first_difference(a: Blob, b: Blob) -> int | None:
    for offset, bits in masks(a, b):
        return offset + len(bits) - len(bits.lstrip(b"\0"))
    return None if a.size == b.size else min(a.size, b.size)


def common_suffix(a: Blob, b: Blob, most: int) -> int:
    """How many bytes, up to `most`, both end with."""
    for done in range(0, most, CHUNK):
        size = min(CHUNK, most - done)
        left, right = a.read(a.size - done - size, size), b.read(b.size - done - size, size)
        if left != right:
            return done + size - len(mask(left, right).rstrip(b"\0"))
    return most
