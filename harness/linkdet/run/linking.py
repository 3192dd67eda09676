"""A case's own links: fitted to the linker, verified, and tried with the baseline."""

from pathlib import Path

from linkdet.cases.case import Case
from linkdet.cases.compile import compile_inputs
from linkdet.cases.first_links import FailedAsExpected, LinkerHung, link_case
from linkdet.cases.fit.parts import respelled
from linkdet.cases.fit.search import fitted
from linkdet.cases.workspace import Workspace
from linkdet.linkers.identify import Linker
from linkdet.report.losses import Loss, LossKind
from linkdet.report.model import CaseResult
from linkdet.run.session import Session
from linkdet.system import errors
from linkdet.system.errors import CaseFailed, CaseSkipped, LinkdetError, LinkRejected
from linkdet.system.text import one_line, printable
from linkdet.verdict.log import BaselineTrial, CaseLog
from linkdet.verdict.observation import ending_of
from linkdet.verify.expect import check_readelf, check_run
from linkdet.verify.gpu import prepare_gpu, verify_gpu

# Each before the class that it is a kind of.
_KINDS: dict[type[BaseException], LossKind] = {
    errors.Unsupported: LossKind.UNSUPPORTED,
    LinkRejected: LossKind.REJECTED,
    errors.GpuToolMissing: LossKind.MISSING_GPU_TOOL,
    errors.ToolMissing: LossKind.MISSING_TOOL,
    errors.NotKept: LossKind.NOT_KEPT,
    CaseSkipped: LossKind.DECLARED,
    FailedAsExpected: LossKind.FAILS_BY_DESIGN,
    LinkerHung: LossKind.HUNG,
    CaseFailed: LossKind.FAILED,
    LinkdetError: LossKind.ERROR,
    OSError: LossKind.ERROR,
}
ENDS_A_CASE = tuple(_KINDS)


def loss_of(error: BaseException) -> Loss:
    kind = next(kind for each, kind in _KINDS.items() if isinstance(error, each))
    symptom = error.symptom if isinstance(error, CaseFailed) else ""
    return Loss(kind, one_line(symptom), printable(str(error), 4000))


class Linking:
    def __init__(self, session: Session, case: Case, log: CaseLog, scratch: Path) -> None:
        self._session, self._case, self._log, self._scratch = session, case, log, scratch
        self._workspaces = 0

    def link(self, result: CaseResult) -> Workspace:
        """The workspace's own `case` says what was left out."""
        session, log = self._session, self._log
        try:
            workspace = self._fitted(session.linker, result)
        except (errors.Unsupported, LinkRejected, CaseFailed):
            log.baseline = self._try_baseline(None)
            raise
        if left_out := workspace.case.left_out:
            why = "the linker does not take it"
            log.losses += (Loss(LossKind.LEFT_OUT, part, why) for part in left_out)
            log.baseline = self._try_baseline(workspace.case)
        return workspace

    def _try_baseline(self, ours: Case | None) -> BaselineTrial | None:
        """`ours` is the case as the linker under test takes it."""
        if not self._session.baseline:
            return None
        try:
            old = self._fitted(self._session.baseline).case
        except ENDS_A_CASE as error:
            return BaselineTrial(loss_of(error))
        lost = [part for part in (ours.left_out if ours else ()) if part not in old.left_out]
        try:
            # They may only be at odds with a part that the baseline lacks.
            if lost:
                self._link_and_verify(self._workspace(old, self._session.linker))
        except (CaseSkipped, CaseFailed):
            return BaselineTrial(takes=lost)
        return BaselineTrial()

    def _fitted(self, linker: Linker, result: CaseResult | None = None) -> Workspace:
        case = self._case
        workspace = self._workspace(respelled(case, linker.profile), linker, result)
        try:
            return self._link_and_verify(workspace)
        except LinkRejected:
            if not case.bundled or case.uses_gpu:
                raise
            smaller = fitted(workspace)
        finally:
            self._log_tries(workspace, result)
        workspace = self._workspace(smaller, linker, result)
        try:
            return self._link_and_verify(workspace)
        finally:
            self._log_tries(workspace, result)

    def _log_tries(self, workspace: Workspace, result: CaseResult | None) -> None:
        tries = workspace.tries if result else []
        self._log.tries += ((line, ending_of(outcome)) for line, outcome in tries)

    def _workspace(self, case: Case, linker: Linker, result: CaseResult | None = None) -> Workspace:
        self._workspaces += 1
        return self._session.workspace(case, self._scratch / str(self._workspaces), linker, result)

    def _link_and_verify(self, workspace: Workspace) -> Workspace:
        case, gpu = workspace.case, self._session.gpu
        if case.uses_gpu:
            prepare_gpu(workspace, gpu)
        compile_inputs(workspace)
        link_case(workspace)
        if case.uses_gpu:
            verify_gpu(workspace, gpu)
        else:
            check_run(workspace)
        check_readelf(workspace)
        if not any(link.tool == case.spec.tool for link in workspace.links):
            raise LinkdetError("the linker under test was never called")
        return workspace
