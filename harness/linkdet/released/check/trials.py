"""`linkdet.check.trials`, `.samples`, `.attribution` and `.baseline`"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from linkdet.conditions.base import Mix, without
from linkdet.conditions.catalogue import REPEAT
from linkdet.conditions.variations import BuildId
from linkdet.explain import explain
from linkdet.released.check.relinker import Relinker
from linkdet.relink.observation import CONTROLS, STREAMS, MixKey, ending_of, mix_key
from linkdet.report import faults
from linkdet.report.explanation import Explanation
from linkdet.report.model import Tally
from linkdet.triage.evidence import evidence, strongest_mix
from linkdet.triage.hits import EXTRA, MISSING
from linkdet.triage.planners.baseline import ask_baseline
from linkdet.triage.planners.blame import Blame
from linkdet.triage.statistics import Count
from linkdet.triage.verdict import Fault

RACE_CONDITIONS = set(faults.RACE_CONDITIONS)


def explain_sample(relinker: Relinker, symptom: str) -> Explanation:
    sample, stage = relinker.samples[symptom], relinker.stage
    if sample.reference and sample.divergent:
        inputs = [Path(stage.full(name)) for name in stage.read]
        result = explain(sample.reference, sample.divergent, inputs=inputs)
        if symptom in STREAMS:
            result.key = relinker.history.comparer.key(symptom, result.places[0])
        return result
    key = ending_of(sample.outcome) if sample.outcome else MISSING if sample.reference else EXTRA
    return Explanation(identical=False, sizes=(0, 0), key=key)


def same_cause(key: str, changed: list[str], seen: Explanation) -> bool:
    return faults.same_fault(key, seen.key) or bool(set(changed) & set(seen.changed))


def fault_of(relinker: Relinker, symptom: str, mix: Mix) -> Fault:
    """The fault of this output that the mix brings about, or else its first."""
    own = [f for f in relinker.history.verdict.faults if any(h.name == symptom for h in f.hits)]
    return next((fault for fault in own if fault.trigger.covers(mix)), own[0])


class Trials:
    def __init__(self, relinker: Relinker) -> None:
        self.relinker = relinker
        self.sightings: dict[str, Mix] = {}
        self._links: Counter[MixKey] = Counter()
        self._hits: defaultdict[str, Counter[MixKey]] = defaultdict(Counter)
        self._ignored: defaultdict[str, set[str]] = defaultdict(set)

    def run(self, mix: Mix) -> set[str] | None:
        if (symptoms := self.relinker.link(mix)) is None:
            return None
        symptoms = {symptom for symptom in symptoms if not self.ignores_sample(symptom)}
        self._links[mix_key(mix)] += 1
        for symptom in sorted(symptoms):
            self._hits[symptom][mix_key(mix)] += 1
            self.sightings.setdefault(symptom, mix)
        return symptoms

    def ignore(self, symptom: str, structures: list[str]) -> None:
        self._ignored[symptom].update(structures)
        self.sightings.pop(symptom, None)
        self._hits.clear()
        self._links.clear()

    def ignores(self, symptom: str, seen: Explanation) -> bool:
        return bool(seen.changed) and self._ignored[symptom].issuperset(seen.changed)

    def ignores_sample(self, symptom: str) -> bool:
        ignored = bool(self._ignored[symptom])
        return ignored and self.ignores(symptom, explain_sample(self.relinker, symptom))

    def links(self, mix: Mix) -> int:
        return self._links[mix_key(mix)]

    def hits(self, symptom: str, mix: Mix) -> int:
        return self._hits[symptom][mix_key(mix)]

    def rate(self, symptom: str, mix: Mix) -> float:
        return Count(self.hits(symptom, mix), self.links(mix)).rate

    def showing(self, symptom: str) -> Iterator[Mix]:
        return map(dict, +self._hits[symptom])


@dataclass
class Attribution:
    smallest: Mix
    strongest: Mix
    rate: float = 0.0
    evidence: list[Tally] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def triggers(self) -> list[str]:
        return [name for name in self.smallest if name != BuildId.name] or [REPEAT]


class Attributor:
    def __init__(self, trials: Trials, symptom: str, recipes: list[Mix]) -> None:
        self._relinker, self._symptom, self._recipes = trials.relinker, symptom, recipes

    def attribute(self, seen_under: Mix) -> Attribution:
        history, asked = self._relinker.history, (self._relinker, self._symptom, seen_under)
        Blame(history, fault_of(*asked).site, self._recipes).narrow(seen_under)
        fault = fault_of(*asked)
        strongest = strongest_mix(history, fault)
        smallest, best = (without(mix, *CONTROLS) for mix in (fault.trigger.mix, strongest))
        rate = history.count(fault.site, strongest).rate
        return Attribution(smallest, best, rate, evidence(history, fault))


def excuse(
    candidate: Trials,
    baseline: Relinker,
    symptom: str,
    attribution: Attribution,
    explanation: Explanation,
    recipes: list[Mix],
) -> str | None:
    fault = fault_of(candidate.relinker, symptom, attribution.smallest)
    answer = ask_baseline(candidate.relinker.history, baseline.history, fault, recipes)
    return answer.why if answer.is_old else None
