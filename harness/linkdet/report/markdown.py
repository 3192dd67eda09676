"""The report as GitHub Markdown that fits a byte limit.

Untrusted text appears only inside code spans and fences. Escaping would not do: GitHub makes
mentions, issue references and links from text that has no Markdown syntax in it at all.
"""

import itertools
import re
from collections.abc import Iterator, Sequence

from linkdet.report.conclusion import verdict_of
from linkdet.report.coverage_text import coverage_rows, is_clean, not_applied, relinks_text
from linkdet.report.ending import ending_rows
from linkdet.report.model import Report
from linkdet.report.plain import Problem, condensed, problems, rows_text
from linkdet.report.reach import function_text, waiver_texts
from linkdet.report.wording import finding_counts, totals, verdict_text
from linkdet.system.text import one_line, plural, printable

_VERDICTS = {
    "deterministic": "Deterministic",
    "nothing new": "Nothing new",
    "divergent": "Not deterministic",
    "failed": "A case failed",
    "error": "Could not test",
}
_CUT = "The rest does not fit here; `report.json` has all of it.\n"


def title(report: Report) -> str:
    """The verdict and the counts, with no untrusted text."""
    verdict = _VERDICTS[verdict_text(report)]
    if report.verdict == "failed" and verdict_of(report.cases) == "deterministic":
        verdict = "Changed code was not reached"
    return f"{verdict}: {', '.join([*finding_counts(report), plural(len(report.cases), 'case')])}"


def render_markdown(report: Report, limit: int, remarks: Sequence[str] = ()) -> str:
    """Return at most `limit` bytes, cut between blocks so that no fence is left open."""
    room = limit - len(_CUT)
    opening = list(_opening(report, remarks))
    # Naming every output comes before explaining every fault.
    found = condensed(
        problems(report), room - sum(map(_size, opening)), lambda each: _size(_problem(each))
    )
    text = []
    for block in itertools.chain(opening, map(_problem, found), _closing(report)):
        room -= _size(block)
        if room < 0:
            text.append(_CUT)
            break
        text.append(block + "\n\n")
    return "".join(text)


def _size(block: str) -> int:
    return len(block.encode()) + 2


def _opening(report: Report, remarks: Sequence[str]) -> Iterator[str]:
    yield f"## {title(report)}"
    baseline = f", against {_span(report.baseline.version)}" if report.baseline else ""
    yield f"Linker {_span(report.linker.version)}{baseline}: {totals(report)}."
    yield from map(_fence, filter(None, [report.error, *remarks]))
    if rows := ending_rows(report):
        yield _listing(rows_text(rows))


def _problem(problem: Problem) -> str:
    return f"**{problem.level.title()}** {_span(problem.title)}\n\n{_fence(problem.text)}"


def _closing(report: Report) -> Iterator[str]:
    ran = [function_text(each) for each in report.changed_functions if each.reached]
    skipped = [f"{case.name}: {case.reason}" for case in report.cases if case.status == "skipped"]
    passed = [
        f"{case.name}: {relinks_text(case.coverage)}"
        for case in report.cases
        if case.coverage and is_clean(case)
    ]
    lists = {
        "Fixed: take these out of linkdet.toml": report.fixed,
        "Warnings": report.warnings,
        "What was tested": rows_text(coverage_rows(report.cases)),
        "Skipped": skipped,
        "Conditions not applied": not_applied(report.cases),
        "What the passes cover": passed,
        "Waived, and not reached": waiver_texts(report.reach),
        "Changed functions that ran": ran,
    }
    for heading, lines in lists.items():
        if lines:
            listing = _listing(lines)
            yield f"<details><summary>{heading} ({len(lines)})</summary>\n\n{listing}\n\n</details>"


def _listing(lines: list[str]) -> str:
    return _fence("\n".join(one_line(line, 600) for line in lines))


def _delimited(text: str, at_least: int) -> tuple[str, str]:
    """Return the text, and a run of backticks that nothing in it can close."""
    # Markdown parsers cap a delimiter's length, so very long runs are broken up.
    text = re.sub("`{40}", r"\g<0> ", text)
    return text, "`" * max([at_least, *(len(run) + 1 for run in re.findall("`+", text))])


def _span(text: str) -> str:
    shown, ticks = _delimited(one_line(text) or "unknown", 1)
    return f"{ticks} {shown} {ticks}"


def _fence(text: str) -> str:
    shown, ticks = _delimited(printable(text, 12_000), 3)
    return f"{ticks}text\n{shown}\n{ticks}"
