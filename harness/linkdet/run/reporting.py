"""A run's report, from its first state to its last."""

import functools
from collections.abc import Collection

from linkdet.cases.spec import listed
from linkdet.conditions.catalogue import REPEAT
from linkdet.config import Expectation
from linkdet.findings.leads.clues import share_leads
from linkdet.reach.summary import summarise
from linkdet.report.conclusion import concluded
from linkdet.report.faults import RACE_CONDITIONS
from linkdet.report.losses import LossKind
from linkdet.report.model import CaseResult, Coverage, Report
from linkdet.run.session import Options, Session
from linkdet.system.text import is_pattern, matches
from linkdet.system.version import VERSION
from linkdet.verdict.statistics import links_to_rule_out

UNFINISHED = "the run did not finish"
# What is assumed of a fault whose allowance has no rate, unless one condition alone shows it.
_RATE_OF_A_RACE, _RATE_OF_ANY = 0.1, 0.4
_SAFETY, _DOUBT = 0.5, 0.02


def new_report(session: Session) -> Report:
    """A report which says that the run did not finish, until `finish_report` says otherwise."""
    return Report(
        verdict="error",
        error=UNFINISHED,
        seed=session.options.seed,
        linker=session.linker.info(),
        baseline=session.baseline.info() if session.baseline else None,
        other_builds=[each.linker.info() for each in session.catalogue.builds.values()],
        version=VERSION,
        must_sanitize=session.gpu.mode == "require" and bool(session.gpu.tools),
    )


def finish_report(
    session: Session, report: Report, used_allowances: Collection[str], error: str | None = None
) -> None:
    report.cases.sort(key=lambda result: result.name)
    report.reach = summarise(session.reach) if session.reach else None
    share_leads(report)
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
    report.warnings += [
        f"--other-build {each.path} is the same file as the linker, so it shows nothing new"
        for each in report.other_builds
        if each.sha256 == report.linker.sha256
    ]
    report.warnings += [
        f"the linker takes `{subject}` now; take it out of `refused` in linkdet.toml"
        for subject in _taken(expected, report.cases)
    ]
    report.unused_allowances = _fixed(session.options, report, used_allowances)


def _taken(expected: list[Expectation], cases: list[CaseResult]) -> list[str]:
    """The listed refusals that no longer happen. Each would excuse losing its condition again."""
    losses = (loss for case in cases for loss in case.losses)
    refused = {loss.subject for loss in losses if loss.kind is LossKind.REFUSED}
    applied = {subject for case in cases if case.coverage for subject in case.coverage.applied}
    listed = {subject for entry in expected if entry.cases == ["*"] for subject in entry.refused}
    return sorted(listed & applied - refused)


def _fixed(options: Options, report: Report, used: Collection[str]) -> list[str]:
    """The allowances whose faults had enough links in which to show, and did not."""
    tested = {case.name: case.coverage for case in report.cases if case.coverage}

    @functools.cache
    def tested_among(pattern: str) -> list[Coverage]:
        if pattern in tested or not is_pattern(pattern):
            return [tested[pattern]] if pattern in tested else []
        # Its fault may be in a case that this run left out.
        return [] if options.only else [tested[name] for name in tested if matches(name, pattern)]

    @functools.cache
    def is_ruled_out(cases: tuple[str, ...], triggers: tuple[str, ...], rate: float | None) -> bool:
        found = [*map(tested_among, cases)]
        # Merging keeps the entries that every shard calls fixed.
        is_whole = all(found) or bool(report.shard and not options.only)
        return is_whole and all(_is_enough(each, triggers, rate) for some in found for each in some)

    return [
        name
        for entry in options.config.allow
        if is_ruled_out(tuple(entry.cases), tuple(listed(entry.trigger or [])), entry.rate)
        and (name := entry.name) not in used
    ]


def _is_enough(coverage: Coverage, triggers: Collection[str], rate: float | None) -> bool:
    links, usual_rate = coverage.relinks, _RATE_OF_ANY
    if any(name in RACE_CONDITIONS for name in triggers):
        links, usual_rate = coverage.concurrent, _RATE_OF_A_RACE
    elif triggers and REPEAT not in triggers:
        counts = (
            n for name, n in coverage.conditions.items() if any(matches(name, t) for t in triggers)
        )
        links, usual_rate = max(counts, default=0), 1
    # A recorded rate is on the high side.
    return links >= links_to_rule_out((rate or usual_rate) * _SAFETY, _DOUBT, links + 1)
