"""Turning what was found into the report's places."""

from collections.abc import Iterator

from linkdet.explain.describe import describe, within
from linkdet.explain.diagnose.diagnosis import Diagnosis
from linkdet.explain.origins import Origins
from linkdet.explain.places.keys import place_key, structures
from linkdet.explain.structure.layout import Part
from linkdet.report.explanation import Cause, Place

# Naming an input takes a pass over the map, or over all inputs.
_MOST_WITH_INPUTS = 8


def listed(
    format: str,
    found: list[Diagnosis],
    matched: dict[Part, Part],
    described: dict[Diagnosis, Cause],
    origins: Origins,
) -> list[Place]:
    places: dict[str, Place] = {}
    for each in found:
        if each.inner:
            for place in _inner_places(format, each, matched):
                _keep(places, place)
            continue
        key = place_key(format, each)
        if key in places:
            cause = places[key].cause
        else:
            known = origins if len(places) < _MOST_WITH_INPUTS else Origins()
            cause = described.get(each) or describe(each, known)
        spans = _spans(each, matched)
        _keep(places, Place(key=key, structure=structures(each)[0], cause=cause, spans=spans))
    return list(places.values())


def _keep(places: dict[str, Place], place: Place) -> None:
    """Keep the first place of each key. If another lies elsewhere, it is not in one piece."""
    kept = places.setdefault(place.key, place)
    if kept.spans != place.spans:
        kept.spans = []


def _spans(found: Diagnosis, matched: dict[Part, Part]) -> list[tuple[int, int]]:
    if found.parts or found.part.unpack:
        return []
    sides = found.part, matched.get(found.part, found.pair.b.part)
    return [(part.offset, part.size) for part in sides]


def _inner_places(format: str, found: Diagnosis, matched: dict[Part, Part]) -> Iterator[Place]:
    assert found.inner
    starts = [offset for offset, _ in _spans(found, matched)]
    for place in found.inner.places:
        at = (place.cause.offset or 0) if found.packed_at is None else found.packed_at
        spans = zip(starts, place.spans, strict=False)
        yield Place(
            key=f"{format}:{found.part.structure}:{place.key}".replace(" ", "-"),
            structure=place.structure,
            cause=within(found, place.cause, found.part.offset + at),
            spans=[(start + offset, size) for start, (offset, size) in spans],
        )
