"""Recognising the bytes that linkdet fills old outputs and the heap with."""

from itertools import islice

from linkdet.explain.pair.bytediff import runs
from linkdet.explain.pair.matching import Pair

FILLS = {0xFF: "an old output", 0xA5: "the heap", 0x5A: "the heap"}


def fill_of(pair: Pair) -> tuple[int, int] | None:
    """If one file holds only our fill wherever they differ: that byte, and a count of them."""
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
            return samples[0][side][0], sum(len(sample[side]) for sample in samples)
    return None


def fill_text(byte: int) -> str:
    return f"{byte:#x} is what linkdet fills {FILLS[byte]} with"
