"""Finding out what one link runs."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from linkdet.conditions.base import Mix
from linkdet.conditions.stale_output import StaleOutput
from linkdet.conditions.threads import Threads
from linkdet.conditions.variations import Backing, BuildId
from linkdet.native.schedules import Trace
from linkdet.plan.larger import Contact
from linkdet.races.history import RealHistory
from linkdet.races.survey import Survey
from linkdet.reach.record import ReachRecord
from linkdet.relink.facts import why_no_scheduler
from linkdet.report.model import Frame

_MOST_SURVEYS = 2
_CONDITIONS_THAT_CHOOSE_CODE = Threads.name, StaleOutput.name, Backing.name, BuildId.name
# What these conditions make a linker run hardly depends on the link, so a few cases will do.
CASES_UNDER_CONDITIONS = 3


class LinkReach(NamedTuple):
    # What it ran with nothing varied, and then under each condition that was looked at.
    surveys: Sequence[tuple[Mix, Trace]] = ()
    # The changed lines that it ran, in the order of their first runs. Files are as in the diff.
    ran_lines: tuple[Frame, ...] = ()
    contact: Contact = Contact()


def measure(record: ReachRecord, history: RealHistory, under_conditions: bool) -> LinkReach:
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
        record.add(trace := _survey(history, {}, watched))
        # Only a link tells which files the linker is made of.
        if trace.failed or watched.keys() == _watched(record, may_race).keys():
            break
    if trace.failed:
        record.add_problem(trace.failed)
        return LinkReach()
    history.explorer.survey().functions = trace if may_race else None
    others = _under_conditions(record, history) if under_conditions else []
    return LinkReach([({}, trace), *others], record.ran_lines(trace), _contact(record, trace))


def _contact(record: ReachRecord, trace: Trace) -> Contact:
    functions, hosts = set(), set[tuple[str, int]]()
    for module, visit in record.in_modules(trace.visits):
        for index in module.changed_at.get(visit.address, ()):
            code = module.changes.functions[index - len(module.functions)]
            functions.add((code.file, code.line))
        files = module.changes.files.items()
        hosts.update((name, visit.address) for name, file in files if visit.address in file.hosts)
    return Contact(frozenset(functions), Counter(name for name, _ in hosts))


def _under_conditions(record: ReachRecord, history: RealHistory) -> list[tuple[Mix, Trace]]:
    """Some changed code runs only with a flag that a condition adds, or over an old output."""
    changed = record.changed_code()
    surveys: list[tuple[Mix, Trace]] = []
    for name in _CONDITIONS_THAT_CHOOSE_CODE if changed else ():
        values = history.link.values.get(name, [])
        for value in ["1"] if name == Threads.name and values else values:
            # A link finds out whether the value is taken. A survey would only fail.
            if history.relink({} if value == "1" else {name: value}, "control"):
                record.add(trace := _survey(history, {name: value}, changed))
                surveys.append(({name: value}, trace))
    return surveys


def _survey(history: RealHistory, mix: Mix, watched: dict[str, list[int]]) -> Trace:
    return Survey(history.relinker, mix, history.usable).watch(watched)


def _watched(record: ReachRecord, every_function: bool) -> dict[str, list[int]]:
    watched = {}
    for module in filter(record.is_counted, record.modules()):
        entries = module.functions.addresses if every_function else module.unreached_entries()
        hosts = (entry for file in module.changes.files.values() for entry in file.hosts)
        watched[module.path] = [*entries, *module.changed_at, *hosts]
    return watched
