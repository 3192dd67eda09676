"""The report as a terminal or a CI log shows it."""

import sys
from collections import defaultdict
from collections.abc import Iterable

from linkdet.report import wording
from linkdet.report.coverage_text import coverage_rows, not_applied, relinks_text, some_names
from linkdet.report.faults import key_of_kinds, place_keys
from linkdet.report.groups import Group, Groups, grouped
from linkdet.report.model import CaseResult, Finding, Report
from linkdet.report.plain import rows_text
from linkdet.report.reach import UNREACHED_ADVICE, function_text, reach_sentences, unreached_level
from linkdet.system.errors import discard_if_closed
from linkdet.system.text import one_line, plural

_MARKS = {
    "failure": ("✗", "red"),
    "warning": ("!", "yellow"),
    "notice": ("•", "cyan"),
}
_NAMED_SKIPS = 4
_MOST_LISTED = 20

# Text, and its style.
Line = tuple[str, str]


def finding_lines(case_name: str, finding: Finding, out: str = "") -> list[Line]:
    mark, style = _MARKS[finding.level]
    rows = rows_text(wording.finding_rows(finding, out))
    head = f"{mark} {case_name}  {wording.headline(finding)}"
    return [(head, style), *((f"  {row}", "") for row in rows)]


def case_lines(
    case: CaseResult, out: str = "", quiet: bool = False, shown: Groups | None = None
) -> list[Line]:
    """A fault that is in `shown` already takes one line. This case's are added to it."""
    shown = shown or Groups()
    lines = []
    for finding in case.findings:
        group = shown.add(case, finding)
        # A later finding may be the first to name the race, or to have a bundle.
        if (best := group.best).finding is finding:
            lines += finding_lines(case.name, finding, out)
        else:
            mark, style = _MARKS[finding.level]
            text = wording.member_text(group.members[-1], best)
            lines.append((f"{mark} {case.name}  {text}: the same fault as {best.case.name}", style))
    if case.status in ("failed", "error"):
        first, *rest = (case.reason or "").split("\n")
        lines.append((f"✗ {case.name}  {case.status}: {first}", "red"))
        lines += [(f"  | {line}", "") for line in rest]
    elif case.status == "deterministic" and not quiet:
        tested = relinks_text(case.coverage) if case.coverage else ""
        lines.append((f"✓ {case.name}  {tested}", "green"))
    if lines:
        lines += [(f"  note     {part}", "dim") for note in case.notes for part in note.split("\n")]
    return lines


def summary_lines(report: Report, out: str = "") -> list[Line]:
    lines = [
        *_skip_lines(report),
        *((row, "dim") for row in rows_text(coverage_rows(report.cases))),
    ]
    lines += [(f"not applied  {line}", "dim") for line in not_applied(report.cases)]
    lines += _reach_lines(report)
    lines += [(f"! {warning}", "yellow") for warning in report.warnings]
    unused = report.fixed
    lines += [
        (f"! fixed, so take it out of linkdet.toml: {name}", "yellow")
        for name in unused[:_MOST_LISTED]
    ]
    if rest := unused[_MOST_LISTED:]:
        lines.append((f"! and {len(rest):,} more, which report.json lists", "yellow"))
    lines += [_group_line(group) for group in grouped(report) if group.members[1:]]
    counts = ", ".join(wording.finding_counts(report))
    facts = "; ".join(filter(None, [wording.totals(report), counts, f"{report.seconds:.1f} s"]))
    style = "bold green" if report.verdict == "deterministic" else "bold red"
    closing = f"{wording.verdict_text(report)}: {facts}"
    return [("", ""), *lines, (closing, style), (f"report: {out}", "")]


def _skip_lines(report: Report) -> list[Line]:
    skips: defaultdict[str, list[str]] = defaultdict(list)
    for case in report.cases:
        if case.status == "skipped":
            skips[(case.reason or "").replace("\n", " ")].append(case.name)
    return [
        (f"- {some_names(names, _NAMED_SKIPS)}  skipped: {reason}", "dim")
        for reason, names in skips.items()
    ]


def _reach_lines(report: Report) -> list[Line]:
    lines = [(f"reach    {line}", "dim") for line in reach_sentences(report.reach)]
    unreached = report.reach.unreached if report.reach else []
    mark, style = _MARKS[unreached_level(report)]
    lines += [
        (f"{mark} changed, but not reached: {function_text(each)}; {UNREACHED_ADVICE}", style)
        for each in unreached[:_MOST_LISTED]
    ]
    if rest := unreached[_MOST_LISTED:]:
        lines.append((f"{mark} and {len(rest):,} more, which report.json lists", style))
    return lines


def _group_line(group: Group) -> Line:
    mark, style = _MARKS[group.level]
    names = list(dict.fromkeys(case.name for case, _ in group.members))
    kinds = some_names(place_keys(key_of_kinds(group.best.finding.key)), 1)
    cases = f"{plural(len(names), 'case')}: {some_names(names, _MOST_LISTED)}"
    return f"{mark} one fault ({kinds}) in {cases}", style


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
            with discard_if_closed(sys.stdout):
                self._live.stop()

    def print(self, lines: Iterable[Line]) -> None:
        for raw, style in lines:
            # A CI runner obeys "##[" anywhere in a line, and "::" at its start.
            text = one_line(raw, 4000).replace("##[", "## [")
            text = text.replace("::", "| ::", 1) if text.lstrip().startswith("::") else text
            with discard_if_closed(sys.stdout):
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
            with discard_if_closed(sys.stdout):
                self._live.update(line, refresh=True)
