"""Code, data and padding: parts that are plain bytes, with or without symbols."""

from linkdet.explain.diagnose import shuffles
from linkdet.explain.diagnose.diagnosis import Diagnosis, longer
from linkdet.explain.diagnose.fills import SURE_FILL, fill_of, is_surely_unwritten
from linkdet.explain.diagnose.symbols import diagnose_symbols, item_of
from linkdet.explain.diagnose.timestamps import guessed_time
from linkdet.explain.formats import RAW
from linkdet.explain.pair.bytediff import common_suffix
from linkdet.explain.pair.matching import Pair
from linkdet.explain.structure.layout import Purpose
from linkdet.explain.structure.names import demangled
from linkdet.explain.structure.pieces import Piece, Pieces

_WIDEST_ALIGNMENT = 64


def diagnose_padding(pair: Pair) -> Diagnosis:
    if fill := fill_of(pair):
        what = "bytes outside every structure"
        if pair.growth:
            what = f"{longer(pair.growth)}, and those bytes"
        text = f"{what} were never written: {fill.text}"
        return Diagnosis(pair, "padding", text, pair.first, show_bytes=True, unwritten=True)
    if pair.growth:
        text = longer(pair.growth)
        return Diagnosis(pair, "resized", text, pair.first, echo_of="addresses", moves=True)
    text = "bytes outside every structure differ"
    return Diagnosis(pair, "padding", text, pair.first, show_bytes=True)


def diagnose_content(pair: Pair, with_symbols: bool) -> Diagnosis:
    # Sizes and names that are read from bytes which nobody wrote mean nothing.
    is_unwritten = not pair.growth and is_surely_unwritten(pair)
    if with_symbols and not is_unwritten and (found := diagnose_symbols(pair)):
        # Between the symbols of a stripped file, unnamed functions may have changed places.
        if not found.subject and (shuffle := _shuffle(pair)):
            return shuffle
        return found
    return diagnose_bytes(pair, pair.a.layout.pieces(pair.a.part) if with_symbols else None)


def diagnose_bytes(pair: Pair, pieces: Pieces | None) -> Diagnosis:
    """Diagnose a part by its bytes. The pieces only serve to name the place."""
    piece = pieces.before(pair.first) if pieces else None
    diagnosis = _unwritten(pair, pieces, piece) or guessed_time(pair)
    diagnosis = diagnosis or _shuffle(pair, piece) or _changed(pair)
    if pieces and diagnosis.at != pair.first:
        piece = pieces.before(diagnosis.at)
    if piece and (diagnosis.change != "reordered" or diagnosis.at < piece.offset + piece.size):
        within = diagnosis.at - piece.offset
        name = demangled(piece.name)
        if pieces and pieces.noun in ("records", "slots"):
            name = f"the {pieces.noun[:-1]} for {name}"
        if within < piece.size or not piece.size:
            diagnosis.subject = item_of(pair.a, piece)
            if piece.record and within < piece.record.size:
                diagnosis.field = piece.record.names[piece.record.column_at(within)]
            place = f"{diagnosis.field} of {name}" if diagnosis.field else f"{name}+{within:#x}"
            diagnosis.text = f"at {place}, {diagnosis.text}"
        else:
            diagnosis.text = f"after {name}, {diagnosis.text}"
    return diagnosis


def _unwritten(pair: Pair, pieces: Pieces | None, piece: Piece | None) -> Diagnosis | None:
    fill = fill_of(pair)
    inside = piece is not None and pair.first < piece.offset + piece.size
    if fill and (fill.size >= SURE_FILL or (not inside and (fill.size > 1 or _ends_aligned(pair)))):
        what = "bytes were" if inside else "padding was"
        text = f"{what} never written: {fill.text}"
    elif pieces and piece and not inside and not pair.growth and is_alignment(pair, pieces, piece):
        text = "padding between symbols differs"
        text += f": {fill.text}" if fill else ""
    else:
        return None
    certain = fill and fill.size > 1 and not inside
    found = Diagnosis(pair, "padding", text, pair.first, inferred=not certain, show_bytes=True)
    found.unwritten = bool(fill)
    return found


def _ends_aligned(pair: Pair) -> bool:
    return (pair.first + 1) % 4 == 0 and pair.a.layout.format != RAW


def is_alignment(pair: Pair, pieces: Pieces, piece: Piece) -> bool:
    """Whether the space after a symbol is just what aligning the next one needs."""
    start, end = piece.offset + piece.size, pieces.next_start(pair.first)
    if not piece.size or end is None:
        return False
    address = (pair.a.part.address or 0) + end
    alignment = address & -address  # the lowest bit that is set
    if end - start >= min(alignment, _WIDEST_ALIGNMENT):
        return False
    # Code is padded with no-ops of many lengths; between data there may be unnamed constants.
    uniform = any(len(set(view.data.read(start, end - start))) == 1 for view in (pair.a, pair.b))
    return uniform or (pair.a.part.purpose is Purpose.CODE and end - start < 16)


def _shuffle(pair: Pair, piece: Piece | None = None) -> Diagnosis | None:
    a, b, part = pair.a.data, pair.b.data, pair.a.part
    tail = common_suffix(a, b, min(a.size, b.size) - pair.first)
    size, is_code = a.size - tail - pair.first, part.purpose is Purpose.CODE
    if is_code and piece and a.size - tail <= piece.offset + piece.size:
        return None
    found = Diagnosis(pair, "reordered", "", pair.first, inferred=True, show_bytes=True, moves=True)
    long_run = shuffles.first_long_run(a, b, pair.first)
    if long_run is None and part.holds_addresses:
        found.echo_of = "addresses"
    what = "code, with functions" if is_code else "data, with items"
    if size >= 4 and shuffles.permuted(
        a.window(pair.first, size), b.window(pair.first, b.size - tail - pair.first)
    ):
        found.text = f"the same {size:,} bytes of {what} in another order"
        found.exact = True
        return found
    if long_run is None or not (block := shuffles.overtaken(a, b, max(long_run - 64, pair.first))):
        return None
    found.at = long_run
    found.text = (
        f"{what} in another order; the block at {part.offset + block.ours:#x}"
        f" moved to {pair.b.part.offset + block.theirs:#x}"
    )
    return found


def _changed(pair: Pair) -> Diagnosis:
    long_run = shuffles.first_long_run(pair.a.data, pair.b.data, pair.first)
    if pair.growth:
        at = pair.first if long_run is None else long_run
        found = Diagnosis(pair, "resized", longer(pair.growth), at, moves=True)
        found.shifts, found.show_bytes = frozenset([pair.growth]), bool(pair.a.data.size)
        return found
    found = Diagnosis(pair, "content", "the content differs", pair.first, show_bytes=True)
    if pair.a.layout.format == RAW:
        found.change, found.text = "unknown", "no known structure explains it"
    if long_run is None and pair.a.part.holds_addresses:
        found.echo_of = "addresses"
    if fill := fill_of(pair):
        found.details = [f"  {fill.text}, so it may never have been written"]
    return found
