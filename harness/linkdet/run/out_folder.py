"""`--out`: the reports and the bundles. Nothing that linkdet did not write is ever deleted."""

import contextlib
import fcntl
import itertools
import multiprocessing
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec

from linkdet.bundle.record import read_record
from linkdet.config import Config
from linkdet.report.load import REPORT_NAME, load_report
from linkdet.report.model import Report
from linkdet.system.errors import LinkdetError

FINDINGS = "findings"
HTML_NAME, JUNIT_NAME = "report.html", "junit.xml"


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
        (self.path / FINDINGS).mkdir(exist_ok=True)
        for number in itertools.count(1):
            name = f"{FINDINGS}/{stem}-{number}"
            with contextlib.suppress(FileExistsError):
                (self.path / name).mkdir()
                break
        try:
            for entry in draft.iterdir():
                shutil.move(entry, self.path / name)
        except BaseException:
            shutil.rmtree(self.path / name, ignore_errors=True)
            raise
        return name

    def remove_bundle(self, name: str) -> None:
        _remove_listed(self.path / name, read_record(self.path / name).files)

    def write_json(self, report: Report) -> None:
        if any(case.coverage for case in report.cases):
            self._remove_old_bundles()
        # File names that are not UTF-8 reach the report's text as lone surrogates.
        plain = _without_surrogates(msgspec.to_builtins(report))
        self._replace(REPORT_NAME, msgspec.json.format(msgspec.json.encode(plain), indent=1))
        self.has_results = bool(report.cases)

    def write(self, report: Report) -> None:
        from linkdet.report.html import render_html
        from linkdet.report.junit import render_junit

        self.write_json(report)
        self._replace(JUNIT_NAME, render_junit(report))
        self._replace(HTML_NAME, render_html(report))

    def _replace(self, name: str, content: str | bytes) -> None:
        draft = self.path / f".{name}.linkdet-draft"
        data = content.encode(errors="replace") if isinstance(content, str) else content
        try:
            draft.unlink(missing_ok=True)
            with draft.open("xb") as file:
                file.write(data)
            draft.replace(self.path / name)
        finally:
            draft.unlink(missing_ok=True)

    def clear(self, keep_bundles: bool = False) -> None:
        """Remove an earlier run's files, and refuse to overwrite anyone else's.

        With `keep_bundles`, those stay until something has been tested, so a typo costs none.
        """
        names = (REPORT_NAME, HTML_NAME, JUNIT_NAME)
        if present := [name for name in names if os.path.lexists(self.path / name)]:
            try:
                load_report(self.path)
            except LinkdetError:
                raise LinkdetError(
                    f"{self.path} holds a {present[0]} that is not linkdet's; choose another --out"
                ) from None
            for name in set(present) - {REPORT_NAME}:
                (self.path / name).unlink()
        findings = self.path / FINDINGS
        if findings.is_symlink() or findings.is_file():
            raise LinkdetError(f"{findings} is in the way; move it, or choose another --out")
        self._has_old_bundles.value = True
        if not keep_bundles:
            self._remove_old_bundles()

    def refuse_cases_inside(self, folders: Iterable[Path]) -> None:
        for folder in folders:
            if folder.resolve().is_relative_to(self.path / FINDINGS):
                raise LinkdetError(f"this run would replace {folder}; choose another --out")

    def _remove_old_bundles(self) -> None:
        with self._has_old_bundles.get_lock():
            if not self._has_old_bundles.value:
                return
            for bundle in (self.path / FINDINGS).glob("*"):
                with contextlib.suppress(LinkdetError):
                    self.remove_bundle(f"{FINDINGS}/{bundle.name}")
            with contextlib.suppress(OSError):
                (self.path / FINDINGS).rmdir()
            self._has_old_bundles.value = False


def _remove_listed(bundle: Path, names: list[str]) -> None:
    home = bundle.parent.resolve() / bundle.name
    # Backwards, so that each folder comes after its content.
    for path in [*(home / name for name in sorted(names, reverse=True)), home]:
        if path == home or (path.parent.resolve() / path.name).is_relative_to(home):
            with contextlib.suppress(OSError):
                path.rmdir() if path.is_dir() and not path.is_symlink() else path.unlink()


def _without_surrogates(value: object) -> object:
    if isinstance(value, str):
        return value.encode(errors="replace").decode()
    if isinstance(value, dict):
        return {_without_surrogates(key): _without_surrogates(item) for key, item in value.items()}
    return list(map(_without_surrogates, value)) if isinstance(value, list | tuple) else value


@contextlib.contextmanager
def open_out(path: Path, keep_bundles: bool = False) -> Iterator[OutFolder]:
    try:
        path.mkdir(parents=True, exist_ok=True)
        lock = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
    except FileExistsError:
        raise LinkdetError(f"--out {path} is a file; give a folder") from None
    except OSError as error:
        raise LinkdetError(f"cannot create --out {path}: {error.strerror}") from None
    try:
        if not os.access(path, os.W_OK):
            raise LinkdetError(f"--out {path} is read-only; choose another folder")
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise LinkdetError(f"another run is writing to {path}; choose another --out") from None
        out = OutFolder(path.resolve())
        out.clear(keep_bundles)
        yield out
    finally:
        os.close(lock)
