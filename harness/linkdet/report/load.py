"""Reading a report that a linker under test, or a fork's workflow, could have tampered with."""

import stat
from pathlib import Path

import msgspec

from linkdet.report.model import SCHEMA, LinkerInfo, Report
from linkdet.system.errors import LinkdetError

REPORT_NAME = "report.json"
SIZE_LIMIT = 64 << 20
_COUNT_LIMIT = 10**9


def report_folders(folder: Path) -> list[Path]:
    """`folder` itself or, as downloaded artifacts are laid out, the report folders inside it."""
    if folder.is_symlink() or (folder / REPORT_NAME).exists():
        return [folder]
    return sorted(path.parent for path in folder.glob(f"*/{REPORT_NAME}")) or [folder]


def load_report(folder: Path) -> Report:
    path = folder / REPORT_NAME
    try:
        status = path.lstat()
        if folder.is_symlink() or not stat.S_ISREG(status.st_mode):
            raise LinkdetError(f"{path} must be a regular file, reached through no symlink")
        if status.st_size > SIZE_LIMIT:
            raise LinkdetError(f"{path} is larger than {SIZE_LIMIT >> 20} MiB; use more shards")
        report = msgspec.json.decode(path.read_bytes(), type=Report)
    except OSError as error:
        raise LinkdetError(f"{path}: {error.strerror}; did `linkdet run` finish?") from error
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise LinkdetError(f"{path} is not a linkdet report: {error}") from error

    if report.schema != SCHEMA:
        raise LinkdetError(f"{path} has schema {report.schema}; this linkdet reads {SCHEMA}")
    counts = [case.links for case in report.cases]
    for coverage in filter(None, (case.coverage for case in report.cases)):
        counts += [coverage.concurrent, *coverage.race_links.values()]
    shard = report.shard
    if any(not 0 <= count < _COUNT_LIMIT for count in counts) or (
        shard and not 1 <= shard.index <= shard.count < _COUNT_LIMIT
    ):
        raise LinkdetError(f"{path} is not a linkdet report: a count is out of range")
    return report


def error_report(error: str) -> Report:
    """Stands in for a report that is missing or unusable, so that its absence is published."""
    return Report(verdict="error", linker=LinkerInfo(kind="", version="", sha256=""), error=error)
