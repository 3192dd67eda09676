"""The places between structures."""

from linkdet.binary.blob import CHUNK
from linkdet.explain.diagnose.content import diagnose_padding
from linkdet.explain.diagnose.diagnosis import Diagnosis
from linkdet.explain.diagnose.fills import FILLS
from linkdet.explain.pair.matching import Pair
from linkdet.explain.structure.layout import END

# Zero, and the bytes of the trap instructions that linkers put after code.
_USUAL = bytes.fromhex("00 cc 90 d4 ef 7fe008 07 2a")


def padding_places(pair: Pair) -> list[Diagnosis]:
    """A gap may grow, shrink or move with a cause, but it still holds what gaps hold."""
    a, b = pair.a, pair.b
    sides = [view.data.read(0, 16 * CHUNK) for view in (a, b)]
    if sides[0] == sides[1]:
        return []
    if (a.part.offset, a.part.size) == (b.part.offset, b.part.size):
        return [diagnose_padding(pair)]
    for ours, theirs in (sides, sides[::-1]):
        for byte in sorted(set(ours.translate(None, _USUAL)) - set(theirs)):
            # A linker script's pattern fills a whole gap.
            if a.part.name == END or byte in FILLS or ours.count(byte) * 4 < len(ours):
                at = min(ours.index(byte), a.data.size)
                text = "bytes outside every structure differ"
                return [Diagnosis(pair, "padding", text, at, show_bytes=True)]
    return []
