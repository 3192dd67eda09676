"""The places between structures, and between functions that have moved."""

from collections.abc import Iterator

from linkdet.binary.blob import CHUNK
from linkdet.explain.diagnose.content import diagnose_padding
from linkdet.explain.diagnose.diagnosis import Diagnosis
from linkdet.explain.diagnose.fills import FILLS
from linkdet.explain.pair.matching import Pair
from linkdet.explain.structure.layout import END
from linkdet.explain.structure.pieces import Pieces

# Zero, and the bytes of the trap instructions that linkers put after code.
_USUAL = bytes.fromhex("00 cc 90 d4 ef 7fe008 07 2a")
# Between functions there are no-ops too, of x86 and AArch64.
IN_CODE = _USUAL + bytes.fromhex(
    "66 2e 0f 1f 84 80 44 40 8d 74 26 76 b4 b6 bc 27 89 f6 eb 20 03 d5"
)
_FUNCTION_ALIGNMENT = 16


def padding_places(pair: Pair) -> list[Diagnosis]:
    """Find odd bytes in a gap. A cause may resize or move a gap, but not change what fills it."""
    a, b = pair.a, pair.b
    sides = [view.data.read(0, 16 * CHUNK) for view in (a, b)]
    if sides[0] == sides[1]:
        return []
    if (a.part.offset, a.part.size) == (b.part.offset, b.part.size):
        return [diagnose_padding(pair)]
    for ours, theirs in (sides, sides[::-1]):
        for byte in sorted(set(ours.translate(None, _USUAL)) - set(theirs)):
            # A linker script's pattern fills a whole gap.
            if a.part.name == END or byte in FILLS or ours.count(byte) <= max(len(ours) // 8, 1):
                at = min(ours.index(byte), a.data.size)
                text = "bytes outside every structure differ"
                return [Diagnosis(pair, "padding", text, at, show_bytes=True)]
    return []


def between_functions(pair: Pair, data: tuple[bytes, bytes]) -> list[Diagnosis]:
    """Find a byte that pads functions in only one file. Gaps that have moved cannot be paired."""
    ours, theirs = (
        dict(_odd_bytes(side, view.layout.pieces(view.part)))
        for side, view in zip(data, (pair.a, pair.b), strict=True)
    )
    for byte, at in [*ours.items(), *theirs.items()]:
        if (byte in ours) != (byte in theirs):
            text = f"padding between symbols holds {byte:#x} in one file only"
            return [Diagnosis(pair, "padding", text, at, inferred=True)]
    return []


def _odd_bytes(data: bytes, pieces: Pieces | None) -> Iterator[tuple[int, int]]:
    end = 0
    for offset, size in zip(pieces.offsets, pieces.sizes, strict=True) if pieces else ():
        if end and 0 < offset - end < _FUNCTION_ALIGNMENT:
            odd = data[end:offset].translate(None, IN_CODE)
            # Several odd bytes are a short function without a name, and so is a lone `ret`.
            if (len(odd) == 1 and odd != b"\xc3") or (odd and set(odd) <= FILLS.keys()):
                yield odd[0], data.index(odd[0], end)
        end = max(end, offset + size) if size or offset < end else 0
