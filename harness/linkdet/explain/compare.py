"""Two files in, one explanation out: read both, count, diagnose, find the cause, describe."""

from collections import Counter
from functools import partial

from linkdet.binary.blob import Blob, Malformed
from linkdet.explain.describe import describe
from linkdet.explain.diagnose.diagnosis import Diagnosis
from linkdet.explain.diagnose.echoes import Reason, causes_and_echoes
from linkdet.explain.diagnose.examine import Examination
from linkdet.explain.formats import UNSTRUCTURED, format_of, raw_layout, text
from linkdet.explain.origins import Origins
from linkdet.explain.pair.byte_counts import ByteCounts
from linkdet.explain.pair.bytediff import first_difference
from linkdet.explain.picture import draw
from linkdet.explain.places.keys import key_of, structures
from linkdet.explain.places.listing import listed
from linkdet.explain.places.search import Search
from linkdet.explain.structure.layout import Layout, Purpose
from linkdet.report.explanation import Echo, Explanation
from linkdet.system.text import one_line, plural

_DEEPEST = 4
_MOST_ECHOES = 40
_MOVED = Reason("the same content, at another offset", inferred=False)


def compare(
    a: Blob, b: Blob, origins: Origins, depth: int = 0, *, brief: bool = False
) -> Explanation:
    offset = first_difference(a, b)
    if offset is None:
        return Explanation(identical=True, sizes=(a.size, b.size))
    notes: list[str] = []
    ours, theirs = _layout(a, "reference", notes), _layout(b, "divergent", notes)
    if ours and ours.format == text.NAME and a.size == b.size and not (theirs or notes):
        # Garbage in a text may be NUL in some links, and it is the same fault in those.
        theirs = Layout(text.NAME, b, text.parts(b))
    if ours and theirs and ours.format == theirs.format and depth < _DEEPEST:
        try:
            return _explain(ours, theirs, offset, origins, depth, brief)
        except Exception as error:
            # A file can lie in more ways than a reader can check. Its bytes still compare.
            notes.append(f"the {ours.format} structure could not be followed ({error})")
    elif not a.size or not b.size:
        notes.append(f"the {'divergent file' if a.size else 'reference'} is empty")
    elif ours and theirs and not notes and depth < _DEEPEST:
        notes.append(f"the reference is {ours.format} and the divergent file is {theirs.format}")
    elif not notes and (known := ours or theirs) and known.format != "text":
        notes.append(f"only the {'reference' if ours else 'divergent file'} is {known.format}")
    explanation = _explain(raw_layout(a), raw_layout(b), offset, Origins(), depth, brief)
    if ours and ours.format != "text" and 0 < offset < a.size:
        place = next(part for start, end, part in ours.tiles if start <= offset < end)
        notes.append(f"in the reference, {offset:#x} lies in {place.title}")
    if notes:
        explanation.notes = [one_line("compared as raw bytes: " + "; ".join(notes), 400)]
    return explanation


def _layout(blob: Blob, side: str, notes: list[str]) -> Layout | None:
    format = format_of(blob)
    if not format:
        return None
    try:
        return Layout(format.NAME, blob, format.parts(blob))
    except Exception as error:
        why = error if isinstance(error, Malformed) else type(error).__name__
        notes.append(f"the {side} file is truncated or malformed {format.NAME} ({why})")
        return None


def _explain(
    a: Layout, b: Layout, offset: int, origins: Origins, depth: int, brief: bool
) -> Explanation:
    counted = ByteCounts(a, b.blob)
    examined = Examination(
        a, b, counted, partial(compare, origins=Origins(), depth=depth + 1, brief=True)
    )
    own, reasons = causes_and_echoes(examined.diagnoses, examined.matched)
    first, search = own[0], Search(examined, own)
    # The search may find a fault in what passed for an echo. A shared new order stays an echo.
    for found in search.places:
        if found.part in reasons and found.change != "reordered" and found.part is not first.part:
            del reasons[found.part]
            own.append(found)
    cause = describe(first, origins)
    counts = Counter(counted.counts)
    if first.change == "resized" or a.format in UNSTRUCTURED:
        counts.update({first.part: counts.pop(a.end, 0)})
    cause.bytes = sum(counts.pop(part, 0) for part in first.parts or [first.part])
    echoes: list[Echo] = []
    if first.inner and first.inner.cause:
        echoes, cause.bytes = _inner_echoes(first, cause.bytes)
    for found in own[1:]:
        size = sum(counts.pop(part, 0) for part in found.parts or [found.part])
        why: str = "by design" if found.part.purpose is Purpose.VOLATILE else found.change
        what = structures(found)[0] if found.parts else found.part.title
        echoes.append(Echo(what=what, bytes=size, why=why, independent=True))
    for part, size in counts.items():
        why, inferred = reasons.get(part, _MOVED)
        what = "padding" if part.purpose is Purpose.PADDING else part.title
        if size:
            echoes.append(Echo(what=what, bytes=size, why=why, inferred=inferred))
    inner_notes = first.inner.notes if first.inner else []
    unchecked = [part.structure for part in search.unchecked]
    unchecked += [name for found in own if found.inner for name in found.inner.unchecked]
    return Explanation(
        identical=False,
        sizes=(a.blob.size, b.blob.size),
        offset=offset,
        cause=cause,
        echoes=merged(echoes),
        notes=[one_line(note) for note in [*inner_notes, *examined.notes][:2]],
        key=key_of(a.format, first),
        changed=list(dict.fromkeys(name for found in own for name in structures(found))),
        picture=None if brief else draw(examined, counted, own, cause.offset or 0),
        differing_bytes=counted.counts.total(),
        places=listed(a.format, search.places, examined.matched, {first: cause}, origins),
        unchecked=list(dict.fromkeys(unchecked))[:_MOST_ECHOES],
    )


def _inner_echoes(found: Diagnosis, size: int) -> tuple[list[Echo], int]:
    """A member's own echoes. Their counts hold only if it lies at one offset in both files."""
    assert found.inner and found.inner.cause
    if found.inner.differing_bytes == size:
        return found.inner.echoes, found.inner.cause.bytes
    others = [echo for echo in found.inner.echoes if echo.independent]
    return [Echo(what=echo.what, why=echo.why, independent=True) for echo in others], size


def merged(echoes: list[Echo]) -> list[Echo]:
    """One entry per name and reason, grouped by reason, the largest first, and not too many."""
    groups: dict[tuple[bool, str, bool], Counter[str]] = {}
    for echo in echoes:
        group = groups.setdefault((echo.independent, echo.why, echo.inferred), Counter())
        group[echo.what] += echo.bytes
    result = []
    room = max(_MOST_ECHOES // max(len(groups), 1), 4)
    for (independent, why, inferred), sizes in groups.items():
        entries = sizes.most_common()
        if len(entries) > room + 1:
            rest = entries[room:]
            entries[room:] = [(plural(len(rest), "other"), sum(size for _, size in rest))]
        result += [
            Echo(what=what, bytes=size, why=why, inferred=inferred, independent=independent)
            for what, size in entries
        ]
    return result
