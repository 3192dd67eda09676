"""Running the cases again and again, until what is known covers all that they show."""

from collections.abc import Callable
from dataclasses import replace

from msgspec import structs

from linkdet.cases.case import Case
from linkdet.init.known import Known
from linkdet.report.conclusion import verdict_of
from linkdet.report.losses import LossKind
from linkdet.report.model import CaseResult, Report
from linkdet.run.reporting import new_report
from linkdet.run.session import Session
from linkdet.run.whole_run import run_cases
from linkdet.system.version import SUITE

# A case that may race is done after this many rounds in a row that bring nothing new.
QUIET_ROUNDS = 3
MOST_ROUNDS = 10


def find_known(
    session: Session,
    cases: list[Case],
    report: Report,
    on_round: Callable[[int, list[Case]], None],
    on_result: Callable[[CaseResult], None],
    on_wait: Callable[[list[Case]], None],
) -> Known:
    """Run the rounds. `report` gets the first one, and each later finding that was new."""
    options, known = session.options, Known(session.options.config)
    # Only skips that are there today are expected, so none of them is a failure here.
    config = structs.replace(options.config, expect=[], suite=SUITE)
    rounds_left = dict.fromkeys((case.name for case in cases), 1)
    first: dict[str, CaseResult] = {}

    def add(result: CaseResult) -> None:
        # A later round that was cut short does not take back the first one's status.
        if result.name in first and any(loss.kind is LossKind.UNFINISHED for loss in result.losses):
            result = structs.replace(result, status=first[result.name].status, losses=[])
        new = known.add(result)
        is_first = first.setdefault(result.name, result) is result
        may_race = bool(result.coverage and result.coverage.concurrent)
        left = rounds_left.get(result.name, 1) - 1
        rounds_left[result.name] = QUIET_ROUNDS if new or (is_first and may_race) else left
        only_new = structs.replace(result, findings=new)
        if not is_first:
            _add_later_round(first[result.name], only_new)
        on_result(only_new)

    for number in range(MOST_ROUNDS):
        if not (due := [case for case in cases if rounds_left[case.name] > 0]):
            break
        if number and options.deadline and options.deadline.has_come:
            report.warnings.append(
                f"the deadline left no time for round {number + 1}, so rare races may be missing"
            )
            break
        on_round(number + 1, due)
        so_far = structs.replace(config, allow=[*config.allow, *known.allowances(with_rates=False)])
        seed = options.seed + number
        round_options = replace(options, seed=seed, config=so_far)
        # Later rounds would write the same bundles again.
        out = None if number else session.out
        round_session = replace(session, options=round_options, seed=seed, out=out)
        round_report = new_report(round_session) if number else report
        run_cases(round_session, due, round_report, add, on_wait)
        if number:
            report.error = round_report.error
            report.seconds += round_report.seconds
        if report.error:
            break
    else:
        restless = [name for name, left in rounds_left.items() if left == QUIET_ROUNDS]
        report.warnings += [f"{name} still shows new findings; widen its key" for name in restless]
    report.verdict = verdict_of(report.cases, report.error)
    return known


def _add_later_round(first: CaseResult, later: CaseResult) -> None:
    first.links += later.links
    first.findings += later.findings
    if later.is_broken:
        first.status, first.reason = later.status, later.reason
    elif any(finding.level == "failure" for finding in later.findings):
        first.status = "divergent"
