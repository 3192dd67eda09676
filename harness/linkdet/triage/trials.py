"""A count of what each mix has shown, so that no relink's result is thrown away."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator

from linkdet.conditions.base import Mix
from linkdet.relink.relinker import Relinker
from linkdet.report.explanation import Explanation
from linkdet.triage.samples import explain_sample

_Key = frozenset[tuple[str, str]]


class Trials:
    def __init__(self, relinker: Relinker) -> None:
        self.relinker = relinker
        self._links: Counter[_Key] = Counter()
        self._hits: defaultdict[str, Counter[_Key]] = defaultdict(Counter)
        # Each symptom with a mix that showed it, in the order in which they were first seen.
        self.sightings: dict[str, Mix] = {}
        # symptom: structures that differ in any link, for a reason that has been excused
        self._ignored: dict[str, set[str]] = {}
        for symptom, sample in relinker.samples.items():
            self._count(sample.mix, {symptom})

    def run(self, mix: Mix) -> set[str] | None:
        symptoms = self.relinker.link(mix)
        if symptoms is not None:
            symptoms = {symptom for symptom in symptoms if not self.ignores_sample(symptom)}
            self._count(mix, symptoms)
        return symptoms

    def ignore(self, symptom: str, structures: list[str]) -> None:
        """Start counting afresh. The symptom then shows only if something else differs too."""
        self._ignored.setdefault(symptom, set()).update(structures)
        self.sightings.pop(symptom, None)
        self._hits.clear()
        self._links.clear()

    def ignores(self, symptom: str, seen: Explanation) -> bool:
        return bool(seen.changed) and self._ignored.get(symptom, set()).issuperset(seen.changed)

    def ignores_sample(self, symptom: str) -> bool:
        """Tell whether the latest link with this symptom showed nothing but what is ignored."""
        return symptom in self._ignored and self.ignores(
            symptom, explain_sample(self.relinker, symptom)
        )

    def _count(self, mix: Mix, symptoms: set[str]) -> None:
        key = frozenset(mix.items())
        self._links[key] += 1
        for symptom in sorted(symptoms):
            self._hits[symptom][key] += 1
            self.sightings.setdefault(symptom, mix)

    def links(self, mix: Mix) -> int:
        return self._links[frozenset(mix.items())]

    def hits(self, symptom: str, mix: Mix) -> int:
        return self._hits[symptom][frozenset(mix.items())]

    def rate(self, symptom: str, mix: Mix) -> float:
        """On the low side: the first hit is how the mix was chosen, so it does not count."""
        return max(self.hits(symptom, mix) - 1, 0) / (self.links(mix) + 1)

    def showing(self, symptom: str) -> Iterator[Mix]:
        return (dict(key) for key, hits in list(self._hits[symptom].items()) if hits)


def links_to_rule_out(rate: float, doubt: float, most: int) -> int:
    """How many clean links in a row leave only `doubt` that a fault of this rate is still there."""
    if rate <= 0:
        return most
    return min(math.ceil(math.log(doubt) / math.log(1 - min(rate, 0.9))), most)
