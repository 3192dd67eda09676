"""The report as a terminal or a CI log shows it."""

from collections import defaultdict
from collections.abc import Iterator

from linkdet.report import wording
from linkdet.report.coverage_text import coverage_rows, not_applied, relinks_text, some_names
from linkdet.report.ending import ending_rows
from linkdet.report.groups import Groups
from linkdet.report.model import CaseResult, Finding, Level, Report
from linkdet.report.plain import rows_text, unreached_problems
from linkdet.report.terminal import Line

_MARKS = {
    "failure": ("✗", "red"),
    "warning": ("!", "yellow"),
    "notice": ("•", "cyan"),
}
_NAMED_SKIPS = 4
_MOST_LISTED = 20


def finding_lines(case_name: str, finding: Finding, out: str = "") -> list[Line]:
    rows = rows_text(wording.finding_rows(finding, out))
    head = _marked(finding.level, f"{case_name}  {wording.headline(finding)}")
    return [head, *((f"  {row}", "") for row in rows)]


def _marked(level: Level, text: str) -> Line:
    mark, style = _MARKS[level]
    return f"{mark} {text}", style


class RunLines:
    """The lines of one run. It knows which faults it has shown."""

    def __init__(self, out: str = "", quiet: bool = False, verbose: bool = False) -> None:
        self._out, self._quiet, self._verbose = out, quiet, verbose
        self._shown = Groups()

    def of_case(self, case: CaseResult) -> list[Line]:
        lines = self.of_problems(case)
        if case.status == "deterministic" and not self._quiet:
            tested = relinks_text(case.coverage) if case.coverage else ""
            is_tested = wording.standing(case) == "deterministic"
            mark, style = ("✓", "green") if is_tested else ("·", "dim")
            lines.append((f"{mark} {case.name}  {tested}", style))
        notes = (part for note in case.notes for part in note.split("\n"))
        return [*lines, *((f"  note     {part}", "dim") for part in notes)] if lines else []

    def of_problems(self, case: CaseResult) -> list[Line]:
        lines = [line for finding in case.findings for line in self._of_finding(case, finding)]
        if case.is_broken:
            first, *rest = (case.reason or "").split("\n")
            lines.append(_marked("failure", f"{case.name}  {case.status}: {first}"))
            lines += [(f"  | {line}", "") for line in rest]
        return lines

    def _of_finding(self, case: CaseResult, finding: Finding) -> list[Line]:
        group = self._shown.add(case, finding)
        if finding.level != "failure" and not self._verbose:
            why = finding.excused or finding.advice or (finding.cause and finding.cause.summary)
            text = f"{case.name}  {wording.headline(finding)}" + (f": {why}" if why else "")
            return [] if self._quiet or group.members[1:] else [_marked(finding.level, text)]
        # A later finding may be the first to name the race, or to have a bundle.
        if (best := group.best).finding is finding:
            return finding_lines(case.name, finding, self._out)
        text = wording.member_text(group.members[-1], best)
        name = (best.finding.bundle or "").rpartition("/")[2] or best.case.name
        return [_marked(finding.level, f"{case.name}  {text}: the same fault as {name}")]

    def of_ending(self, report: Report) -> list[Line]:
        lines = [*_losses(report)] if self._verbose else []
        for remarks in _remarks(report):
            shown = [
                _marked(level, text)
                for level, text in remarks
                if level == "failure" or not self._quiet
            ]
            lines += shown[:_MOST_LISTED]
            if rest := shown[_MOST_LISTED:]:
                lines.append((f"  and {len(rest):,} more, which report.json lists", rest[0][1]))
        passed = report.verdict == "deterministic"
        if not (passed and self._quiet):
            lines.append(("", ""))
        counts = ", ".join(wording.finding_counts(report))
        totals = wording.totals(report) + (", with a baseline" if report.baseline else "")
        facts = "; ".join(filter(None, [totals, counts, f"{report.seconds:.1f} s"]))
        style = "bold green" if passed else "bold red"
        lines.append((f"{wording.verdict_text(report)}: {facts}", style))
        return lines + [(row, "") for row in rows_text(ending_rows(report, self._out))]


def _remarks(report: Report) -> Iterator[list[tuple[Level, str]]]:
    """The lists that stand above the ending. Each is cut short by itself."""
    unreached = (each for problem in unreached_problems(report) for each in problem.mentions)
    yield [(each.level, each.text) for each in unreached]
    yield [("warning", warning) for warning in report.warnings]
    yield [("warning", f"fixed, so take it out of linkdet.toml: {name}") for name in report.fixed]


def _losses(report: Report) -> Iterator[Line]:
    skips: defaultdict[str, list[str]] = defaultdict(list)
    for case in report.cases:
        if case.status == "skipped":
            skips[(case.reason or "").replace("\n", " ")].append(case.name)
    for reason, names in skips.items():
        yield f"- {some_names(names, _NAMED_SKIPS)}  skipped: {reason}", "dim"
    yield from ((row, "dim") for row in rows_text(coverage_rows(report.cases)))
    yield from ((f"not applied  {line}", "dim") for line in not_applied(report.cases))
