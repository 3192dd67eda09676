"""One pass over both files that gives every differing byte to a part of the reference."""

from collections import Counter

from linkdet.binary.blob import Blob, Span
from linkdet.explain.pair.bytediff import masks
from linkdet.explain.structure.layout import Layout, Part

_COLUMNS = 256


class ByteCounts:
    def __init__(self, reference: Layout, divergent: Blob) -> None:
        self.counts: Counter[Part] = Counter()
        # The spans that differ, at the resolution of a drawing.
        self.ranges: list[Span] = []
        common, longest = sorted((reference.blob.size, divergent.size))
        self._step = longest // _COLUMNS + 1
        tiles, index = reference.tiles, 0
        for offset, bits in masks(reference.blob, divergent):
            while index < len(tiles) and tiles[index][0] < offset + len(bits):
                start, end, part = tiles[index]
                low, high = max(start - offset, 0), min(end - offset, len(bits))
                if low < high and (count := high - low - bits.count(0, low, high)):
                    self.counts[part] += count
                if end > offset + len(bits):
                    break
                index += 1
            self._draw(offset, bits)
        for start, end, part in tiles:
            if end > max(start, common):
                self.counts[part] += end - max(start, common)
        if divergent.size > common:
            self.counts[reference.end] += divergent.size - common
        if longest > common:
            self._extend(common, longest)

    def _draw(self, offset: int, bits: bytes) -> None:
        for start in range(0, len(bits), self._step):
            column = bits[start : start + self._step].rstrip(b"\0")
            if column:
                end = offset + start + len(column)
                self._extend(end - len(column.lstrip(b"\0")), end)

    def _extend(self, start: int, end: int) -> None:
        if self.ranges and start - self.ranges[-1][1] <= 2 * self._step:
            start = self.ranges.pop()[0]
        self.ranges.append((start, end))
