"""Lines of text, and tables of strings."""

import re
from collections.abc import Callable, Iterator
from itertools import chain, compress, count, islice
from operator import ne

from linkdet.binary.blob import CHUNK, Blob
from linkdet.explain.diagnose import sequences, shuffles
from linkdet.explain.diagnose.diagnosis import Diagnosis, Item, both, longer
from linkdet.explain.pair.bytediff import common_suffix
from linkdet.explain.pair.matching import Pair
from linkdet.explain.structure.layout import Purpose
from linkdet.explain.structure.names import demangled, short
from linkdet.system.text import one_line

_REACH = 4096
_WIDTH = 90
# Differing text beyond this is only read as a stream, and in fewer ways.
_MOST_HELD = 4 << 20
_APART_FROM_NUMBERS = "lines, apart from numbers"
# What a map's lines lose or gain when they move: addresses, and the fill between them.
_PLACEMENT = rb"(?m)\n *\*\*? ?fill\b.*|[ \t]*\b(?:0x)?[0-9a-fA-F]+\b"


def diagnose_strings(pair: Pair, separator: bytes) -> Diagnosis:
    a, b = pair.a.data, pair.b.data
    is_text = separator == b"\n"
    start = pair.first - len(_before(a, pair.first, separator))
    tail = common_suffix(a, b, min(a.size, b.size) - pair.first)
    # Both windows must end where an item does.
    tail = max(tail - len(a.read(a.size - tail, _REACH).partition(separator)[0]) - 1, 0)
    windows = [blob.window(start, blob.size - tail - start) for blob in (a, b)]
    number = _count(a.window(0, start), separator) + 1
    is_long = max(window.size for window in windows) > _MOST_HELD
    if is_long and (texts := differing_text(windows[0], windows[1], separator)):
        windows, is_long = [Blob.of(text) for text in texts], False

    # Ways to split the text into items, the strictest first. Any may show a new order.
    readings: dict[str, Callable[[bytes], list[bytes]]] = {
        "lines" if is_text else "strings": lambda text: text.split(separator)
    }
    if is_text and is_long:
        readings[_APART_FROM_NUMBERS] = _without_digits
    elif is_text:
        readings |= {"words": _words, _APART_FROM_NUMBERS: _without_numbers}
    lengths = []
    for noun, split in readings.items():
        if is_long:
            found = _compare_long(windows, separator, split)
        else:
            found = sequences.compare(*(_items(window, separator, split) for window in windows))
        lengths.append(found.lengths)
        if found.permuted:
            if a.size > _MOST_HELD and noun != "words":
                total = _count(a, separator) + (a.read(a.size - 1, 1) != separator)
            else:
                total = sum(len(split(block)) for block in _blocks(a, separator))
            diagnosis = Diagnosis(
                pair,
                "reordered",
                sequences.reordering(total, noun, found.differing),
                start,
                inferred=len(lengths) > 1,
                moves=pair.a.part.purpose is not Purpose.INDEX,
                reindexes=True,
                exact=noun != _APART_FROM_NUMBERS,
            )
            if is_text and noun != "words":
                skipped = found.first or 0
                diagnosis.text += f", from line {number + skipped:,}"
                diagnosis.details = both(*(_line(w, skipped) for w in windows))
            else:
                ours, theirs = (_listed(w, separator, split, found.first or 0) for w in windows)
                diagnosis.orders = lambda: (ours, theirs)  # noqa: B023
            return diagnosis
        if found.first is None and noun == "words":
            text = f"only spacing or line endings differ, from line {number:,}"
            return Diagnosis(pair, "content", text, pair.first, show_bytes=True)

    details = both(*(_around(blob, pair.first, separator) for blob in (a, b)))
    is_several_lines = is_text and windows[0].size > 32 and lengths[0][0] > 1
    if is_several_lines and not is_long and shuffles.permuted(*windows):
        text = f"the same characters in another order, from line {number:,}, as when threads print"
        return Diagnosis(
            pair, "reordered", text, pair.first, details=details, inferred=True, exact=True
        )
    place = f"line {number:,}" if is_text else f"string {number:,}"
    diagnosis = Diagnosis(pair, "content", f"{place} differs", pair.first, details=details)
    if pair.a.part.purpose is Purpose.INDEX:
        name = a.read(start, _REACH).partition(separator)[0]
        diagnosis.subject = Item(demangled(name), symbol=name)
    if pair.growth and (not is_text or lengths[0][0] != lengths[0][1]):
        diagnosis.change, diagnosis.text = "resized", f"{longer(pair.growth)}, from {place}"
        diagnosis.moves = diagnosis.reindexes = True
    return diagnosis


def differing_text(a: Blob, b: Blob, separator: bytes) -> tuple[bytes, bytes] | None:
    """Both texts without the long stretches that they share, or None if too much is left."""
    if max(a.size, b.size) <= _MOST_HELD:
        return a[:], b[:]
    ours, theirs = bytearray(), bytearray()
    at = other_at = 0
    while at < a.size or other_at < b.size:
        left = a.read(at, CHUNK)
        left = left[: left.rfind(separator) + 1] or left
        right = b.read(other_at, len(left) or CHUNK)
        if left != right:
            # After an insertion, the end of this block lies a little further on.
            end = left[-256:]
            found = b.read(other_at, 4 * CHUNK).find(end) if end else -1
            if found >= 0 and not right.endswith(end):
                right = b.read(other_at, found + len(end))
            ours += left
            theirs += right
            if max(len(ours), len(theirs)) > _MOST_HELD:
                return None
        at, other_at = at + len(left), other_at + len(right)
    return bytes(ours), bytes(theirs)


def _compare_long(
    windows: list[Blob], separator: bytes, split: Callable[[bytes], list[bytes]]
) -> sequences.Comparison:
    """Like `sequences.compare`, with no work in Python for each item."""
    first = None
    differing = balance = done = 0
    lengths = [0, 0]
    held: list[list[bytes]] = [[], []]
    sides = [map(split, _blocks(window, separator)) for window in windows]
    while True:
        for side in (0, 1):
            if not held[side]:
                held[side] = next(sides[side], [])
                lengths[side] += len(held[side])
        if not (size := min(map(len, held)) or max(map(len, held))):
            break
        ours, theirs = (items[:size] for items in held)
        if ours != theirs:
            if first is None:
                first = done + next(compress(count(), map(ne, ours, theirs)), 0)
            differing += sum(map(ne, ours, theirs))
            balance += sum(map(hash, ours)) - sum(map(hash, theirs))
        held, done = [items[size:] for items in held], done + size
    permuted = first is not None and not balance and lengths[0] == lengths[1]
    return sequences.Comparison(first, differing, permuted, (lengths[0], lengths[1]))


def _without_digits(text: bytes) -> list[bytes]:
    """A rougher `_without_numbers`, a hundred times as fast."""
    return text.translate(None, b"0123456789abcdefx \t").replace(b"\n*ill*", b"").split(b"\n")


def _words(text: bytes) -> list[bytes]:
    # In a dependency file, a lone backslash only continues the line.
    return [word for word in text.split() if word != b"\\"]


def _without_numbers(text: bytes) -> list[bytes]:
    return re.sub(_PLACEMENT, b"", text).split(b"\n")


def _blocks(blob: Blob, separator: bytes) -> Iterator[bytes]:
    """Runs of whole items without their last separator. An endless item is cut."""
    carried = b""
    for chunk in blob.chunks():
        text = carried + chunk
        block, found, carried = text.rpartition(separator)
        if not found and len(text) > CHUNK:
            block, found, carried = text.rpartition(b" " if b" " in chunk else text[-1:])
        if found:
            yield block
    if carried:
        yield carried


def _items(blob: Blob, separator: bytes, split: Callable[[bytes], list[bytes]]) -> Iterator[bytes]:
    return chain.from_iterable(map(split, _blocks(blob, separator)))


def _listed(
    blob: Blob, separator: bytes, split: Callable[[bytes], list[bytes]], first: int
) -> list[Item]:
    items = islice(_items(blob, separator, split), first, first + 6)
    return [Item(short(item)) for item in items]


def _line(blob: Blob, index: int) -> str:
    lines = _items(blob, b"\n", lambda text: text.split(b"\n"))
    return one_line(next(islice(lines, index, None), b"").strip(), _WIDTH)


def _count(blob: Blob, separator: bytes) -> int:
    return sum(chunk.count(separator) for chunk in blob.chunks())


def _before(blob: Blob, offset: int, separator: bytes) -> bytes:
    """The start of the item that holds the offset."""
    reach = min(offset, _REACH)
    return blob.read(offset - reach, reach).rpartition(separator)[2]


def _around(blob: Blob, offset: int, separator: bytes) -> str:
    before = _before(blob, offset, separator)
    after = blob.read(offset, _WIDTH).partition(separator)[0]
    if not before and offset >= blob.size:
        return "(no more)"
    lead = "…" if len(before) > _WIDTH // 2 else ""
    return lead + one_line(before[-_WIDTH // 2 :] + after, _WIDTH)
