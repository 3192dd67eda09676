"""Where each observation differs from what its link usually does. Nothing here starts a process."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from linkdet.relink.stage import OUTSIDE, TEMPORARY
from linkdet.report.faults import kind_of, same_fault
from linkdet.verdict.observation import CRASH, OK, STREAMS, MixKey, Observation

MISSING, EXTRA, RENAMED, LATE = "file:missing", "file:extra", "file:name", "file:late"
COMMAND_LINE = "records the command line"
LEFT_BEHIND = "is left behind under a new name by every link"
# A family's reference is chosen among this many of its first links with nothing varied.
CONTROLS_TO_CHOOSE_FROM = 5
# A fault that strikes this many symbols of one section, in so many sets, has the section's key.
_MANY_DETAILS, _MANY_SETS = 5, 4
_RANDOM_WORD = re.compile(r"[A-Za-z]*\d[A-Za-z\d]*|(?=\w*[A-Z])(?=\w*[a-z])[A-Za-z]{6,}")


class Site(NamedTuple):
    """Where a fault shows: an output, and the key of a place in it."""

    output: str
    key: str

    def is_same(self, other: "Site") -> bool:
        return self.output == other.output and same_fault(self.key, other.key)


class Difference(NamedTuple):
    key: str
    structure: str = ""
    # Why it is there by design, as the end of a sentence that starts with the output's name.
    mask: str | None = None


@dataclass(frozen=True)
class Hit:
    site: Site
    observation: Observation
    reference: Observation
    # The output's own name, where the site has a pattern for it.
    name: str
    structure: str = ""
    mask: str | None = None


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
        if reference.outputs[name] != seen.outputs[name]:
            hits += [
                Hit(Site(name, key), seen, reference, name, structure, mask)
                for key, structure, mask in compare(name, reference, seen)
            ]
    for key, name in _unmatched(ours - theirs, theirs - ours):
        mask = LEFT_BEHIND if key == RENAMED and name.startswith(TEMPORARY) else None
        output = name if key == MISSING else name_pattern(name)
        hits.append(Hit(Site(output, key), seen, reference, name, mask=mask))
    return hits


def _comparable(side: Observation, *both: Observation) -> set[str]:
    # What a link that fails leaves behind is not its product.
    names = set(side.outputs) if side.ending == OK else side.outputs.keys() & STREAMS
    if not all(each.watched_outside for each in both):
        names = {name for name in names if not name.startswith(OUTSIDE)}
    return names.difference(*(each.state for each in both))


def _unmatched(missing: set[str], extra: set[str]) -> Iterator[tuple[str, str]]:
    def folder_of(name: str) -> str:
        return TEMPORARY if name.startswith(TEMPORARY) else name_pattern(os.path.dirname(name))

    for folder in sorted(set(map(folder_of, missing | extra))):
        gone, new = (
            sorted(n for n in names if folder_of(n) == folder) for names in (missing, extra)
        )
        renamed = len(gone) == len(new)
        yield from ((RENAMED if renamed else MISSING, name) for name in gone)
        yield from ((EXTRA, name) for name in new if not renamed)


def name_pattern(name: str) -> str:
    """A name may be a random one, and must not make each link's fault a new one."""
    folder, base = os.path.split(name) if name.startswith(OUTSIDE) else ("", name)
    return os.path.join(folder, _RANDOM_WORD.sub("*", base))


def usual_ending(observations: Sequence[Observation]) -> str:
    endings = Counter(each.ending for each in observations if not each.void)
    return OK if OK in endings or not endings else endings.most_common(1)[0][0]


def references(observations: Sequence[Observation], between: Between) -> dict[MixKey, Observation]:
    """For each family, the link that the others are described against.

    Any would give the same verdict. The most typical one gives the truest counts and triggers.
    """
    ending = usual_ending(observations)
    firsts: dict[MixKey, Observation] = {}
    controls: defaultdict[MixKey, list[Observation]] = defaultdict(list)
    for each in observations:
        if each.ending == ending and not each.void:
            firsts.setdefault(each.family, each)
            if each.varies_nothing and len(controls[each.family]) < CONTROLS_TO_CHOOSE_FROM:
                controls[each.family].append(each)

    def most_typical(rivals: list[Observation]) -> Observation:
        return min(rivals, key=lambda one: sum(len(between(one, other)) for other in rivals))

    return firsts | {family: most_typical(rivals) for family, rivals in controls.items()}


def plainest_by_flags(
    observations: Sequence[Observation],
) -> dict[tuple[MixKey, tuple[str, ...]], Observation]:
    """For each family and set of flags, the first of the links that varied least."""
    ordered = sorted(observations, key=lambda each: (len(each.mix), each.number), reverse=True)
    return {(each.family, each.flags): each for each in ordered if not each.void}


def find_hits(
    observations: Sequence[Observation], between: Between, recorded: Container[Site] = ()
) -> list[Hit]:
    """At the `recorded` sites, a link is held against the plainest one with the same flags."""
    ending, usual = usual_ending(observations), references(observations, between)
    same_flags = plainest_by_flags([each for each in observations if each.ending == ending])
    hits = []
    for seen in observations:
        if seen.void:
            continue
        if seen.ending != ending:
            hits.append(Hit(Site(CRASH, seen.ending), seen, seen, CRASH))
            continue
        reference = usual[seen.family]
        for hit in between(reference, seen):
            if hit.site in recorded and seen.flags != reference.flags:
                hits.append(replace(hit, mask=COMMAND_LINE))
            else:
                hits.append(hit)
        if recorded and seen.flags != reference.flags:
            twin = same_flags[seen.family, seen.flags]
            hits += [hit for hit in between(twin, seen) if hit.site in recorded]
    return _without_shifting_details(hits)


def _without_shifting_details(hits: list[Hit]) -> list[Hit]:
    """A race that strikes another symbol each time is one fault, and not one for each symbol."""
    keys: defaultdict[tuple[Site, str], defaultdict[int, set[str]]]
    keys = defaultdict(lambda: defaultdict(set))
    for hit in hits:
        if "@" in hit.site.key and not hit.mask:
            keys[_whole(hit.site), hit.structure][hit.observation.number].add(hit.site.key)
    shifting = {
        place
        for place, by_link in keys.items()
        if len(set(map(frozenset, by_link.values()))) >= _MANY_SETS
        and len(set().union(*by_link.values())) >= _MANY_DETAILS
    }
    if not shifting:
        return hits
    widened = (
        replace(hit, site=_whole(hit.site))
        if (_whole(hit.site), hit.structure) in shifting
        else hit
        for hit in hits
    )
    return list({(hit.site, hit.observation.number, hit.mask): hit for hit in widened}.values())


def _whole(site: Site) -> Site:
    return Site(site.output, kind_of(site.key))
