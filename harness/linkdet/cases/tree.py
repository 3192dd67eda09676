"""Finding every case in a tree of folders. What may be a case and cannot be read is an error."""

import os
import re
from collections import deque
from pathlib import Path

from linkdet.capture.freeze import ROOT
from linkdet.cases.case import Case, load_cases
from linkdet.cases.spec import Spec
from linkdet.cases.spec_file import SPEC_NAME
from linkdet.report.load import REPORT_NAME, load_report
from linkdet.system.errors import LinkdetError
from linkdet.system.toml_file import read_toml

# Among them are an editor's locks, and the cases that `capture` has not finished.
_NEVER_CASES = re.compile(r"\.git|lost\+found|\.#.*|\.linkdet-.*")


class CaseTree:
    """A case in `top` or directly below it has its folder's name, and a deeper one its path."""

    def __init__(self, top: Path, bundled: Path) -> None:
        if not top.is_dir():
            raise LinkdetError(f"no such folder of cases: {top}")
        self._top, self._above, self._bundled = top, set(top.resolve().parents), bundled
        # Each folder's cases, one for each target, and the warnings about its test.toml.
        self.found: list[tuple[list[Case], list[str]]] = []
        self.warnings: list[str] = []
        # Breadth first, so that a case which links also lead to has its shortest name.
        self._queue = deque([(top, "", False)])
        seen: set[Path] = set()
        while self._queue:
            folder, name, is_in_case = self._queue.popleft()
            if (real := folder.resolve()) not in seen:
                seen.add(real)
                self._visit(folder, real, name, is_in_case)
        if not self.found:
            raise LinkdetError(
                f"no cases in {top}: neither it nor a folder in it has a {SPEC_NAME}"
            )

    def _visit(self, folder: Path, real: Path, name: str, is_in_case: bool) -> None:
        try:
            entries = {each.name: each for each in sorted(os.scandir(folder), key=os.fspath)}
            # A folder can be listed, and still not be entered.
            os.stat(f"{folder}/.")
        except OSError as error:
            raise LinkdetError(f"cannot look for cases in {folder}: {error.strerror}") from None
        passed_over = self._written_by_linkdet(folder) if REPORT_NAME in entries else set()
        if is_case := SPEC_NAME in entries:
            name = name if "/" in name else real.name
            cases, warnings = load_cases(folder, real.parent == self._bundled, name)
            self.found.append((cases, warnings))
            if cases[0].spec.captured_from or Path(cases[0].spec.cwd).parts[:1] == (ROOT,):
                passed_over.add(ROOT)
        elif name and "pyvenv.cfg" in entries:
            return
        if real in self._above:
            return  # a link has led back out of the tree
        is_in_case |= is_case
        for entry in entries.values():
            path = folder / entry.name
            if entry.name in passed_over or _NEVER_CASES.fullmatch(entry.name):
                continue
            if entry.name.lower().endswith(".toml") and entry.name != SPEC_NAME:
                self._check_name(path, is_beside_spec=is_case)
            if entry.is_symlink() and is_in_case:
                continue  # an input that cases share
            if entry.is_symlink() and not os.path.exists(path):
                self._broken_link(path)
            elif entry.is_dir():
                self._queue.append((path, f"{name}/{entry.name}".lstrip("/"), is_in_case))

    def _written_by_linkdet(self, folder: Path) -> set[str]:
        """An out folder has bundles, and a hunt's cases. At the top, `cases` may be the user's."""
        try:
            load_report(folder.resolve())
        except LinkdetError:
            return set()
        return {"findings"} if folder == self._top else {"findings", "cases"}

    def _check_name(self, path: Path, is_beside_spec: bool) -> None:
        if path.name.lower() != SPEC_NAME and not _reads_as_case(path):
            return
        problem = f"{path} would not run: a case is a folder of its own with a {SPEC_NAME}"
        if not is_beside_spec:
            raise LinkdetError(f"{problem}. Rename it; the key `skip` switches a case off")
        self.warnings.append(problem)

    def _broken_link(self, path: Path) -> None:
        problem = f"the symbolic link {path} leads nowhere, so a case may be missing"
        if path.parent == self._top or any(path.parent.glob(f"*/{SPEC_NAME}")):
            raise LinkdetError(f"{problem}; mend or remove it")
        self.warnings.append(problem)


def _reads_as_case(path: Path) -> bool:
    try:
        spec, unknown_keys = read_toml(path, Spec)
    except (LinkdetError, OSError):
        return False
    return bool(spec.link) and not unknown_keys
