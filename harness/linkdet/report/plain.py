"""Findings as bounded plain text, for the places that have no layout of their own."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import get_args

from linkdet.report.groups import Group, grouped
from linkdet.report.model import Finding, Level, Location, Report
from linkdet.report.reach import UNREACHED_ADVICE, function_text, unreached_level
from linkdet.report.wording import finding_rows, group_name, group_rows, headline
from linkdet.system.text import one_line, printable

NOTHING_TESTED = "no case was tested"
LEVELS: tuple[Level, ...] = get_args(Level)
_ROW_LIMIT = 1000
_TEXT_LIMIT = 8000


@dataclass(frozen=True)
class Problem:
    """A fault, a case that did not get far enough to show one, or changed code that never ran."""

    level: Level
    title: str
    text: str
    # Where to show it, best first.
    locations: tuple[Location, ...]


def finding_text(finding: Finding) -> str:
    return _text(headline(finding), finding_rows(finding))


def group_text(group: Group) -> str:
    return _text(headline(group.best.finding), group_rows(group))


def rows_text(rows: list[tuple[str, str]]) -> list[str]:
    return [f"{label:<8} {text}" for label, text in rows]


def _text(head: str, rows: list[tuple[str, str]]) -> str:
    # Each row has its own limit, so that a long name cannot push out the rows after it.
    lines = [printable(line, _ROW_LIMIT) for line in (head, *rows_text(rows))]
    return printable("\n".join(lines), _TEXT_LIMIT)


def problems(report: Report) -> list[Problem]:
    """Everything that needs a reader, worst first, so that a cut list keeps what matters."""
    found = [*map(_fault, grouped(report)), *_untested(report), *unreached_problems(report)]
    return sorted(found, key=lambda problem: LEVELS.index(problem.level))


def _fault(group: Group) -> Problem:
    case, finding = group.best
    title = f"{one_line(group_name(group), 100)}: {one_line(headline(finding), 150)}"
    frames = [*finding.source.raced, *finding.source.wrote] if finding.source else []
    places = [
        Location(path=each.file, line=each.line) for each in frames if each.file and each.line
    ]
    others = [finding.location, case.location, *(each.case.location for each in group.members)]
    return Problem(group.level, title, group_text(group), (*places, *filter(None, others)))


def _untested(report: Report) -> Iterator[Problem]:
    for case in report.cases:
        if case.status in ("failed", "error"):
            what = "failed" if case.status == "failed" else "could not be tested"
            title = f"{one_line(case.name, 100)}: {what}"
            places = (case.location,) if case.location else ()
            yield Problem("failure", title, printable(case.reason or title, _TEXT_LIMIT), places)


def unreached_problems(report: Report) -> Iterator[Problem]:
    for function in report.reach.unreached if report.reach else []:
        rows = [("code", function_text(function)), ("advice", UNREACHED_ADVICE)]
        yield Problem(
            unreached_level(report),
            f"{one_line(function.function, 200)}: changed, but not reached",
            _text("No link ran this changed function, so a fault in it would not show.", rows),
            (Location(path=function.file, line=function.line),),
        )
