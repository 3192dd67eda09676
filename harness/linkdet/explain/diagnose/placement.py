"""Whole sections or members that changed places, or that only one file has."""

from linkdet.explain.diagnose import sequences
from linkdet.explain.diagnose.diagnosis import Diagnosis, Item, both
from linkdet.explain.pair.matching import pair_of
from linkdet.explain.structure.layout import Layout, Part, Purpose
from linkdet.system.text import plural


def diagnose_placement(a: Layout, b: Layout, matched: dict[Part, Part]) -> list[Diagnosis]:
    found = (_reordered(a, b, matched), _unmatched(a, b, matched))
    return [diagnosis for diagnosis in found if diagnosis]


def _reordered(a: Layout, b: Layout, matched: dict[Part, Part]) -> Diagnosis | None:
    ours = [part for part in a.parts if part.kind and part.size and part in matched]
    ours = [part for part in ours if matched[part].size and not part.unordered]
    theirs = sorted(ours, key=lambda part: matched[part].offset)
    places = [n for n, part in enumerate(ours) if part is not theirs[n]]
    if not places:
        return None
    first = ours[places[0]]

    def items(parts: list[Part]) -> list[Item]:
        return [Item(_numbered(parts[n], ours)) for n in places[:6]]

    return Diagnosis(
        pair_of(a, first, b, matched[theirs[places[0]]]),
        "reordered",
        sequences.reordering(len(ours), f"{first.kind}s", len(places)),
        0,
        orders=lambda: (items(ours), items(theirs)),
        moves=True,
        reindexes=True,
        parts=[ours[n] for n in places],
    )


def _unmatched(a: Layout, b: Layout, matched: dict[Part, Part]) -> Diagnosis | None:
    taken = set(matched.values())
    lost = [part for part in a.parts if _matters(part) and part not in matched]
    gained = [part for part in b.parts if _matters(part) and part not in taken]
    if not lost and not gained:
        return None
    sample = min(lost or gained, key=lambda part: (not part.kind, part.purpose))
    stand_in = Part(name=sample.name, offset=min(sample.offset, a.blob.size), size=0)
    stand_in.kind, stand_in.is_file = sample.kind, sample.is_file
    pair = pair_of(a, sample, b, b.end) if lost else pair_of(a, stand_in, b, sample)
    shown = [
        " ".join(map(_label, parts[:4])) + (" …" if parts[4:] else "") for parts in (lost, gained)
    ]
    return Diagnosis(
        pair,
        "resized",
        f"{plural(len(lost) + len(gained), sample.kind or 'structure')} in one file only",
        0,
        details=both(*(names or "(none)" for names in shown)),
        moves=True,
        reindexes=True,
        parts=lost or [stand_in],
    )


def _matters(part: Part) -> bool:
    return part.purpose is not Purpose.PADDING and not part.field and bool(part.kind or part.size)


def _numbered(part: Part, parts: list[Part]) -> str:
    """Of several with one name, which one this is in the reference."""
    twins = [other for other in parts if (other.name, other.tag) == (part.name, part.tag)]
    return _label(part) + (f"#{twins.index(part) + 1}" if twins[1:] else "")


def _label(part: Part) -> str:
    return f"{part.name}[{part.tag}]" if part.tag else part.name
