"""The places in text and in tables of strings: what changed, apart from the order."""

from linkdet.binary.blob import Blob
from linkdet.explain.diagnose.diagnosis import Diagnosis, both
from linkdet.explain.diagnose.sequences import lost_and_gained, order_differs
from linkdet.explain.diagnose.strings import differing_text
from linkdet.explain.places.movement import Movement, made_by_linker
from linkdet.explain.structure.layout import Part, Purpose
from linkdet.system.text import one_line

_MOST_SEARCHED = 16 << 20


def string_places(
    found: Diagnosis, own: bool, movement: Movement, unchecked: list[Part]
) -> list[Diagnosis]:
    """The places in one part. `own` is false if it has passed for an echo so far."""
    pair, separator = found.pair, found.part.separator or b"\0"
    kept = [found] if own else []
    if found.exact:
        return kept
    if found.part.name == ".shstrtab" and pair.growth and movement.section_numbers:
        return []
    texts = differing_text(pair.a.data, pair.b.data, separator)
    if not texts:
        unchecked.append(found.part)
        return kept
    ours, theirs = (text.split(separator) for text in texts)
    if own and found.change != "reordered":
        # Addresses in a map may change places by chance, so only words count.
        words = (
            [word for word in text.split() if word.strip(b"0123456789abcdefx")] for text in texts
        )
        if movement.resized and movement.elf:
            return kept
        if order_differs(ours, theirs) or (separator == b"\n" and order_differs(*words)):
            noun = "lines" if separator == b"\n" else "strings"
            text = f"the other {noun} are in another order"
            return [found, Diagnosis(pair, "reordered", text, pair.first)]
        return kept
    lost, gained = (list(side) for side in lost_and_gained(ours, theirs))
    if own:
        # The lines of a map get other addresses as they move, but never one line alone.
        if (len(lost), len(gained)) != (1, 1):
            return kept
    elif movement.resized and (pair.growth or movement.reordered):
        unchecked.append(found.part)
        return []
    else:
        # Whether two names share their end, or one copy, may depend on their order.
        lost = _missing_from(pair.b.data, lost, separator)
        gained = _missing_from(pair.a.data, gained, separator)
    if not lost and not gained:
        return kept
    at = pair.a.data[:_MOST_SEARCHED].find(lost[0] + separator) if lost else pair.first
    shown = both(*(one_line(side[0], 90) if side else "(none)" for side in (lost, gained)))
    noun = "a name" if found.part.purpose is Purpose.INDEX else "a line" if own else "a string"
    text = f"besides the order, {noun} differs"
    return [*kept, Diagnosis(pair, "content", text, max(at, pair.first), details=shown)]


def _missing_from(table: Blob, names: list[bytes], separator: bytes) -> list[bytes]:
    whole = table[:_MOST_SEARCHED]
    names = [name for name in names[:1000] if not made_by_linker(name)]
    return [name for name in names if name + separator not in whole]
