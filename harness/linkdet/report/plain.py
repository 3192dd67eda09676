"""Findings as bounded plain text, for the places that have no layout of their own."""

from dataclasses import dataclass
from typing import get_args

from linkdet.report.model import Finding, Level, Location, Report
from linkdet.report.wording import finding_rows, headline
from linkdet.system.text import one_line, printable

NOTHING_TESTED = "no case was tested"
LEVELS: tuple[Level, ...] = get_args(Level)


@dataclass(frozen=True)
class Problem:
    """A finding, or a case that did not get far enough to have one."""

    level: Level
    title: str
    text: str
    # Where to show it, best first.
    locations: tuple[Location, ...]


def finding_text(finding: Finding) -> str:
    rows = [f"{label:<8} {text}" for label, text in finding_rows(finding)]
    return printable("\n".join([headline(finding), *rows]), 8000)


def problems(report: Report) -> list[Problem]:
    """Everything that needs a reader, worst first, so that a cut list keeps what matters."""
    found = []
    for case in report.cases:
        name = one_line(case.name, 100)
        for finding in case.findings:
            title = f"{name}: {one_line(headline(finding), 150)}"
            places = tuple(filter(None, (finding.location, case.location)))
            found.append(Problem(finding.level, title, finding_text(finding), places))
        if case.status in ("failed", "error"):
            title = f"{name}: {'failed' if case.status == 'failed' else 'could not be tested'}"
            places = (case.location,) if case.location else ()
            found.append(Problem("failure", title, printable(case.reason or title, 8000), places))
    return sorted(found, key=lambda problem: LEVELS.index(problem.level))
