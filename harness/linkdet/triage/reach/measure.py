"""Finding out what one link runs, and how much of the spare time that makes it worth."""

import time
from functools import cache
from pathlib import Path

from linkdet.native.schedules import SUPPORTED
from linkdet.relink.relinker import Relinker
from linkdet.session import Session
from linkdet.triage.reach.diff import read_diff
from linkdet.triage.reach.record import LinkReach, ReachRecord
from linkdet.triage.schedules.survey import Survey, plain_schedule

# Of a link's usual spare time: for one that runs changed code, new code, or neither.
_SHARES_WITH_CHANGES = 2.5, 1.0, 0.5
_SHARE_WITHOUT_NEW_CODE = 0.75
_MOST_SURVEYS = 2


def record_of(session: Session) -> ReachRecord:
    """The first call reads the diff."""
    return _record(session.scratch / "reach", session.options.diff, session.options.require_reach)


@cache
def _record(folder: Path, diff: Path | None, required: bool) -> ReachRecord:
    return ReachRecord(folder, read_diff(diff) if diff else None, required=required)


def measure(session: Session, relinker: Relinker) -> LinkReach | None:
    if not session.options.reach or relinker.stage.link.tool:
        return None
    record = record_of(session)
    if why := session.helpers.why_no_tracing() if SUPPORTED else "only x86-64 is supported":
        record.add_problem(why)
        return None
    for _ in range(_MOST_SURVEYS):
        watched = _watched(record)
        trace = Survey(relinker, {}, plain_schedule(int(time.time()))).watch(watched)
        reach = record.add(trace)
        # Only a link tells which files the linker is made of.
        if trace.failed or watched.keys() == _watched(record).keys():
            break
    if trace.failed:
        record.add_problem(trace.failed)
    return None if trace.failed else reach


def share_of_time(reach: LinkReach | None, *, soak: bool) -> float:
    """A soak has a fixed end. What one link leaves of it goes to the later ones."""
    if not reach:
        return 1.0
    if not reach.has_changes:
        return 1.0 if reach.is_new or soak else _SHARE_WITHOUT_NEW_CODE
    changed, new, old = _SHARES_WITH_CHANGES
    share = changed if reach.changed else new if reach.is_new else old
    return share / changed if soak else share


def _watched(record: ReachRecord) -> dict[str, list[int]]:
    return {
        module.path: [*(module.functions.addresses if counted else ()), *module.changed_at]
        for module in record.modules()
        if (counted := record.is_counted(module)) or module.changed_at
    }
