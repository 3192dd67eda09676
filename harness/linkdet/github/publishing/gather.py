"""Gathering the reports to publish, without those that a later attempt has replaced."""

import contextlib
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from linkdet.github.context import workspace_folder
from linkdet.github.event import Event
from linkdet.github.origin import Origin, load_origin, origin_here, refuse_other_code
from linkdet.github.repository.change import find_change
from linkdet.github.repository.checkout import find_checkouts
from linkdet.report.load import error_report, load_report, report_folders
from linkdet.report.merge import merge
from linkdet.report.model import Report
from linkdet.system.errors import LinkdetError


@dataclass(frozen=True)
class Part:
    report: Report
    origin: Origin


def gather(folders: list[Path]) -> tuple[Report, list[Part]]:
    """Return the merged report and its parts. An unusable folder becomes the report's `error`."""
    event = Event.from_environment()
    parts = [_load(found, event) for given in folders for found in report_folders(given)]
    current = [x for x in parts if not any(_replaces(y.origin, x.origin) for y in parts)]
    return merge([part.report for part in current]), current


def _replaces(later: Origin, earlier: Origin) -> bool:
    same = bool(later.part) and (later.run_id, later.part) == (earlier.run_id, earlier.part)
    return same and later.attempt > earlier.attempt


def _load(folder: Path, event: Event) -> Part:
    origin = None
    try:
        origin = load_origin(folder)
        report = load_report(folder)
    except LinkdetError as error:
        return Part(error_report(str(error)), origin or Origin())
    origin = origin or _origin_of_plain_run(report, event)
    try:
        refuse_other_code(origin.commit, event)
    except LinkdetError as error:
        report = replace(report, verdict="error", error=report.error or str(error))
    return Part(report, origin)


def _origin_of_plain_run(report: Report, event: Event) -> Origin:
    """`linkdet run` was called without the Action, presumably in this job."""
    workspace, change = workspace_folder(), None
    checkouts = find_checkouts(workspace, event, Path(report.linker.path))
    with contextlib.suppress(LinkdetError):
        change = find_change(checkouts[0], event, may_fetch=False) if checkouts else None
    return origin_here(report, workspace, event, checkouts, change)
