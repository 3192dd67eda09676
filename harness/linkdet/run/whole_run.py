"""A whole run: sharing out the time, checking the cases, and keeping the report up to date."""

import contextlib
import math
import time
from collections.abc import Callable, Iterator

from linkdet.cases.case import Case
from linkdet.cases.target import target_for
from linkdet.config import Allowance
from linkdet.reach.measure import record_of
from linkdet.reach.summary import summarise
from linkdet.report.faults import place_keys
from linkdet.report.model import CaseResult, Report, unsanitized_error, verdict_of
from linkdet.report.reach import unknown_reach_error
from linkdet.run.case import HUNG
from linkdet.run.expectations import apply_expectations, outdated_expectations
from linkdet.run.many_links import MANY, ManyLinks
from linkdet.run.pace import is_behind
from linkdet.run.pool import Job, check_all
from linkdet.run.session import Session
from linkdet.system.errors import CaseSkipped, Interrupted, LinkdetError
from linkdet.system.text import matches
from linkdet.system.version import VERSION

# Without --budget, this many seconds are shared among the cases, for links that show threads.
SPARE_SECONDS = 100
_LEAST_SHARE, _MOST_SHARE = 0.5, 40
# After this many cases in a row whose first link hangs, the rest would only cost their timeouts.
_MOST_HANGS = 4
UNFINISHED = "the run did not finish"


def new_report(session: Session) -> Report:
    """It says that the run did not finish, until `finish_report` says otherwise."""
    return Report(
        verdict="error",
        error=UNFINISHED,
        seed=session.options.seed,
        linker=session.linker.info(),
        baseline=session.baseline.info() if session.baseline else None,
        version=VERSION,
        must_sanitize=session.gpu.mode == "require" and bool(session.gpu.tools),
    )


def finish_report(session: Session, report: Report, error: str | None = None) -> None:
    report.cases.sort(key=lambda result: result.name)
    if not error and not report.shard and all(c.status == "skipped" for c in report.cases):
        error = "nothing was tested: every case was skipped"
    if report.must_sanitize and not report.shard:
        error = error or unsanitized_error(report.cases)
    if session.options.reach:
        report.reach = summarise(record_of(session))
    # Another shard may reach what this one does not.
    reach = None if report.shard else report.reach
    error = error or unknown_reach_error(report.cases, reach)
    report.error, report.verdict = error, verdict_of(report.cases, error, reach)
    report.warnings += outdated_expectations(session.options.config, report.cases)
    report.unused_allowances = [
        entry.name
        for entry in session.options.config.allow
        if _is_unused(entry, report, session.options.only)
    ]


def _is_unused(entry: Allowance, report: Report, only: list[str]) -> bool:
    for case, finding in report.findings():
        # A race is allowed under any of its conditions, whichever of them the finding names.
        triggers = entry.triggers if finding.excused == entry.excuse else finding.triggers
        output = finding.output or ""
        keys = place_keys(finding.key) or [""]
        if any(entry.names(case.name, output, key, triggers or [""]) for key in keys):
            return False
    if report.shard and not only:
        # Merging keeps the entries that every shard calls unused.
        return True
    # Its finding may be in a case that this run left out.
    tested = (case.name for case in report.cases if case.coverage)
    return any(
        matches(name, entry.case or "*") for name in tested if not only or name == entry.case
    )


def run_cases(
    session: Session,
    cases: list[Case],
    report: Report,
    on_result: Callable[[CaseResult], None] = lambda _result: None,
    on_wait: Callable[[list[Case]], None] = lambda _running: None,
) -> None:
    """Fill and finish `report`. An interruption ends up in it, with the findings so far."""
    started, saved, unsaved = time.monotonic(), -math.inf, False
    options, recorded = session.options, [case for case in cases if case.spec.recorded]
    is_many = len(recorded) > MANY and not options.relinks
    many = ManyLinks(recorded, options.jobs, options.budget) if is_many else None

    def save() -> None:
        """So that even SIGKILL loses little."""
        nonlocal saved, unsaved
        if session.out and unsaved and time.monotonic() > saved + 5:
            session.out.write_json(report)
            saved, unsaved = time.monotonic(), False

    def add(case: Case, result: CaseResult) -> None:
        nonlocal unsaved
        if many:
            many.note(result)
        apply_expectations(options.config, case, result)
        report.cases.append(result)
        unsaved |= bool(result.findings)
        save()
        on_result(result)

    def wait(running: list[Case]) -> None:
        save()
        on_wait(running)

    error = None
    try:
        check_all(session, _jobs(session, cases, report.cases, many, add), add, wait)
    except (Interrupted, LinkdetError) as stop:
        error = str(stop)
    report.seconds = round(time.monotonic() - started, 3)
    finish_report(session, report, error)


def _jobs(
    session: Session,
    cases: list[Case],
    results: list[CaseResult],
    many: ManyLinks | None,
    add: Callable[[Case, CaseResult], None],
) -> Iterator[Job]:
    options = session.options
    efforts = [effort_of(session, case) for case in cases]
    # Long ones first, so that no core idles at the end. A twin waits for the other's result.
    queue = sorted(zip(efforts, cases, strict=True), key=lambda item: (_is_twin(item[1]), -item[0]))
    total = left = sum(efforts)
    bundled = {case.name: effort for effort, case in queue if case.bundled and effort}
    end = time.monotonic() + (options.budget or 0)
    hangs = seen = 0
    for effort, case in queue:
        for result in results[seen:]:
            if result.status != "skipped":
                hangs = hangs + 1 if (result.reason or "").startswith(HUNG) else 0
        seen = len(results)
        if hangs >= _MOST_HANGS:
            reason = f"not tried: the linker hung on {_MOST_HANGS} cases in a row"
            results.append(CaseResult(name=case.name, status="skipped", reason=reason))
            continue
        if many and case.spec.recorded:
            if same := many.result_of_twin(case):
                add(case, same)
            else:
                yield Job(case, known=many.known, hurry=many.hurry(case))
            left -= effort
            continue
        if options.budget:
            remaining = end - time.monotonic()
            seconds = remaining * min(options.jobs * effort / max(left, 1e-9), 1)
        else:
            seconds = spare_seconds(effort, total)
        left -= effort
        yield Job(case, seconds, may_shorten=is_behind(bundled, results, options.jobs))


def _is_twin(case: Case) -> bool:
    return bool(case.spec.recorded and case.spec.recorded.same_as)


def spare_seconds(effort: float, total_effort: float) -> float:
    """A case's share of a run without --budget."""
    share = SPARE_SECONDS * effort / (total_effort or 1)
    return min(max(share, _LEAST_SHARE), _MOST_SHARE * max(effort, 1))


def effort_of(session: Session, case: Case) -> float:
    with contextlib.suppress(CaseSkipped):
        target_for(case, session.linker)
        return case.spec.effort
    return 0.0
