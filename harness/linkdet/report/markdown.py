"""The report as GitHub Markdown that fits a byte limit.

Foreign text appears only inside code spans and fences. Escaping would not do: GitHub makes
mentions, issue references and links from text that has no Markdown syntax in it at all.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from linkdet.report.model import Report
from linkdet.report.plain import LEVELS, problems
from linkdet.report.wording import not_applied, totals, worth
from linkdet.system.text import one_line, plural, printable

_VERDICTS = {
    "deterministic": "Deterministic",
    "divergent": "Not deterministic",
    "failed": "A case failed",
    "error": "Could not test",
}
_CUT = "The rest does not fit here; `report.json` has all of it.\n"


def title(report: Report) -> str:
    """The verdict and the counts, with no foreign text."""
    levels = Counter(finding.level for _, finding in report.findings())
    counts = [plural(levels[level], level) for level in LEVELS if levels[level]]
    verdict = _VERDICTS[report.verdict]
    if report.verdict == "deterministic" and levels["notice"]:
        verdict = "Nothing new"
    return f"{verdict}: {', '.join([*counts, plural(len(report.cases), 'case')])}"


def render_markdown(report: Report, limit: int, remarks: Sequence[str] = ()) -> str:
    """Return at most `limit` bytes, cut between blocks so that no fence is left open."""
    text = []
    room = limit - len(_CUT)
    for block in _blocks(report, remarks):
        room -= len(block.encode()) + 2
        if room < 0:
            text.append(_CUT)
            break
        text.append(block + "\n\n")
    return "".join(text)


def _blocks(report: Report, remarks: Sequence[str]) -> Iterator[str]:
    yield f"## {title(report)}"
    baseline = f", against {_span(report.baseline.version)}" if report.baseline else ""
    yield f"Linker {_span(report.linker.version)}{baseline}: {totals(report)}."
    yield from map(_fence, filter(None, [report.error, *remarks]))
    for problem in problems(report):
        yield f"**{problem.level.title()}** {_span(problem.title)}\n\n{_fence(problem.text)}"

    skipped = [f"{case.name}: {case.reason}" for case in report.cases if case.status == "skipped"]
    passed = [
        f"{case.name}: {worth(case.coverage)}"
        for case in report.cases
        if case.status == "deterministic" and case.coverage
    ]
    lists = {
        "Allowances that matched nothing": report.unused_allowances,
        "Warnings": report.warnings,
        "Skipped": skipped,
        "Conditions not applied": not_applied(report.cases),
        "What the passes cover": passed,
    }
    for heading, lines in lists.items():
        if lines:
            listing = _fence("\n".join(map(one_line, lines)))
            yield f"<details><summary>{heading} ({len(lines)})</summary>\n\n{listing}\n\n</details>"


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
