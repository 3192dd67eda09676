"""A run's report, from its first state to its last."""

from collections.abc import Collection

from linkdet.reach.summary import summarise
from linkdet.report.conclusion import concluded
from linkdet.report.model import Report
from linkdet.run.session import Options, Session
from linkdet.system.text import is_pattern, matches
from linkdet.system.version import VERSION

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


def finish_report(
    session: Session, report: Report, used_allowances: Collection[str], error: str | None = None
) -> None:
    report.cases.sort(key=lambda result: result.name)
    report.reach = summarise(session.reach) if session.reach else None
    report.error = error
    ended = concluded(report)
    report.error, report.verdict = ended.error, ended.verdict
    expected = session.options.config.expect
    listed = {name for entry in expected if entry.status != "partial" for name in entry.cases}
    report.warnings += [
        f"{case.name} is tested now; take it out of [[expect]] in linkdet.toml"
        for case in report.cases
        if case.name in listed and case.status in ("deterministic", "divergent")
    ]
    report.unused_allowances = _unused_allowances(session.options, report, used_allowances)


def _unused_allowances(options: Options, report: Report, used: Collection[str]) -> list[str]:
    tested = {case.name for case in report.cases if case.coverage}

    def had_its_chance(case: str) -> bool:
        """Its finding may be in a case that this run left out."""
        if case in tested or options.only:
            return case in tested
        # Merging keeps the entries that every shard calls unused.
        return bool(report.shard) or (is_pattern(case) and any(matches(n, case) for n in tested))

    entries = (entry for entry in options.config.allow if had_its_chance(entry.case or "*"))
    return [name for entry in entries if (name := entry.name) not in used]
