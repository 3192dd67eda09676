"""Seeing that bytes changed places, where no symbol says so."""

import zlib
from collections.abc import Iterator

from linkdet.explain.blob import Blob
from linkdet.explain.bytediff import common_suffix, masks

# A changed address never makes this many bytes in a row differ.
_LONG_RUN = b"\1" * 12
_ONES = b"\0" + b"\1" * 255
_PROBE = 16
_REACH = 32 << 20
_SCRAMBLES = [None, *(bytes(pow(base, n, 257) - 1 for n in range(256)) for base in (3, 5, 7))]


def first_long_run(a: Blob, b: Blob, start: int) -> int | None:
    for offset, bits in masks(a, b, start):
        if (found := bits.translate(_ONES).find(_LONG_RUN)) >= 0:
            return offset + found
    return None


def permuted_bytes(a: Blob, b: Blob, start: int) -> int:
    """The length of the stretch in which both hold the same bytes in two orders, or 0."""
    size = a.size - start - common_suffix(a, b, a.size - start)
    windows = a.window(start, size), b.window(start, size)
    same = size >= 4 and all(_sum(windows[0], t) == _sum(windows[1], t) for t in _SCRAMBLES)
    return size if same else 0


def _sum(blob: Blob, table: bytes | None) -> int:
    """The low half of an Adler checksum adds the bytes up, so it ignores their order."""
    checksum = 0
    for chunk in blob.chunks():
        checksum = zlib.adler32(chunk.translate(table), checksum)
    return checksum & 0xFFFF


def crossing(a: Blob, b: Blob, start: int) -> tuple[int, int] | None:
    """If what each holds at `start` lies further on in the other: how much further.

    An insertion pushes the bytes of one file only.
    """
    forward = _distance(a, b, start)
    backward = forward and _distance(b, a, start)
    return (forward, backward) if forward and backward else None


def _distance(source: Blob, other: Blob, start: int) -> int | None:
    probes = {at: source.read(at, _PROBE) for at in range(start, start + 128, 8)}
    probes = {at: probe for at, probe in probes.items() if len(set(probe)) >= _PROBE // 2}
    for offset, block in _blocks(other, start):
        for at, probe in list(probes.items()):
            found = block.find(probe, max(at + 1 - offset, 0))
            if found >= 0:
                # A common idiom turns up anywhere, and proves nothing.
                if not any(probe in rest for _, rest in _blocks(source, at + 1)):
                    return offset + found - at
                del probes[at]
    return None


def _blocks(blob: Blob, start: int) -> Iterator[tuple[int, bytes]]:
    for offset in range(start, min(blob.size, start + _REACH), 1 << 20):
        yield offset, blob.read(offset, (1 << 20) + _PROBE - 1)
