"""One report from the shards of a run. It is green only if they are all there and all agree."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from msgspec.json import encode
from msgspec.structs import replace

from linkdet.report.conclusion import concluded, verdict_of
from linkdet.report.files import JUNIT_NAME, refuse_foreign, write_json, write_markup
from linkdet.report.junit import render_junit
from linkdet.report.load import REPORT_NAME, error_report, load_report, report_folders
from linkdet.report.model import CaseResult, LinkerInfo, Report
from linkdet.report.reach import merged_reach
from linkdet.system.errors import LinkdetError


def merge_folders(folders: list[Path]) -> Report:
    """Merge the reports in these folders. An unusable one becomes the result's `error`."""
    reports = []
    for folder in (found for given in folders for found in report_folders(given)):
        try:
            reports.append(load_report(folder))
        except LinkdetError as error:
            reports.append(error_report(str(error)))
    return merge(reports)


def merge(reports: list[Report]) -> Report:
    # A run that stopped before it knew its linker has only its error to add.
    started = [report for report in reports if report.linker.sha256 or not report.error]
    first = (started or reports)[0]
    cases = _distinct_cases(reports)
    errors = [error for report in reports if (error := report.error or _contradiction(report))]
    errors += _disagreements(started)
    merged = replace(
        first,
        reach=merged_reach([report.reach for report in reports if report.reach]),
        must_sanitize=any(report.must_sanitize for report in reports),
        error="\n".join(dict.fromkeys(errors)) or None,
        cases=cases,
        shard=None,
        warnings=list(dict.fromkeys(text for report in reports for text in report.warnings)),
        unused_allowances=[
            entry
            for entry in first.unused_allowances
            if all(entry in report.unused_allowances for report in reports)
        ],
        seconds=sum(report.seconds for report in reports),
    )
    return concluded(merged)


def _contradiction(report: Report) -> str | None:
    """Catch a report that admits to trouble which its cases would not add up to."""
    from_cases = verdict_of(report.cases, reach=report.reach)
    if report.verdict != "deterministic" and from_cases == "deterministic":
        return f"a report has the verdict {report.verdict}, but none of its cases says why"
    if any(case.status == "divergent" and not case.findings for case in report.cases):
        return "a report has a divergent case with no finding"
    return None


def save(report: Report, folder: Path) -> None:
    refuse_foreign(folder, REPORT_NAME, JUNIT_NAME)
    write_json(report, folder)
    write_markup(render_junit(report), folder / JUNIT_NAME)


def _distinct_cases(reports: list[Report]) -> list[CaseResult]:
    """A report that was given twice must not double its findings."""
    distinct = {encode(report): report for report in reports}.values()
    return sorted((case for report in distinct for case in report.cases), key=lambda c: c.name)


def _identity(linker: LinkerInfo | None) -> str:
    return f"{linker.version} (sha256 {linker.sha256})" if linker else "none"


def _disagreements(reports: list[Report]) -> Iterator[str]:
    linkers = sorted({_identity(report.linker) for report in reports})
    if len(linkers) > 1:
        yield f"the reports are of different linkers; build it once: {', '.join(linkers)}"
    if len({_identity(report.baseline) for report in reports}) > 1:
        yield "the reports have different baselines"
    if len({frozenset(map(_identity, report.other_builds)) for report in reports}) > 1:
        yield "the reports have different other builds; give each shard the same ones"

    shards = [report.shard for report in reports if report.shard]
    if not shards:
        return
    if len(shards) < len(reports) or len({(s.count, s.selection) for s in shards}) > 1:
        yield "the reports are not shards of one run; give each the same cases and shard count"
        return
    count = shards[0].count
    seen = Counter(shard.index for shard in shards)
    absent = (index for index in range(1, count + 1) if index not in seen)
    yield from (f"shard {index}/{count} is missing" for index in islice(absent, 20))
    yield from (f"shard {index}/{count} was given twice" for index in seen if seen[index] > 1)
