"""The sites that are proven to follow the command line: a flag said again changes nothing else."""

from collections import defaultdict
from collections.abc import Sequence

from linkdet.conditions.base import without
from linkdet.verdict.hits import Between, Site
from linkdet.verdict.observation import OK, REPEATED_FLAGS, MixKey, Observation, mix_key


def recorded_sites(observations: Sequence[Observation], between: Between) -> frozenset[Site]:
    # By the rest of the mix, and by how often the flags were said.
    links: defaultdict[MixKey, dict[int, list[Observation]]] = defaultdict(dict)
    for each in observations:
        if REPEATED_FLAGS in each.mix and each.ending == OK:
            rest = mix_key(without(each.mix, REPEATED_FLAGS))
            links[rest].setdefault(int(each.mix[REPEATED_FLAGS]), []).append(each)
    return frozenset().union(*(_following(by_times, between) for by_times in links.values()))


def _following(links: dict[int, list[Observation]], between: Between) -> set[Site]:
    def differing(one: Observation, other: Observation) -> set[Site]:
        return {hit.site for hit in between(one, other) if not hit.mask}

    if not links.keys() >= {1, 2, 3}:
        return set()
    once, twice, thrice = (links[times][0] for times in (1, 2, 3))
    unsteady = set().union(*(differing(a, b) for a, *rest in links.values() for b in rest))
    # A race would not give three results that each follow the number of times.
    outputs = {
        site.output for site in (differing(once, twice) & differing(twice, thrice)) - unsteady
    }
    sites = set().union(*(differing(once, first) for first, *_ in links.values()))
    return {site for site in sites - unsteady if site.output in outputs}
