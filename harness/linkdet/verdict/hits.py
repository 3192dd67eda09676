"""Where one call's outputs differ from another's."""

import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from linkdet.report.faults import kind_of, same_fault
from linkdet.verdict.observation import OK, OUTSIDE, STREAMS, TEMPORARY, Observation

MISSING, EXTRA, RENAMED, LATE = "file:missing", "file:extra", "file:name", "file:late"
RUN_BIT = "file:mode"
COMMAND_LINE = "records the command line"
_RANDOM_WORD = re.compile(r"[A-Za-z]*\d[A-Za-z\d]*|(?=\w*[A-Z])(?=\w*[a-z])[A-Za-z]{6,}")

# From one offset within a place up to another.
Stretch = tuple[int, int]
# A field's bytes may agree by chance, so stretches with no more than this between them are one.
GAP = 3


def touches(one: Stretch, other: Stretch) -> bool:
    return one[0] <= other[1] + GAP and other[0] <= one[1] + GAP


def joined(stretches: Sequence[Stretch]) -> list[Stretch]:
    found: list[Stretch] = []
    for stretch in sorted(stretches):
        if found and touches(found[-1], stretch):
            found[-1] = found[-1][0], max(found[-1][1], stretch[1])
        else:
            found.append(stretch)
    return found


class Site(NamedTuple):
    """Where a fault shows: an output, and the key of a place in it."""

    output: str
    key: str
    # If separate stretches of the place differ, each is a site.
    stretch: Stretch | None = None

    @property
    def place(self) -> "Site":
        return Site(self.output, self.key)

    @property
    def without_detail(self) -> "Site":
        return Site(self.output, kind_of(self.key))

    def is_same(self, other: "Site") -> bool:
        """Whether it may be the same place in another build, or with more links."""
        return self.output == other.output and same_fault(self.key, other.key)


class Difference(NamedTuple):
    key: str
    structure: str = ""
    # Why it is there by design, as the end of a sentence that starts with the output's name.
    mask: str | None = None
    # The bytes that differ, if they are few and stay in place.
    stretches: tuple[Stretch, ...] = ()


@dataclass(frozen=True)
class Hit:
    site: Site
    observation: Observation
    reference: Observation
    # The output's own name, where the site has a pattern for it.
    name: str
    structure: str = ""
    mask: str | None = None
    stretches: tuple[Stretch, ...] = ()

    def is_in(self, stretch: Stretch | None) -> bool:
        return not (stretch and self.stretches) or any(touches(stretch, s) for s in self.stretches)


# The places at which an output of the second observation differs from the reference's.
Compare = Callable[[str, Observation, Observation], Sequence[Difference]]
# `hits_between`, with its `compare` given.
Between = Callable[[Observation, Observation], Sequence[Hit]]


def hits_between(compare: Compare, reference: Observation, seen: Observation) -> list[Hit]:
    hits = [Hit(Site(name, LATE), seen, reference, name) for name in sorted(seen.late)]
    if reference.outputs == seen.outputs:
        return hits
    ours, theirs = (_comparable(each, reference, seen) for each in (reference, seen))
    for name in sorted(ours & theirs):
        usual, now = reference.outputs[name], seen.outputs[name]
        if usual.digest != now.digest:
            hits += [
                Hit(Site(name, key), seen, reference, name, structure, mask, stretches)
                for key, structure, mask, stretches in compare(name, reference, seen)
            ]
        if usual.runs != now.runs and not (usual.instead or now.instead):
            hits.append(Hit(Site(name, RUN_BIT), seen, reference, name))
    for key, name in _unmatched(ours - theirs, theirs - ours):
        output = name if key == MISSING else name_pattern(name)
        hits.append(Hit(Site(output, key), seen, reference, name))
    return hits


def _comparable(side: Observation, *both: Observation) -> set[str]:
    # What a link that fails leaves behind is not its product.
    names = set(side.outputs) if side.ending == OK else side.outputs.keys() & STREAMS
    if not all(each.watched_outside for each in both):
        names = {name for name in names if not name.startswith(OUTSIDE)}
    return names.difference(*(each.state for each in both))


def _unmatched(missing: set[str], extra: set[str]) -> Iterator[tuple[str, str]]:
    def folder_of(name: str) -> str:
        return TEMPORARY if name.startswith(TEMPORARY) else name_pattern(posixpath.dirname(name))

    for folder in sorted(set(map(folder_of, missing | extra))):
        gone, new = (
            sorted(n for n in names if folder_of(n) == folder) for names in (missing, extra)
        )
        renamed = len(gone) == len(new)
        yield from ((RENAMED if renamed else MISSING, name) for name in gone)
        yield from ((EXTRA, name) for name in new if not renamed)


def name_pattern(name: str) -> str:
    """Put `*` for the random words of a name, or each link would seem to have a new fault."""
    folder, base = posixpath.split(name) if name.startswith(OUTSIDE) else ("", name)
    return posixpath.join(folder, _RANDOM_WORD.sub("*", base))
