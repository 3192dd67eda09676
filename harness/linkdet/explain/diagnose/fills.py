"""Recognising the bytes that linkdet fills old outputs and the heap with."""

from itertools import islice
from typing import NamedTuple

from linkdet.explain.pair.bytediff import runs
from linkdet.explain.pair.matching import Pair

FILLS = {0xFF: "an old output", 0xA5: "the heap", 0x5A: "the heap"}
# So many bytes do not equal a fill by chance.
SURE_FILL = 4


class Fill(NamedTuple):
    byte: int
    # How many of the differing bytes hold a fill.
    size: int

    @property
    def text(self) -> str:
        return f"{self.byte:#x} is what linkdet fills {FILLS[self.byte]} with"


def fill_of(pair: Pair) -> Fill | None:
    """The fill, if one file holds nothing else wherever the two differ."""
    a, b = pair.a.data, pair.b.data
    samples = [
        (a.read(start, end - start), b.read(start, end - start))
        for start, end in islice(runs(a, b, pair.first), 64)
    ]
    if pair.growth and not samples:
        samples = [(a.read(pair.first, 4096), b.read(pair.first, 4096))]
    for side in (1, 0):
        values = set().union(*(sample[side] for sample in samples))
        if values and values <= FILLS.keys():
            return Fill(samples[0][side][0], sum(len(sample[side]) for sample in samples))
    return None


def is_surely_unwritten(pair: Pair) -> bool:
    fill = fill_of(pair)
    return fill is not None and fill.size >= SURE_FILL
