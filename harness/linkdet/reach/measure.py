"""Finding out what one link runs, and how much of the spare time that makes it worth."""

import time
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from linkdet.conditions.base import Mix
from linkdet.conditions.stale_output import StaleOutput
from linkdet.conditions.threads import Threads
from linkdet.conditions.variations import Backing, BuildId
from linkdet.native.schedules import SUPPORTED, Trace
from linkdet.races.survey import Survey, plain_schedule
from linkdet.reach.diff import read_diff
from linkdet.reach.record import LinkReach, ReachRecord
from linkdet.relink.relinker import Relinker
from linkdet.run.session import Session

# Of a link's usual spare time: for one that runs changed code, new code, or neither.
_SHARES_WITH_CHANGES = 2.5, 1.0, 0.5
_SHARE_WITHOUT_NEW_CODE = 0.75
_MOST_SURVEYS = 2
_CONDITIONS_THAT_CHOOSE_CODE = Threads.name, StaleOutput.name, Backing.name, BuildId.name
# In each worker. What these conditions make a linker run hardly depends on the link.
_LINKS_UNDER_CONDITIONS = 3


def record_of(session: Session) -> ReachRecord:
    """The first call reads the diff."""
    return _record(session.scratch / "reach", session.options.diff, session.options.require_reach)


@cache
def _record(folder: Path, diff: Path | None, required: bool) -> ReachRecord:
    return ReachRecord(folder, read_diff(diff) if diff else None, required=required)


def measure(session: Session, relinker: Relinker, conditions: Sequence[str]) -> LinkReach | None:
    if not session.options.reach or relinker.stage.link.tool:
        return None
    record = record_of(session)
    if why := session.helpers.why_no_tracing() if SUPPORTED else "only x86-64 is supported":
        record.add_problem(why)
        return None
    # The scheduler needs all that a link runs. Reach only needs what no other link has run.
    may_race = bool(relinker.threaded or relinker.profile.threads)
    for _ in range(_MOST_SURVEYS):
        watched = _watched(record, may_race)
        trace = _survey(relinker, {}, watched)
        reach = record.add(trace)
        # Only a link tells which files the linker is made of.
        if trace.failed or watched.keys() == _watched(record, may_race).keys():
            break
    if trace.failed:
        record.add_problem(trace.failed)
        return None
    if reach.has_changes and record.links_under_conditions < _LINKS_UNDER_CONDITIONS:
        record.links_under_conditions += 1
        _look_under_conditions(record, relinker, conditions)
    return reach if may_race else reach._replace(trace=None)


def _look_under_conditions(
    record: ReachRecord, relinker: Relinker, conditions: Sequence[str]
) -> None:
    """Some changed code runs only with a flag that a condition adds, or over an old output."""
    for name in (name for name in _CONDITIONS_THAT_CHOOSE_CODE if name in conditions):
        values = relinker.harness.catalogue.conditions[name].values(relinker.profile)
        for value in ["1"] if name == Threads.name and values else values:
            missing = {
                each.path: at for each in record.modules() if (at := each.unreached_changes())
            }
            if not missing:
                return
            record.add(_survey(relinker, {name: value}, missing))


def _survey(relinker: Relinker, mix: Mix, watched: dict[str, list[int]]) -> Trace:
    return Survey(relinker, mix, plain_schedule(int(time.time()))).watch(watched)


def share_of_time(reach: LinkReach | None, *, soak: bool) -> float:
    """A soak has a fixed end. What one link leaves of it goes to the later ones."""
    if not reach:
        return 1.0
    if not reach.has_changes:
        return 1.0 if reach.is_new or soak else _SHARE_WITHOUT_NEW_CODE
    changed, new, old = _SHARES_WITH_CHANGES
    share = changed if reach.changed else new if reach.is_new else old
    return share / changed if soak else share


def _watched(record: ReachRecord, every_function: bool) -> dict[str, list[int]]:
    watched = {
        module.path: [*module.changed_at] for module in record.modules() if module.changed_at
    }
    for module in filter(record.is_counted, record.modules()):
        entries = module.functions.addresses if every_function else module.unreached_entries()
        watched.setdefault(module.path, []).extend(entries)
    return watched
