"""One case from start to end: compile, link, verify, then relink each of its links."""

import contextlib
import time
from pathlib import Path

from linkdet.cases.case import SPEC_NAME, Case
from linkdet.cases.compile import compile_inputs
from linkdet.cases.first_links import FailedAsExpected, LinkerHung, link_case
from linkdet.cases.spec import listed
from linkdet.cases.workspace import Workspace
from linkdet.relink.relinker import Relinker
from linkdet.relink.stage import Stage
from linkdet.report.model import CaseResult, Coverage, Status
from linkdet.run.session import Session
from linkdet.system.errors import CaseFailed, CaseSkipped, Interrupted, LinkdetError
from linkdet.system.folders import scratch_folder
from linkdet.system.process import Outcome
from linkdet.system.text import one_line, printable
from linkdet.triage.findings import allow, fluke_finding
from linkdet.triage.link_check import KnownFindings, LinkCheck
from linkdet.verify.expect import check_readelf, check_run
from linkdet.verify.gpu import prepare_gpu, verify_gpu

# The start of the reason of a case whose first link used up its time.
HUNG = "the linker hangs: "


def check_case(
    session: Session, case: Case, seconds: float = 0.0, known: KnownFindings | None = None
) -> CaseResult:
    """Whatever goes wrong is in the result. Spare time within `seconds` buys more relinks."""
    started = time.monotonic()
    result = CaseResult(name=one_line(case.name), status="deterministic")
    try:
        result.location = case.location()
        with scratch_folder(session.scratch) as scratch:
            workspace, flukes = _link_against_baseline(session, case, result, scratch)
            if not case.spec.determinism:
                raise CaseSkipped("it links as expected, but its test.toml says not to relink it")
            until = (started if session.options.budget else time.monotonic()) + seconds
            _relink(session, workspace, flukes, until, known)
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


def _link_against_baseline(
    session: Session, case: Case, result: CaseResult, scratch: Path
) -> tuple[Workspace, list[Outcome]]:
    """With a baseline, a case is held against the linker only if the baseline can do it."""
    try:
        return _link_and_verify(session, session.workspace(case, scratch, result=result))
    except (CaseSkipped, CaseFailed) as problem:
        if not session.baseline:
            raise
        try:
            old = session.workspace(case, scratch / "baseline", session.baseline)
            _link_and_verify(session, old)
        except CaseFailed:
            if isinstance(problem, CaseFailed):
                raise CaseSkipped(f"it fails with the baseline too: {problem}") from None
        except (CaseSkipped, FailedAsExpected, LinkdetError):
            pass
        else:
            raise CaseFailed(f"it works with the baseline, but now {problem}") from None
        raise


def _link_and_verify(session: Session, workspace: Workspace) -> tuple[Workspace, list[Outcome]]:
    case = workspace.case
    if case.uses_gpu:
        prepare_gpu(workspace, session.gpu)
    compile_inputs(workspace)
    flukes = link_case(workspace)
    if case.uses_gpu:
        verify_gpu(workspace, session.gpu)
    else:
        check_run(workspace)
    check_readelf(workspace)
    if not any(link.tool is None for link in workspace.links):
        raise LinkdetError("the linker under test was never called")
    return workspace, flukes


def _relink(
    session: Session,
    workspace: Workspace,
    flukes: list[Outcome],
    until: float,
    known: KnownFindings | None,
) -> None:
    spec, result, recorder = workspace.case.spec, workspace.result, workspace.recorder
    switches = [*listed(session.options.config.vary), *listed(spec.vary), *session.options.vary]
    try:
        conditions = session.catalogue.enabled(switches)
    except LinkdetError as error:
        raise LinkdetError(f"{workspace.case.folder / SPEC_NAME}: key `vary`: {error}") from None
    result.coverage = Coverage()
    tools = {name: session.identify(program) for name, program in recorder.tools.items()}
    for done, link in enumerate(workspace.links):
        linker = tools[link.tool] if link.tool else session.linker
        stage = Stage(workspace.stage, recorder.pristine, link, spec.env)
        with contextlib.ExitStack() as cleanup:
            folder = cleanup.enter_context(scratch_folder(workspace.private)) / "relinks"
            relinker = Relinker(session, linker, stage, folder, spec.timeout, result.coverage)
            cleanup.callback(_count_links, result, relinker)
            relinker.start()
            check = LinkCheck(relinker, result, conditions, known)
            now = time.monotonic()
            check.run(now + (until - now) / (len(workspace.links) - done))
    kinds = {finding.kind for finding in result.findings}
    if "output" not in kinds:
        result.findings += workspace.fallback_findings
    if flukes and "crash" not in kinds:
        result.findings.append(fluke_finding(flukes[0]))
    for finding in result.findings:
        allow(session.options.config, result.name, finding)


def _count_links(result: CaseResult, relinker: Relinker) -> None:
    result.links += relinker.launcher.calls
