"""`linkdet.check.findings`, `.coverage`, `.bundle`, `.repro_script` and `.link_check`"""

from pathlib import Path

from linkdet.bundle import repro_script, write
from linkdet.bundle.record import Record
from linkdet.capture.freeze import Frozen
from linkdet.cases.case import Case
from linkdet.cases.spec import Spec
from linkdet.conditions.base import Mix
from linkdet.conditions.catalogue import REPEAT, Catalogue
from linkdet.native.effects import Effects
from linkdet.released.check.relinker import Relinker
from linkdet.released.check.trials import Attribution, fault_of
from linkdet.relink.observation import Observation, ending_of
from linkdet.report.explanation import Explanation
from linkdet.report.model import CaseResult, Coverage, Finding
from linkdet.run.case import check_link
from linkdet.system.process import Outcome
from linkdet.triage import coverage as counting
from linkdet.triage import findings
from linkdet.triage.link_check import KnownFindings


def count_relink(coverage: Coverage, catalogue: Catalogue, mix: Mix, effects: Effects) -> None:
    ineffective = catalogue.ineffective(mix, effects)
    seen = Observation(number=0, mix=mix, effects=effects, ineffective=ineffective)
    counting.count_relink(coverage, seen, list(mix))


def fluke_finding(outcome: Outcome) -> Finding:
    key, message = ending_of(outcome), f"the link {outcome.describe()}"
    return Finding(kind="crash", level="failure", triggers=[REPEAT], key=key, message=message)


def output_name(relinker: Relinker, symptom: str) -> str:
    return findings.output_name(relinker.stage, symptom)


def _explained(relinker: Relinker, symptom: str, attribution: Attribution) -> findings.Explained:
    fault = fault_of(relinker, symptom, attribution.smallest)
    messages = relinker.session.options.config.messages
    return findings.explain_faults(relinker.history, [fault], messages)


def _case(relinker: Relinker, name: str) -> Case:
    return Case(name, Path(relinker.stage.link.cwd), Spec())


def make_finding(
    relinker: Relinker, symptom: str, attribution: Attribution, explanation: Explanation
) -> Finding:
    finding = _explained(relinker, symptom, attribution).finding
    finding.triggers, finding.evidence = attribution.triggers, attribution.evidence
    finding.notes = [*explanation.notes, *attribution.notes]
    return finding


def save_bundle(
    relinker: Relinker,
    case_name: str,
    symptom: str,
    attribution: Attribution,
    explanation: Explanation,
    finding: Finding,
) -> None:
    explained = _explained(relinker, symptom, attribution)
    explained.finding = finding
    write.save_bundle(relinker.session, relinker.history, _case(relinker, case_name), explained)


def write_repro_script(bundle: Path, relinker: Relinker, frozen: Frozen, record: Record) -> None:
    repro_script.write_repro_script(bundle, relinker.history, frozen, record)


class LinkCheck:
    def __init__(
        self,
        relinker: Relinker,
        result: CaseResult,
        conditions: list[str],
        known: KnownFindings | None = None,
    ) -> None:
        self._relinker, self._result = relinker, result
        self._conditions, self._known = conditions, known

    def run(self, until: float) -> None:
        relinker, result = self._relinker, self._result
        result.coverage = result.coverage or relinker.coverage
        case = _case(relinker, result.name)
        check_link(relinker.session, relinker, case, result, self._conditions, until, self._known)
