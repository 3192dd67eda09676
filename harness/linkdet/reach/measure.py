"""Finding out what one link runs."""

from linkdet.conditions.base import Mix
from linkdet.conditions.stale_output import StaleOutput
from linkdet.conditions.threads import Threads
from linkdet.conditions.variations import Backing, BuildId
from linkdet.native.schedules import Trace
from linkdet.races.history import RealHistory
from linkdet.races.survey import Survey
from linkdet.reach.record import LinkReach, ReachRecord
from linkdet.relink.facts import why_no_scheduler

_MOST_SURVEYS = 2
_CONDITIONS_THAT_CHOOSE_CODE = Threads.name, StaleOutput.name, Backing.name, BuildId.name
# What these conditions make a linker run hardly depends on the link, so a few cases will do.
CASES_UNDER_CONDITIONS = 3


def measure(record: ReachRecord, history: RealHistory, under_conditions: bool) -> LinkReach:
    """Find the changed code that the link runs. Its schedules then favour that."""
    relinker = history.relinker
    if relinker.stage.link.tool:
        return LinkReach()
    if why := why_no_scheduler(relinker.harness.helpers):
        record.add_problem(why)
        return LinkReach()
    # The scheduler needs all that a link runs. Reach only needs what no other link has run.
    may_race = bool(history.threaded or relinker.linker.profile.threads)
    for _ in range(_MOST_SURVEYS):
        watched = _watched(record, may_race)
        trace = _survey(history, {}, watched)
        reach = record.add(trace)
        # Only a link tells which files the linker is made of.
        if trace.failed or watched.keys() == _watched(record, may_race).keys():
            break
    if trace.failed:
        record.add_problem(trace.failed)
        return LinkReach()
    if reach.has_changes and under_conditions:
        _look_under_conditions(record, history)
    history.explorer.survey().functions = trace if may_race else None
    history.explorer.favoured = reach.changed
    return reach


def _look_under_conditions(record: ReachRecord, history: RealHistory) -> None:
    """Some changed code runs only with a flag that a condition adds, or over an old output."""
    changed = {each.path: [*each.changed_at] for each in record.modules() if each.changed_at}
    for name in _CONDITIONS_THAT_CHOOSE_CODE:
        values = history.link.values.get(name, [])
        for value in ["1"] if name == Threads.name and values else values:
            # A link finds out whether the value is taken. A survey would only fail.
            if history.relink({} if value == "1" else {name: value}, "control"):
                record.add(_survey(history, {name: value}, changed))


def _survey(history: RealHistory, mix: Mix, watched: dict[str, list[int]]) -> Trace:
    return Survey(history.relinker, mix, history.usable).watch(watched)


def _watched(record: ReachRecord, every_function: bool) -> dict[str, list[int]]:
    watched = {
        module.path: [*module.changed_at] for module in record.modules() if module.changed_at
    }
    for module in filter(record.is_counted, record.modules()):
        entries = module.functions.addresses if every_function else module.unreached_entries()
        watched.setdefault(module.path, []).extend(entries)
    return watched
