"""The judge's last step: a run's verdict from the statuses of its cases.

It stands here because the shards of a run are added up by the same rule, from their reports.
"""

from msgspec.structs import replace

from linkdet.report.model import CaseResult, Reach, Report, Verdict

NOTHING_TESTED = "nothing was tested: every case was skipped"
_NOTHING_LINKED = "no successful link was compared: every case that ran is one that must fail"
_NOTHING_SANITIZED = (
    "--gpu require with a sanitizer, but nothing was sanitized: select a case that has"
    " a [cuda] table and the key `run`, and that no `sanitizer_skip` rule covers"
)


def concluded(report: Report) -> Report:
    """Give the report its verdict. Its `error` says why the run did not finish, if it did not."""
    # Another shard may test and reach what this one does not.
    if report.shard:
        return replace(report, verdict=verdict_of(report.cases, report.error))
    error = report.error or _why_untested(report)
    return replace(report, error=error, verdict=verdict_of(report.cases, error, report.reach))


def _why_untested(report: Report) -> str | None:
    """Why the run must not pass although no case failed: it did not test what it had to."""
    ran, reach = [case for case in report.cases if case.status != "skipped"], report.reach
    if not ran and not any(report.findings()):
        return NOTHING_TESTED
    if verdict_of(report.cases) != "deterministic":
        return None
    if all(case.refusals_only for case in ran):
        return _NOTHING_LINKED
    if report.must_sanitize and not any(case.sanitized for case in ran):
        return _NOTHING_SANITIZED
    if reach and reach.required and reach.unknown and not reach.unreached:
        return f"--require-reach, but reach could not be told: {reach.unknown}"
    return None


def verdict_of(
    cases: list[CaseResult], error: str | None = None, reach: Reach | None = None
) -> Verdict:
    """The run's own `error` outranks a finding, and a finding outranks another case's error."""
    statuses = {case.status for case in cases}
    if error:
        return "error"
    findings = (finding for case in cases for finding in case.findings)
    if any(finding.level == "failure" and finding.kind != "sanitizer" for finding in findings):
        return "divergent"
    if "failed" in statuses:
        return "failed"
    if "error" in statuses or statuses <= {"skipped"}:
        return "error"
    return "failed" if reach and reach.required and reach.unreached else "deterministic"
