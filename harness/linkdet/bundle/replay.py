"""Showing a finding again, with counts, or showing that it is gone."""

from collections.abc import Callable
from dataclasses import dataclass

from linkdet.bundle.restage import Restaged
from linkdet.conditions.base import Mix
from linkdet.conditions.variations import BuildId
from linkdet.relink.outputs import CRASH
from linkdet.report.model import Finding, Tally
from linkdet.system.errors import CaseFailed, LinkdetError
from linkdet.triage.attribution import EVIDENCE_LINKS, Attribution
from linkdet.triage.findings import make_finding
from linkdet.triage.samples import explain_sample, same_cause
from linkdet.triage.trials import Trials, links_to_rule_out

_LEAST_TO_CLEAR, _MOST_TO_CLEAR = 60, 600


@dataclass
class Replay:
    evidence: list[Tally]
    # None if it did not show.
    finding: Finding | None
    # What this linker or machine could not do of the trigger, and why.
    not_applied: dict[str, str]


def replay(
    bundle: Restaged,
    links: int | None = None,
    on_link: Callable[[int, int], None] = lambda _hits, _links: None,
) -> Replay:
    """Raise LinkdetError if the linker cannot be put to the test."""
    record, symptom = bundle.record, bundle.symptom
    # Another build may lose the same race less often.
    most = links or max(_LEAST_TO_CLEAR, links_to_rule_out(record.rate / 3, 0.001, _MOST_TO_CLEAR))
    least = links or EVIDENCE_LINKS
    try:
        with bundle.relinker(bundle.args) as relinker:
            relinker.start()
            trials = Trials(relinker)
            control = {name: v for name, v in record.strongest.items() if name == BuildId.name}
            for _ in range(least if control != record.strongest else 0):
                trials.run(relinker.usable(control))
            while trials.links(mix := relinker.usable(record.strongest)) < (
                least if symptom in trials.sightings else most
            ):
                trials.run(mix)
                on_link(trials.hits(symptom, mix), trials.links(mix))
            evidence = [_tally(trials, symptom, each) for each in (control, mix)]
            evidence = evidence[1:] if control == mix else evidence
            finding = _finding(bundle, trials, evidence)
            return Replay(evidence, finding, relinker.coverage.not_applied)
    except CaseFailed as failure:
        raise LinkdetError(str(failure)) from None


def _tally(trials: Trials, symptom: str, mix: Mix) -> Tally:
    label = trials.relinker.session.catalogue.describe(mix)
    return Tally(mix=label, hits=trials.hits(symptom, mix), links=trials.links(mix))


def _finding(bundle: Restaged, trials: Trials, evidence: list[Tally]) -> Finding | None:
    record, symptom, relinker = bundle.record, bundle.symptom, trials.relinker
    if symptom not in trials.sightings:
        if (crash := relinker.samples.get(CRASH)) and crash.outcome:
            raise LinkdetError(f"under the trigger, the link {crash.outcome.describe()}")
        if lost := record.smallest.keys() - relinker.usable(record.smallest).keys():
            raise LinkdetError(f"this linker does not take the trigger: {', '.join(sorted(lost))}")
        if record.finding.sizes and not symptom.startswith("/") and symptom not in relinker.sizes:
            raise LinkdetError(f"this linker does not write {record.finding.output}")
        return None
    seen = explain_sample(relinker, symptom)
    attribution = Attribution(record.smallest, record.strongest, evidence=evidence)
    finding = make_finding(relinker, symptom, attribution, seen)
    finding.output, finding.level = record.finding.output, "failure"
    if not same_cause(record.finding.key, record.changed, seen):
        finding.notes.append(f"the saved finding had another cause: {record.finding.key}")
    return finding
