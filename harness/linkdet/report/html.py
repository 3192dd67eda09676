"""The report as one self-contained page: no script, and nothing to fetch."""

from dataclasses import dataclass
from itertools import zip_longest

from jinja2 import Environment, PackageLoader, StrictUndefined

from linkdet.report import coverage_text, reach, wording
from linkdet.report.ending import ending_rows
from linkdet.report.explanation import Side
from linkdet.report.faults import MACHINE, MACHINE_PARTS, whole_conditions
from linkdet.report.groups import grouped
from linkdet.report.model import LEVELS, CaseResult, Report
from linkdet.system.text import printable

MOST_CASES = 1000
MOST_FINDINGS = 100
MOST_PICTURES = 40
_MOST_CONDITIONS = 24
_ROW_BYTES = 16
_URGENCY = ("divergent", "failed", "error", "deterministic", "skipped")


@dataclass(frozen=True)
class Cell:
    state: str
    text: str
    hint: str


@dataclass(frozen=True)
class HexRow:
    offset: int
    # Each byte, and whether the other file has another there.
    cells: list[tuple[int, bool]]


def render_html(report: Report) -> str:
    cases = sorted(report.cases, key=lambda case: (_URGENCY.index(case.status), not case.findings))
    groups = grouped(report)
    anchors: dict[str, int] = {}
    for number, group in enumerate(groups[:MOST_FINDINGS], 1):
        for case, _ in group.members:
            anchors.setdefault(case.name, number)
    environment = Environment(
        loader=PackageLoader("linkdet.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(printable=printable, function_text=reach.function_text)
    return environment.get_template("report.html").render(
        report=report,
        cases=cases[:MOST_CASES],
        groups=groups[:MOST_FINDINGS],
        cases_left_out=len(cases[MOST_CASES:]),
        findings_left_out=len(groups[MOST_FINDINGS:]),
        most_pictures=MOST_PICTURES,
        conditions=_conditions(cases),
        anchors=anchors,
        cell=_cell,
        hex_rows=_hex_rows,
        ending_rows=ending_rows,
        wording=wording,
        coverage_text=coverage_text,
        reach=reach,
    )


def _conditions(cases: list[CaseResult]) -> list[str]:
    names: list[str] = []
    for case in cases:
        if case.coverage:
            names += [*case.coverage.conditions, *case.coverage.not_applied]
        names += [trigger for finding in case.findings for trigger in finding.triggers]
    return whole_conditions(map(_condition_of, names))[:_MOST_CONDITIONS]


def _condition_of(entry: str) -> str:
    """The condition that a key of `not_applied` is about: "backing" for "backing=mmap"."""
    return entry.replace("=", " ").replace(":", " ").partition(" ")[0]


def _cell(case: CaseResult, condition: str) -> Cell:
    """One cell of the table of cases and conditions."""
    relinks, hints = 0, []
    if coverage := case.coverage:
        names = {condition, *(MACHINE_PARTS if condition == MACHINE else ())}
        relinks = max(coverage.conditions.get(name, 0) for name in names)
        hints = [", ".join(coverage.settings.get(condition, []))]
        hints += ["switched off"] if names - {MACHINE} <= {*coverage.off} else []
        hints += [
            f"{entry} not applied: {why}"
            for entry, why in coverage.not_applied.items()
            if _condition_of(entry) in names
        ]
    hint = "; ".join(filter(None, hints))
    levels = [
        finding.level
        for finding in case.findings
        if condition in whole_conditions(finding.triggers)
    ]
    if levels:
        return Cell(min(levels, key=LEVELS.index), "✗", hint)
    if relinks:
        return Cell("applied", str(relinks), hint)
    return Cell("idle", "–" if hint else "", hint)


def _hex_rows(side: Side, other: Side) -> list[HexRow]:
    ours, theirs = (bytes.fromhex(each.window_hex[:512]) for each in (side, other))
    cells = [(byte, byte != twin) for byte, twin in zip_longest(ours, theirs[: len(ours)])]
    return [
        HexRow(side.window_offset + start, cells[start : start + _ROW_BYTES])
        for start in range(0, len(cells), _ROW_BYTES)
    ]
