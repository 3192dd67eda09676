"""Matching each part of one file with its counterpart in the other."""

from collections import defaultdict, deque
from collections.abc import Iterator
from itertools import groupby

from msgspec import Struct

from linkdet.binary.blob import Blob
from linkdet.explain.pair.bytediff import first_difference
from linkdet.explain.structure.layout import Layout, Part


class View(Struct):
    """A part of one of the two files."""

    layout: Layout
    part: Part
    data: Blob


class Pair(Struct):
    a: View
    b: View
    # The first differing offset within the parts.
    first: int = 0

    @property
    def growth(self) -> int:
        a, b = self.a, self.b
        return (b.part.memory_size or b.data.size) - (a.part.memory_size or a.data.size)


def pair_of(a: Layout, left: Part, b: Layout, right: Part) -> Pair:
    return Pair(View(a, left, a.content(left)), View(b, right, b.content(right)))


def counterparts(a: Layout, b: Layout) -> dict[Part, Part]:
    """Match parts by name. Those that share a name are matched by content first, then in order."""
    theirs: dict[tuple[str, str, str, bool], list[Part]] = defaultdict(list)
    for part in b.parts:
        theirs[_identity(part)].append(part)
    matched: dict[Part, Part] = {}
    for identity, group in groupby(sorted(a.parts, key=_identity), _identity):
        left, right = list(group), theirs.pop(identity, [])
        if len(left) > 1 and left[0].kind:
            matched.update(_by_content(a, left, b, right))
        else:
            matched.update(zip(left, right, strict=False))
    return matched


def _identity(part: Part) -> tuple[str, str, str, bool]:
    return part.name, part.field or "", part.tag, part.is_gap


def _by_content(
    a: Layout, left: list[Part], b: Layout, right: list[Part]
) -> Iterator[tuple[Part, Part]]:
    matched = {
        ours: theirs
        for ours, theirs in zip(left, right, strict=False)
        if first_difference(a.content(ours), b.content(theirs)) is None
    }
    taken = set(matched.values())
    waiting: dict[tuple[int, int], deque[Part]] = defaultdict(deque)
    for part in right:
        if part not in taken:
            waiting[_checksum(b.content(part))].append(part)
    for part in left:
        if part not in matched and (twins := waiting.get(_checksum(a.content(part)))):
            matched[part] = twins.popleft()
    taken = set(matched.values())
    yield from matched.items()
    yield from zip(
        (part for part in left if part not in matched),
        (part for part in right if part not in taken),
        strict=False,
    )


def _checksum(blob: Blob) -> tuple[int, int]:
    return blob.size, blob.crc32()
