"""Asking the linker which machines and options it takes, so that few random cases are wasted."""

from pathlib import Path

from linkdet.cases.case import Case
from linkdet.cases.compile import compile_inputs
from linkdet.cases.fit.search import objection
from linkdet.cases.spec import Spec
from linkdet.cases.workspace import Workspace
from linkdet.hunt.table import dialects
from linkdet.linkers.machines import HOST, Format
from linkdet.run.session import Session
from linkdet.system.errors import CaseFailed, CaseSkipped, LinkdetError

_SECONDS = 10


class Abilities:
    """Links two tiny objects, once for each question."""

    def __init__(self, session: Session, folder: Path) -> None:
        self._session, self._folder = session, folder
        self._workspaces: dict[tuple[Format, str], Workspace] = {}
        self._answers: dict[tuple[Format, str, str, str], bool] = {}
        self._first_problem = ""

    def machines(self) -> dict[Format, list[str]]:
        """Return the formats that the linker can do, each with its machines; the host is first."""
        found = {
            format: [
                machine
                for machine in sorted(dialects()[format].machines, key=lambda name: name != HOST)
                if self._prepare(format, machine) and self.accepts(format, machine, "fixed", "")
            ]
            for format in self._session.linker.profile.formats
        }
        if not any(found.values()):
            why = self._first_problem or "its profile names no format"
            raise LinkdetError(f"cannot hunt with this linker: {why}")
        return {format: machines for format, machines in found.items() if machines}

    def accepts(self, format: Format, machine: str, output: str, options: str) -> bool:
        question = format, machine, output, options
        if question not in self._answers:
            workspace, dialect = self._workspaces[format, machine], dialects()[format]
            line = f"{dialect.machines[machine]} {dialect.outputs[output]} {options} @calls.rsp"
            try:
                refusal = objection(workspace, line)
            except CaseFailed:
                # The hunt is to meet this crash again, in a case that it reports.
                refusal = None
            self._answers[question] = refusal is None
            if refusal:
                self._first_problem = self._first_problem or f"a tiny link {refusal.describe()}"
        return self._answers[question]

    def _prepare(self, format: Format, machine: str) -> bool:
        folder = self._folder / f"{format}-{machine}"
        (folder / "empty").mkdir(parents=True)
        kind = "calls" if "calls" in dialects()[format].features else "program"
        table = {"kind": kind, "name": "calls", "objects": 2, "count": 4}
        spec = Spec(format=format, machine=machine, generate=[table], timeout=_SECONDS)
        case = Case("probe", folder / "empty", spec, bundled=True, generated=True)
        try:
            workspace = self._session.workspace(case, folder)
            compile_inputs(workspace)
            workspace.recorder.start()
        except CaseSkipped as skip:
            self._first_problem = self._first_problem or str(skip)
            return False
        self._workspaces[format, machine] = workspace
        return True
