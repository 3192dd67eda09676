"""`--out`: the reports and the bundles. Nothing that linkdet did not write is ever deleted."""

import contextlib
import itertools
import multiprocessing
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

from linkdet.bundle.record import RECORD_NAME, read_record
from linkdet.config import Config
from linkdet.report import files
from linkdet.report.files import FINDINGS, HTML_NAME, JUNIT_NAME
from linkdet.report.model import Report
from linkdet.system import owned, snapshot
from linkdet.system.errors import LinkdetError

# A copy of a folder gives its files new times, in any order.
_COPYING_NANOSECONDS = 2 * 10**9


class OutFolder:
    def __init__(self, path: Path) -> None:
        self.path, self.bundle_limit = path, Config().bundle_limit_mib << 20
        # Whether report.json holds cases, which a late error must not replace.
        self.has_results = False
        # Shared with the workers, which write the bundles.
        self._used = multiprocessing.get_context("fork").Value("q", 0)
        self._has_old_bundles = multiprocessing.get_context("fork").Value("b", False)

    def room(self) -> int:
        return int(self.bundle_limit - self._used.value)

    def add_bundle(self, draft: Path, case_name: str, size: int) -> str | None:
        """Move a bundle in and return its path within OUT; None if it is past the limit."""
        self._remove_old_bundles()
        with self._used.get_lock():
            if size > self.room():
                return None
            self._used.value += size
        stem = re.sub(r"[^\w.+-]+", "_", case_name).strip("_")[:100].lstrip("-.") or "case"
        names = (f"{stem}-{number}" for number in itertools.count(1))
        with owned.drafting(self._findings()) as moved:
            for entry in draft.iterdir():
                shutil.move(entry, moved)
            bundle = owned.add_folder(moved, self._findings(), names, removable=True)
        return f"{FINDINGS}/{bundle.name}"

    def remove_bundle(self, name: str) -> None:
        bundle = self.path / name
        if manifest := owned.stored_manifest(bundle) or _manifest_from_record(bundle):
            owned.remove_folder(bundle, manifest)

    def write_json(self, report: Report) -> None:
        if any(case.coverage for case in report.cases):
            self._remove_old_bundles()
        files.write_json(report, self.path)
        self.has_results = bool(report.cases)

    def write(self, report: Report) -> None:
        from linkdet.report.html import render_html
        from linkdet.report.junit import render_junit

        self.write_json(report)
        files.write_markup(render_html(report), self.path / HTML_NAME)
        files.write_markup(render_junit(report), self.path / JUNIT_NAME)

    def clear(self, keep_bundles: bool = False) -> None:
        """Remove an earlier run's files, and refuse to overwrite anyone else's.

        With `keep_bundles`, those stay until something has been tested, so a typo costs none.
        """
        self._findings()
        files.refuse_foreign(self.path, *files.PROOFS)
        for name, is_ours in files.PROOFS.items():
            owned.remove_file(self.path / name, is_ours)
        self._has_old_bundles.value = True
        if not keep_bundles:
            self._remove_old_bundles()

    def refuse_cases_inside(self, folders: Iterable[Path]) -> None:
        for folder in folders:
            if folder.resolve().is_relative_to(self.path / FINDINGS):
                raise LinkdetError(f"this run would replace {folder}; choose another --out")

    def _findings(self) -> Path:
        findings = self.path / FINDINGS
        if findings.is_symlink() or findings.is_file():
            raise LinkdetError(f"{findings} is in the way; move it, or choose another --out")
        return findings

    def _remove_old_bundles(self) -> None:
        with self._has_old_bundles.get_lock():
            if not self._has_old_bundles.value:
                return
            for bundle in self._findings().glob("*"):
                self.remove_bundle(f"{FINDINGS}/{bundle.name}")
            if owned.is_vacant(self._findings()):
                owned.remove_if_empty(self._findings())
            self._has_old_bundles.value = False


def _manifest_from_record(bundle: Path) -> owned.Manifest:
    """Earlier releases only listed a bundle's files, in the one that they wrote last."""
    with contextlib.suppress(LinkdetError, OSError):
        record = read_record(bundle)
        if re.search(r"-\d+$", bundle.name) and not os.path.lexists(bundle / owned.MANIFEST_NAME):
            listing = snapshot.scan(str(bundle))
            finished = listing[RECORD_NAME][2] + _COPYING_NANOSECONDS
            return {
                name: owned.fingerprint(bundle / name)
                for name in listing.keys() & record.files
                if listing[name][2] <= finished
            }
    return {}


@contextlib.contextmanager
def open_out(path: Path, keep_bundles: bool = False) -> Iterator[OutFolder]:
    with owned.holding(path):
        out = OutFolder(path.resolve())
        out.clear(keep_bundles)
        yield out
