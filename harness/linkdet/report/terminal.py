"""The report as a terminal or a CI log shows it."""

import sys
from collections import defaultdict
from collections.abc import Iterable

from linkdet.report.model import CaseResult, Finding, Report
from linkdet.report.wording import finding_rows, headline, not_applied, totals, worth
from linkdet.system.text import one_line, plural

_MARKS = {
    "failure": ("✗", "red"),
    "warning": ("!", "yellow"),
    "notice": ("•", "cyan"),
}
_NAMED_SKIPS = 4

# Text, and its style.
Line = tuple[str, str]


def finding_lines(case_name: str, finding: Finding, out: str = "") -> list[Line]:
    mark, style = _MARKS[finding.level]
    rows = finding_rows(finding, out)
    head = f"{mark} {case_name}  {headline(finding)}"
    return [(head, style), *((f"  {label:<8} {text}", "") for label, text in rows)]


def case_lines(case: CaseResult, out: str = "", quiet: bool = False) -> list[Line]:
    lines = [line for each in case.findings for line in finding_lines(case.name, each, out)]
    if case.status in ("failed", "error"):
        first, *rest = (case.reason or "").split("\n")
        lines.append((f"✗ {case.name}  {case.status}: {first}", "red"))
        lines += [(f"  | {line}", "") for line in rest]
    elif case.status == "deterministic" and not quiet:
        lines.append((f"✓ {case.name}  {worth(case.coverage) if case.coverage else ''}", "green"))
    if lines:
        lines += [(f"  note     {part}", "dim") for note in case.notes for part in note.split("\n")]
    return lines


def summary_lines(report: Report, out: str = "") -> list[Line]:
    skips: defaultdict[str, list[str]] = defaultdict(list)
    for case in report.cases:
        if case.status == "skipped":
            skips[(case.reason or "").replace("\n", " ")].append(case.name)
    lines: list[Line] = []
    for reason, names in skips.items():
        more = f" and {len(names) - _NAMED_SKIPS} more" if names[_NAMED_SKIPS:] else ""
        lines.append((f"- {', '.join(names[:_NAMED_SKIPS])}{more}  skipped: {reason}", "dim"))
    lines += [(f"not applied  {line}", "dim") for line in not_applied(report.cases)]
    lines += [(f"! {warning}", "yellow") for warning in report.warnings]
    lines += [(f"! allowed, but not found: {name}", "yellow") for name in report.unused_allowances]
    levels = [finding.level for _, finding in report.findings()]
    counts = [plural(levels.count(level), level) for level in dict.fromkeys(sorted(levels))]
    facts = "; ".join([totals(report), *([", ".join(counts)] if counts else [])])
    closing = f"{report.verdict}: {facts}; {report.seconds:.1f} s"
    style = "bold green" if report.verdict == "deterministic" else "bold red"
    return [("", ""), *lines, (closing, style), (f"report: {out}", "")]


class Terminal:
    """Prints lines and, on a terminal, a line of progress below them."""

    def __init__(self) -> None:
        self._live = None
        if sys.stdout.isatty():
            from rich.console import Console
            from rich.live import Live

            self._live = Live(console=Console(soft_wrap=True), auto_refresh=False, transient=True)

    def __enter__(self) -> "Terminal":
        if self._live:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._live:
            self._live.stop()

    def print(self, lines: Iterable[Line]) -> None:
        for raw, style in lines:
            # A CI runner obeys "##[" anywhere in a line, and "::" at its start.
            text = one_line(raw, 4000).replace("##[", "## [")
            text = text.replace("::", "| ::", 1) if text.lstrip().startswith("::") else text
            if self._live:
                self._live.console.print(
                    text, style=style, markup=False, highlight=False, emoji=False
                )
            else:
                print(text, flush=True)

    def progress(self, text: str) -> None:
        if self._live:
            from rich.text import Text

            line = Text(one_line(text), style="dim", no_wrap=True, overflow="ellipsis")
            self._live.update(line, refresh=True)
