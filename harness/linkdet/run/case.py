"""One case from start to end: compile, link, verify, then relink each of its links."""

import time

from linkdet.bundle.write import save_bundle
from linkdet.cases.case import Case
from linkdet.cases.first_links import FailedAsExpected, LinkerHung
from linkdet.cases.spec import listed
from linkdet.cases.spec_file import SPEC_NAME
from linkdet.cases.workspace import Workspace
from linkdet.findings.coverage import add_coverage, require_applied
from linkdet.findings.describe import allow, mask_notices
from linkdet.reach.measure import measure, share_of_time
from linkdet.relink.relinker import Relinker
from linkdet.relink.stage import Stage
from linkdet.report.faults import same_fault
from linkdet.report.model import CaseResult, Coverage, Status
from linkdet.run.link_check import KnownFindings, LinkCheck
from linkdet.run.linking import link_against_baseline
from linkdet.run.many_links import Hurry
from linkdet.run.session import Session
from linkdet.source.finding_writer import add_writer
from linkdet.system.errors import CaseFailed, CaseSkipped, Interrupted, LinkdetError
from linkdet.system.folders import scratch_folder
from linkdet.system.text import one_line, printable

# The start of the reason of a case whose first link used up its time.
HUNG = "the linker hangs: "
_NOT_MEASURED = "the run was short of time, so reach leaves out some links"
_SEEN_BEFORE = "a fault that several cases had shown was not narrowed down and bundled again"


def check_case(
    session: Session,
    case: Case,
    seconds: float = 0.0,
    known: KnownFindings | None = None,
    hurry: Hurry | None = None,
    may_shorten: bool = True,
) -> CaseResult:
    """Whatever goes wrong is in the result. Spare time within `seconds` buys more relinks.

    With `may_shorten`, the slow links of a bundled case get a short first round.
    """
    started = time.monotonic()
    result = CaseResult(name=one_line(case.name), status="deterministic")
    try:
        result.location = case.location()
        with scratch_folder(session.scratch) as scratch:
            workspace = link_against_baseline(session, case, result, scratch)
            if not case.spec.determinism:
                raise CaseSkipped("it links as expected, but its test.toml says not to relink it")
            until = (started if session.options.budget else time.monotonic()) + seconds
            _relink(session, workspace, until, known, hurry, may_shorten)
    except FailedAsExpected as expected:
        result.notes.append(str(expected))
    except CaseSkipped as skip:
        _end(result, "skipped", str(skip))
    except CaseFailed as failure:
        _end(result, "failed", HUNG * isinstance(failure, LinkerHung) + str(failure))
    except (LinkdetError, OSError, Interrupted) as error:
        _end(result, "error", str(error))
    _settle_status(result)
    result.seconds = round(time.monotonic() - started, 3)
    return result


def _end(result: CaseResult, status: Status, reason: str) -> None:
    result.status, result.reason = status, printable(reason, 4000)


def _settle_status(result: CaseResult) -> None:
    failures = [finding for finding in result.findings if finding.level == "failure"]
    differences = [f for f in result.findings if f.kind != "messages" and f.level != "warning"]
    if result.status in ("deterministic", "skipped"):
        if any(finding.kind == "sanitizer" for finding in failures):
            _end(result, "failed", "compute-sanitizer reports errors")
        elif failures or any(finding.kind != "sanitizer" for finding in differences):
            result.status, result.reason = "divergent", None


def _relink(
    session: Session,
    workspace: Workspace,
    until: float,
    known: KnownFindings | None,
    hurry: Hurry | None,
    may_shorten: bool,
) -> None:
    case, result, recorder = workspace.case, workspace.result, workspace.recorder
    spec = case.spec
    switches = [*listed(session.options.config.vary), *listed(spec.vary), *session.options.vary]
    try:
        conditions = session.catalogue.enabled(switches)
    except LinkdetError as error:
        raise LinkdetError(f"{case.folder / SPEC_NAME}: key `vary`: {error}") from None
    for finding in (*result.findings, *workspace.fallback_findings):
        allow(session.options.config, result.name, finding)
    result.coverage = Coverage(left_out=list(case.left_out))
    tools = {name: session.identify(program) for name, program in recorder.tools.items()}
    for done, link in enumerate(workspace.links):
        linker = tools[link.tool] if link.tool else session.linker
        stage = Stage(workspace.stage, recorder.pristine, link, spec.env)
        with scratch_folder(workspace.private) as folder:
            relinker = Relinker(session.harness, linker, stage, folder / "relinks", spec.timeout)
            now = time.monotonic()
            end = now + (until - now) / (len(workspace.links) - done)
            try:
                relinker.start()
                check_link(
                    session, relinker, case, result, conditions, end, known, hurry, may_shorten
                )
            finally:
                result.links += relinker.launcher.calls
    if not any(finding.kind == "output" for finding in result.findings):
        result.findings += workspace.fallback_findings


def check_link(
    session: Session,
    relinker: Relinker,
    case: Case,
    result: CaseResult,
    conditions: list[str],
    until: float,
    known: KnownFindings | None,
    hurry: Hurry | None = None,
    may_shorten: bool = True,
) -> None:
    """`relinker` has been started. Its findings and coverage go into `result`."""
    assert result.coverage
    # A diff asks what was reached. Without one, a run that is late has no time to give for it.
    is_late = hurry and not hurry.seconds_if_new and not session.options.diff
    reach = None if is_late else measure(session, relinker, conditions)
    if is_late and session.options.reach:
        result.coverage.caps.append(_NOT_MEASURED)
    now, soak = time.monotonic(), bool(session.options.budget)
    until = now + (until - now) * share_of_time(reach, soak=soak)
    check = LinkCheck(session, relinker, result.name, conditions, known)
    if reach:
        check.history.explorer.survey().functions = reach.trace
        check.history.explorer.favoured = reach.changed
    try:
        if hurry:
            check.run_briefly(now + hurry.seconds_for(reach))
        else:
            is_routine = case.bundled and not case.generated and not (reach and reach.changed)
            check.run(until, case.spec.relinks, may_shorten and is_routine)
    finally:
        # Whatever stopped it, what the links have shown so far is reported.
        found = check.findings()
        result.findings += [each.finding for each in found]
        result.findings += mask_notices(check.history)
        add_coverage(result.coverage, check.history, conditions)
    for explained in found:
        if not any(same_fault(explained.finding.key, key) for key in known or ()):
            add_writer(session, relinker, explained)
            save_bundle(session, check.history, case, explained)
        elif hurry:
            result.coverage.caps.append(_SEEN_BEFORE)
    require_applied(relinker, conditions)
