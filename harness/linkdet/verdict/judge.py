"""The judge: a pure function of a case's log and the expectations.

Every level and every status comes from here. `report.conclusion` adds them up to a run's verdict.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from linkdet.config import Allowance
from linkdet.report.faults import place_keys
from linkdet.report.losses import Loss
from linkdet.report.model import Finding, Status
from linkdet.verdict import losses
from linkdet.verdict.expectations import Expectations
from linkdet.verdict.faults import Ruling, rule
from linkdet.verdict.log import CaseLog
from linkdet.verdict.losses import Consequence
from linkdet.verdict.observation import CRASH, OK, STREAMS
from linkdet.verdict.reading import Reading
from linkdet.verdict.suites import HOW_TO_ADOPT

_WORST_FIRST = ("failed", "error", "skipped", "deterministic")


@dataclass(frozen=True)
class LinkJudgement:
    reading: Reading
    rulings: Sequence[Ruling]


@dataclass(frozen=True)
class Judgement:
    status: Status
    reason: str | None
    links: Sequence[LinkJudgement]
    # The findings that came from elsewhere than relinks, with their levels.
    reported: Sequence[Finding]
    losses: Sequence[Loss]
    # Those that excused something.
    allowances: Sequence[Allowance]
    # Whether no link that was compared had succeeded.
    refusals_only: bool


def judge(log: CaseLog, expectations: Expectations) -> Judgement:
    consequences = [*losses.of_tries(log), *losses.of_parts(log, expectations)]
    lost, links = [*filter(None, [log.stop]), *log.losses], []
    for link in log.links:
        new, old = Reading(link), Reading(link.baseline) if link.baseline else None
        rulings = [rule(fault, log, new, old, expectations) for fault in new.faults]
        links.append(LinkJudgement(new, rulings))
        consequences += losses.of_link(log, new, old, expectations)
        lost += new.losses()
    if log.stop:
        consequences.insert(0, losses.of_stop(log, log.stop, expectations))
    rulings = [ruling for link in links for ruling in link.rulings]
    allowances = [entry for ruling in rulings for entry in ruling.allowances]
    in_outputs = [each for each in rulings if each.fault.site.output not in (CRASH, *STREAMS)]
    is_shown = any(each.level == "failure" for each in in_outputs)
    reported = [
        _with_excuse(finding, log, expectations, allowances)
        for finding in (*log.reported, *(() if is_shown else log.second_hand))
    ]
    if any(each.kind == "sanitizer" and each.level == "failure" for each in reported):
        consequences.append(Consequence("failed", "compute-sanitizer reports errors"))
    status, reason = min(
        consequences,
        key=lambda each: _WORST_FIRST.index(each.status),
        default=Consequence("deterministic"),
    )
    if status in ("skipped", "deterministic") and _diverges(rulings, reported):
        status, reason = "divergent", None
    refusals_only = not any(link.reading.ending == OK for link in links)
    return Judgement(
        status, reason, links, reported, [*dict.fromkeys(lost)], allowances, refusals_only
    )


def _diverges(rulings: Sequence[Ruling], reported: Sequence[Finding]) -> bool:
    """An output that differs makes its case divergent even with an excuse. A warning does not."""
    return any(
        each.level == "failure"
        or (each.level == "notice" and each.fault.site.output not in STREAMS)
        for each in rulings
    ) or any(
        each.level == "failure" or (each.level == "notice" and each.kind != "messages")
        for each in reported
        if each.kind != "sanitizer"
    )


def _with_excuse(
    finding: Finding, case: CaseLog, expectations: Expectations, used: list[Allowance]
) -> Finding:
    """One allowance must cover all of its places."""
    first, *rest = (
        expectations.allowances(case.name, finding.output or "", key)
        for key in place_keys(finding.key) or [""]
    )
    for entry in first:
        if entry.has_trigger(finding.triggers or [""]) and all(entry in others for others in rest):
            used.append(entry)
            return replace(finding, level="notice", excused=entry.excuse)
    if finding.level == "failure" and not expectations.has_adopted(case.since):
        return replace(finding, level="notice", excused=f"its case is {HOW_TO_ADOPT}")
    return finding
