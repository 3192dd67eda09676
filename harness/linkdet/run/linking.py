"""A case's own links: fitted to the linker, verified, and held against the baseline's."""

from pathlib import Path

from linkdet.cases.case import Case
from linkdet.cases.compile import compile_inputs
from linkdet.cases.first_links import FailedAsExpected, link_case
from linkdet.cases.fit.parts import respelled
from linkdet.cases.fit.search import fitted
from linkdet.cases.workspace import Workspace
from linkdet.linkers.identify import Linker
from linkdet.report.model import CaseResult
from linkdet.run.session import Session
from linkdet.system.errors import CaseFailed, CaseSkipped, LinkdetError, LinkRejected
from linkdet.verify.expect import check_readelf, check_run
from linkdet.verify.gpu import prepare_gpu, verify_gpu


def link_against_baseline(
    session: Session, case: Case, result: CaseResult, scratch: Path
) -> Workspace:
    """With a baseline, a case is held against the linker only if the baseline can do it."""
    try:
        workspace = link_fitted(session, case, scratch, session.linker, result)
    except (CaseSkipped, CaseFailed) as problem:
        if not session.baseline:
            raise
        try:
            link_fitted(session, case, scratch / "baseline", session.baseline)
        except CaseFailed as old_problem:
            if isinstance(problem, CaseFailed) and _gist(problem) == _gist(old_problem):
                raise CaseSkipped(f"it fails with the baseline too: {problem}") from None
        except (CaseSkipped, FailedAsExpected, LinkdetError):
            pass
        else:
            raise CaseFailed(f"it works with the baseline, but now {problem}") from None
        raise
    if session.baseline and workspace.case.left_out:
        _require_what_baseline_takes(session, case, workspace.case, scratch)
    return workspace


def link_fitted(
    session: Session, case: Case, scratch: Path, linker: Linker, result: CaseResult | None = None
) -> Workspace:
    """The workspace's own `case` says what was left out."""
    try:
        return _link_what_is_taken(session, case, scratch, linker, result)
    except CaseFailed as failure:
        if case.bundled and linker.profile.for_format(case.spec.format or "elf").is_experimental:
            raise CaseSkipped(f"its {case.spec.format} is experimental, and {failure}") from None
        raise


def _link_what_is_taken(
    session: Session, case: Case, scratch: Path, linker: Linker, result: CaseResult | None
) -> Workspace:
    workspace = session.workspace(respelled(case, linker.profile), scratch, linker, result)
    try:
        return _link_and_verify(session, workspace)
    except LinkRejected:
        if not case.bundled or case.uses_gpu:
            raise
        smaller = fitted(workspace)
    return _link_and_verify(session, session.workspace(smaller, scratch / "fit", linker, result))


def _require_what_baseline_takes(session: Session, case: Case, new: Case, scratch: Path) -> None:
    assert session.baseline
    try:
        old = link_fitted(session, case, scratch / "baseline", session.baseline).case
    except (CaseSkipped, CaseFailed, FailedAsExpected, LinkdetError):
        return
    if lost := [part for part in new.left_out if part not in old.left_out]:
        # They may only be at odds with a part that the baseline lacks.
        try:
            _link_and_verify(session, session.workspace(old, scratch / "as-baseline"))
        except (CaseSkipped, CaseFailed) as problem:
            raise CaseFailed(f"the baseline takes {', '.join(lost)}, but now {problem}") from None


def _gist(failure: CaseFailed) -> str:
    """How it failed, without the linker's own words."""
    return str(failure).partition("\n")[0].partition(" after ")[0].rstrip(":")


def _link_and_verify(session: Session, workspace: Workspace) -> Workspace:
    case = workspace.case
    if case.uses_gpu:
        prepare_gpu(workspace, session.gpu)
    compile_inputs(workspace)
    link_case(workspace)
    if case.uses_gpu:
        verify_gpu(workspace, session.gpu)
    else:
        check_run(workspace)
    check_readelf(workspace)
    if not any(link.tool == case.spec.tool for link in workspace.links):
        raise LinkdetError("the linker under test was never called")
    return workspace
