"""The plain sentences that every renderer uses. They hold foreign text: escape them on output."""

from collections import Counter

from linkdet.report.explanation_text import explanation_rows
from linkdet.report.model import CaseResult, Coverage, Finding, Kind, Report, Tally
from linkdet.system.text import plural

_STATUS_ORDER = ("deterministic", "divergent", "failed", "error", "skipped")


def headline(finding: Finding) -> str:
    """One line: which output differs, where, and both sizes."""
    tool = f"{finding.tool}: " if finding.tool else ""
    if finding.sizes is None or finding.offset is None:
        return tool + (finding.message or f"{finding.output} differs").partition("\n")[0]
    first, second = finding.sizes
    sizes = f"{first:,} bytes both" if first == second else f"{first:,} and {second:,} bytes"
    return f"{tool}{finding.output} differs at {finding.offset:#x} ({sizes})"


def tallies(evidence: list[Tally], kind: Kind = "output") -> str:
    verb = "fail" if kind == "crash" else "differ"
    parts = [f"{tally.hits} of {tally.links} with {tally.mix}" for tally in evidence]
    return ", ".join(parts).replace(" with ", f" links {verb} with ", 1)


def finding_rows(finding: Finding, out: str = "") -> list[tuple[str, str]]:
    """The (label, text) rows below a finding's headline; an empty label continues a row."""
    rows: list[tuple[str, str]] = []
    message = (finding.message or "").splitlines()
    rows += [("", line) for line in (message if finding.offset is not None else message[1:])]
    if finding.triggers:
        counts = tallies(finding.evidence, finding.kind)
        rows.append(("trigger", " + ".join(finding.triggers) + (f": {counts}" if counts else "")))
    rows += explanation_rows(finding.cause, finding.echoes, finding.notes)
    labelled = {"advice": finding.advice, "known": finding.excused, "key": finding.key}
    rows += [(label, text) for label, text in labelled.items() if text]
    if finding.bundle:
        rows.append(("replay", f"linkdet replay {out + '/' if out else ''}{finding.bundle}"))
    return rows


def worth(coverage: Coverage) -> str:
    """What a pass proves: how many relinks, under what, and how rare a race could still hide."""
    text = f"{plural(coverage.relinks, 'relink')} under {', '.join(coverage.conditions)}"
    if not coverage.concurrent:
        return f"{text}; no second thread was seen"
    # The rate at which this many clean links still have a chance of 5%.
    rarest = 1 / (1 - 0.05 ** (1 / coverage.concurrent))
    if rarest < 2:
        return f"{text}; too few had threads to rule out a race"
    return f"{text}; a race rarer than 1 link in {rarest:.0f} could hide"


def not_applied(cases: list[CaseResult]) -> list[str]:
    """Each condition that could not take effect, with its reason and the number of cases."""
    counts = Counter(
        entry for case in cases if case.coverage for entry in case.coverage.not_applied.items()
    )
    return [f"{name}: {why} ({plural(n, 'case')})" for (name, why), n in counts.items()]


def totals(report: Report) -> str:
    statuses = Counter[str](case.status for case in report.cases)
    parts = [f"{statuses[status]} {status}" for status in _STATUS_ORDER if statuses[status]]
    links = plural(sum(case.links for case in report.cases), "link")
    breakdown = f" ({', '.join(parts)})" if parts else ""
    return f"{plural(len(report.cases), 'case')}{breakdown}, {links}"
