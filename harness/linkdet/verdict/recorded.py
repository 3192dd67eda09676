"""The areas that are proven to follow the command line: a flag said again changes nothing else."""

from collections import defaultdict
from collections.abc import Sequence

from linkdet.conditions.base import without
from linkdet.report.faults import kind_of
from linkdet.verdict.hits import COMMAND_LINE, Between, Hit
from linkdet.verdict.observation import OK, REPEATED_FLAGS, MixKey, Observation, mix_key

# An output, a structure in it, and a symbol. The kind of change is left out: with one command line
# a checksum looks like a time, and a text is longer with another.
Area = tuple[str, str, str]


def area_of(hit: Hit) -> Area:
    output, key, _ = hit.site
    return output, hit.structure or kind_of(key).rpartition(":")[0], key.removeprefix(kind_of(key))


def recorded_areas(observations: Sequence[Observation], between: Between) -> frozenset[Area]:
    # By the rest of the mix, and by how often the flags were said.
    links: defaultdict[MixKey, dict[int, list[Observation]]] = defaultdict(dict)
    for each in observations:
        if REPEATED_FLAGS in each.mix and each.ending == OK:
            rest = mix_key(without(each.mix, REPEATED_FLAGS))
            links[rest].setdefault(int(each.mix[REPEATED_FLAGS]), []).append(each)
    return frozenset().union(*(_following(by_times, between) for by_times in links.values()))


def _following(links: dict[int, list[Observation]], between: Between) -> set[Area]:
    def differing(one: Observation, other: Observation, *masks: str) -> set[Area]:
        return {area_of(hit) for hit in between(one, other) if hit.mask in (None, *masks)}

    if not links.keys() >= {1, 2, 3}:
        return set()
    once, twice, thrice = (links[times][0] for times in (1, 2, 3))
    unsteady = set().union(*(differing(a, b) for a, *rest in links.values() for b in rest))
    # A race would not give three results that each follow the number of times.
    steps = (differing(*pair, COMMAND_LINE) - unsteady for pair in ((once, twice), (twice, thrice)))
    outputs = set.intersection(*({output for output, *_ in areas} for areas in steps))
    areas = set().union(*(differing(once, first) for first, *_ in links.values()))
    return {area for area in areas - unsteady if area[0] in outputs}
