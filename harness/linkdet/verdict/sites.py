"""Gathering hits into sites, each as narrow as the hits allow."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from linkdet.verdict.hits import GAP, Hit, Site, Stretch, joined, touches
from linkdet.verdict.observation import Observation, is_question

# A fault that strikes this many symbols of one section, in so many different sets of them, gets
# the section's key.
_MANY_DETAILS, _MANY_SETS = 5, 4
# A place is taken as a whole if it has more stretches that differ in less than this share of its
# hits. A race that strikes here and there has no bytes of its own.
_MOST_UNSTEADY, _STEADY = 6, 0.9
# Bytes are new in every link if they differ in this share of all, and in so many with nothing
# varied. Bytes beside them are a site once they have differed so often.
_EVERY_LINK, _PLAIN_HITS, _HITS_BESIDE = 0.75, 2, 2

# A site without its detail, and the structure that it lies in.
_Area = tuple[Site, str]


class Sites:
    def __init__(self) -> None:
        self._hits: defaultdict[Observation, list[Hit]] = defaultdict(list)
        self._details: defaultdict[_Area, dict[Observation, set[str]]] = defaultdict(dict)
        # A race that strikes another symbol each time is one fault, and not one for each symbol.
        self._shifting: set[_Area] = set()

    def add(self, hit: Hit) -> None:
        self._hits[hit.observation].append(hit)
        if "@" in hit.site.key and (area := _area_of(hit)) not in self._shifting:
            by_link = self._details[area]
            by_link.setdefault(hit.observation, set()).add(hit.site.key)
            if len(by_link) >= _MANY_SETS and _is_shifting([*by_link.values()]):
                self._shifting.add(area)

    def hits_of(self, seen: Observation) -> Sequence[Hit]:
        return self._hits.get(seen, ())

    def _place_of(self, hit: Hit) -> Site:
        is_shifting = self._shifting and _area_of(hit) in self._shifting
        return hit.site.without_detail if is_shifting else hit.site

    def shows(self, site: Site, seen: Observation) -> bool:
        """Whether a call hit the site, even if the site's key has lost its symbol since."""
        for hit in self._hits.get(seen, ()):
            place = self._place_of(hit)
            if place is not hit.site and place == site.without_detail:
                return True
            if place[:2] == site[:2] and hit.is_in(site.stretch):
                return True
        return False

    def all(self, links: int) -> Iterator[tuple[Site, list[Hit]]]:
        """`links` is the number of links that were compared."""
        places: defaultdict[Site, dict[Observation, Hit]] = defaultdict(dict)
        for seen, hits in self._hits.items():
            for hit in hits:
                places[self._place_of(hit)].setdefault(seen, hit)
        for place, by_link in places.items():
            hits = [*by_link.values()]
            for stretch in _stretches_of(place, hits, links):
                yield place._replace(stretch=stretch), [hit for hit in hits if hit.is_in(stretch)]


def _area_of(hit: Hit) -> _Area:
    return hit.site.without_detail, hit.structure


def _is_shifting(details: list[set[str]]) -> bool:
    is_varied = len(set(map(frozenset, details))) >= _MANY_SETS
    return is_varied and len(set().union(*details)) >= _MANY_DETAILS


def _stretches_of(place: Site, hits: list[Hit], links: int) -> Sequence[Stretch | None]:
    """Split a place, so that one fault cannot hide another beside it. None is all of it."""
    if not all(hit.stretches and hit.site == place for hit in hits):
        return [None]
    stretches = _extent(hits)
    unsteady = sum(sum(hit.is_in(each) for hit in hits) < _STEADY * len(hits) for each in stretches)
    if len(hits) >= _EVERY_LINK * links:
        stretches += _beside_noise(hits)
    return stretches if stretches[1:] and unsteady <= _MOST_UNSTEADY else [None]


def _extent(hits: Iterable[Hit]) -> list[Stretch]:
    return joined([*{stretch for hit in hits for stretch in hit.stretches}])


def _beside_noise(hits: list[Hit]) -> Iterator[Stretch]:
    """A process id or a random field differs under every trigger, so it hides what it touches."""
    links = (hit for hit in hits if not is_question(hit.observation.mix))
    plain = [hit for hit in links if hit.observation.varies_nothing]
    noise = _extent(plain) if len(plain) >= _PLAIN_HITS else []
    for start, end in _extent(hits):
        if within := [each for each in noise if touches(each, (start, end))]:
            ends = (start, within[0][0] - GAP - 1), (within[-1][1] + GAP + 1, end)
            for part in (each for each in ends if each[0] <= each[1]):
                if sum(hit.is_in(part) for hit in hits) >= _HITS_BESIDE:
                    yield part
