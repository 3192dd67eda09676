"""Seeing that bytes changed places, where no symbol says so."""

import re
import zlib
from collections import Counter
from itertools import groupby, islice, pairwise
from typing import NamedTuple

from linkdet.binary.blob import Blob
from linkdet.explain.pair.bytediff import masks

# A changed address never makes this many bytes in a row differ.
_LONG_RUN = b"\1" * 12
_ONES = b"\0" + b"\1" * 255
# Permutations of the byte values. Other bytes may have the same sum, but hardly under all of them.
_SCRAMBLES = [None, *(bytes(pow(base, n, 257) - 1 for n in range(256)) for base in (3, 5, 7))]
_PROBE = 12
_MOST_PROBES = 1 << 14
# Small moves show in a close look, and large ones in a coarse look from afar.
_REACHES = (_MOST_PROBES, 1 << 20, 16 << 20)


class Block(NamedTuple):
    """Where the same bytes lie in the reference and in the divergent file."""

    ours: int
    theirs: int


def first_long_run(a: Blob, b: Blob, start: int) -> int | None:
    for offset, bits in masks(a, b, start):
        if (found := bits.translate(_ONES).find(_LONG_RUN)) >= 0:
            return offset + found
    return None


def permuted(a: Blob, b: Blob) -> bool:
    """Whether both hold the same bytes in two orders."""
    return a.size == b.size and all(_sum(a, table) == _sum(b, table) for table in _SCRAMBLES)


def _sum(blob: Blob, table: bytes | None) -> int:
    """The low half of an Adler checksum adds the bytes up, so it ignores their order."""
    checksum = 0
    for chunk in blob.chunks():
        checksum = zlib.adler32(chunk.translate(table), checksum)
    return checksum & 0xFFFF


def overtaken(a: Blob, b: Blob, start: int) -> Block | None:
    """A block that its successor in `a` precedes in `b`. An insertion never does that."""
    for reach in _REACHES:
        left, right = a.read(start, reach), b.read(start, reach)
        anchor = _anchor(left)
        ours, theirs = _probes(left, anchor), _probes(right, anchor)
        found = [Block(at, theirs[probe]) for probe, at in ours.items() if probe in theirs]
        runs = (list(run) for _, run in groupby(found, lambda block: block.theirs - block.ours))
        # One probe may match by chance; several that keep their distances do not.
        blocks = [run[0] for run in runs if run[2:] and run[-1].ours - run[0].ours >= _PROBE // 2]
        for first, second in pairwise(blocks):
            if second.theirs < min(first.theirs, second.ours):
                return Block(start + first.ours, start + first.theirs)
        if len(left) < reach:
            break
    return None


def _anchor(data: bytes) -> bytes:
    """The commonest bytes that are rare enough to start a probe at each place that has them.

    Unlike probes at fixed offsets, these find the same stretches wherever they have moved.
    """
    if len(data) <= _MOST_PROBES:
        return b""
    step = len(data) // _MOST_PROBES | 1
    starts = Counter(data[at : at + size] for at in range(0, len(data), step) for size in (1, 2))
    return next((start for start, n in starts.most_common() if n * step <= _MOST_PROBES), b"")


def _probes(data: bytes, anchor: bytes) -> dict[bytes, int]:
    """The stretches that start with the anchor and occur once, with their offsets."""
    offsets: dict[bytes, int] = {}
    for match in islice(re.finditer(re.escape(anchor), data), 4 * _MOST_PROBES):
        probe = data[match.start() : match.start() + _PROBE]
        offsets[probe] = -1 if probe in offsets else match.start()
    return {probe: at for probe, at in offsets.items() if at >= 0 and len(set(probe)) > 4}
