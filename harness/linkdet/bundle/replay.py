"""Showing a finding again, with counts, or showing that it is gone."""

from collections.abc import Callable
from dataclasses import dataclass, field

from linkdet.bundle.opened import OpenBundle, with_clock
from linkdet.conditions.base import Mix
from linkdet.conditions.schedule import is_fixed, unfixed
from linkdet.conditions.threads import OWN_CHOICE
from linkdet.findings.describe import describe
from linkdet.findings.result import coverage_of
from linkdet.plan.blame import EVIDENCE_LINKS
from linkdet.plan.command_line import CommandLine
from linkdet.races.history import RealHistory
from linkdet.report.model import Finding, Tally
from linkdet.system.errors import LinkdetError
from linkdet.verdict.faults import Ruling
from linkdet.verdict.losses import unapplied
from linkdet.verdict.observation import CRASH, family_of, mix_key
from linkdet.verdict.statistics import links_to_rule_out

# How many links without the fault it takes to say that it is gone.
_LEAST_TO_CLEAR, _MOST_TO_CLEAR = 60, 600
_NEW_SCHEDULES = 24


@dataclass
class Replay:
    evidence: list[Tally]
    # None if it did not show.
    finding: Finding | None
    # What this linker or machine could not do of the trigger, and why.
    not_applied: dict[str, str]
    # The other faults that these links showed, each as an output and a key.
    others: list[str] = field(default_factory=list)


def replay(
    bundle: OpenBundle,
    links: int | None = None,
    on_link: Callable[[int, int], None] = lambda _hits, _links: None,
) -> Replay:
    """Raise LinkdetError if the linker cannot be put to the test."""
    with bundle.history() as history:
        evidence = _link(bundle, history, links, on_link)
        return _conclude(bundle, history, evidence)


def _link(
    bundle: OpenBundle, history: RealHistory, links: int | None, on_link: Callable[[int, int], None]
) -> list[Tally]:
    record, usable, command_line = bundle.record, history.usable, CommandLine(history)
    # Another build may lose the same race less often.
    most = links or max(_LEAST_TO_CLEAR, links_to_rule_out(record.rate / 3, 0.001, _MOST_TO_CLEAR))
    least = links or EVIDENCE_LINKS
    trigger = with_clock(record.strongest, record)

    def tally(mix: Mix) -> Tally:
        hits = sum(seen.key == mix_key(mix) for seen in bundle.hits(history))
        label = bundle.harness.catalogue.describe(mix)
        return Tally(mix=label, hits=hits, links=history.links(mix))

    evidence = []
    if restored := bundle.restored(history):
        for _ in range(links or 1):
            if history.relink(restored.mix):
                command_line.ask()
            on_link(tally(restored.mix).hits, history.links(restored.mix))
        evidence.append(tally(restored.mix))
        if evidence[0].hits:
            return [tally(family_of(restored.mix)), *evidence]
        # Another build may need other pauses. The explorer now favours the same functions.
        if (explored := unfixed(restored.mix)) != trigger:
            for _ in range(links or _NEW_SCHEDULES):
                history.relink(usable(explored))
            evidence.append(tally(explored))
    for _ in range(least - history.links(family_of(trigger))):
        history.relink(usable(family_of(trigger)))
    for _ in range(most + len(trigger)):
        if history.links(mix := usable(trigger)) >= (least if bundle.faults(history) else most):
            break
        history.relink(mix)
        command_line.ask()
        on_link(tally(mix).hits, history.links(mix))
    mix = usable(trigger)
    control = [] if family_of(mix) == mix else [tally(family_of(mix))]
    return [*control, *evidence, tally(mix)]


def _conclude(bundle: OpenBundle, history: RealHistory, evidence: list[Tally]) -> Replay:
    record, relinker, faults = bundle.record, history.relinker, bundle.faults(history)
    coverage = coverage_of([history.reading], history.reading.losses())
    others = [fault for fault in history.faults if fault not in faults]
    names = [f"{history.log.facts.shown(each.site.output)}: {each.site.key}" for each in others]
    result = Replay(evidence, None, coverage.not_applied, sorted(set(names)))
    if faults:
        rulings = [Ruling(fault, "failure") for fault in faults]
        result.finding = finding = describe(history, rulings, {}).finding
        finding.output, finding.triggers = record.finding.output, record.finding.triggers
        finding.questions, finding.evidence = record.finding.questions, evidence
        fixed = [seen.mix for seen in history.reading.compared() if is_fixed(seen.mix)]
        finding.exact = bool(fixed) and {*history.reading.links(fixed[-1])} <= bundle.hits(history)
        if relinker.linker.sha256 == record.linker.sha256:
            finding.source, finding.advice = record.finding.source, record.finding.advice
        return result
    if crash := next((fault.hits[0] for fault in others if fault.site.output == CRASH), None):
        raise LinkdetError(f"under the trigger, the link {crash.observation.outcome.describe()}")
    if why := unapplied(history.reading):
        raise LinkdetError(why)
    # A linker with no thread flag makes its own choice too.
    trigger = {name: value for name, value in record.smallest.items() if value != OWN_CHOICE}
    if lost := trigger.keys() - history.usable(trigger).keys():
        raise LinkdetError(f"this linker does not take the trigger: {', '.join(sorted(lost))}")
    written = any(bundle.symptom in seen.outputs for seen in history.log.observations)
    if record.finding.sizes and not written:
        raise LinkdetError(f"this linker does not write {record.finding.output}")
    return result
