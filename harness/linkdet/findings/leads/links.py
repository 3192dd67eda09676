"""The links that show which changed lines a fault runs, and where it leaves the usual way."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from linkdet.conditions.base import Mix, without
from linkdet.conditions.schedule import Scheduling
from linkdet.findings.describe import Explained
from linkdet.findings.leads.clues import Clue, parting_clues
from linkdet.findings.leads.hunks import Hunk, hunks_that_ran
from linkdet.findings.leads.parting import Pass
from linkdet.native.schedules import Probe, Schedule, Trace
from linkdet.plan.blame import is_racing
from linkdet.races.history import RealHistory
from linkdet.reach.record import ReachRecord
from linkdet.verdict.baseline import as_relink
from linkdet.verdict.observation import QUESTION, family_of

_PASSES = 40_000


class Traced(NamedTuple):
    hunks: Sequence[Hunk]
    clues: Sequence[Clue] = ()


def trace_change(record: ReachRecord, history: RealHistory, explained: Explained) -> Traced | None:
    """Link again under the fault's mix, which may run other changed lines than the survey did."""
    watched = record.changed_code()
    if history.relinker.stage.link.tool or not (watched and history.can_schedule()):
        return None
    race, plain = explained.race, history.relinker.plain
    mix = race.mix if race else as_relink(explained.example.observation.mix)
    mix, schedule = without(mix, Scheduling.name), race.schedule if race else plain
    trace = _link(history, mix, schedule, Probe(watched))
    if trace.failed:
        return None
    # A pause takes the place of a watch on the same instruction.
    trace = trace._replace(visits=trace.visits + trace.pauses)
    hunks = hunks_that_ran(record, record.ran_lines(trace), (each[:2] for each in trace.visits))
    other = (mix, race.twin) if race and race.twin else (family_of(mix), plain)
    # Beside threads, every line of a parallel loop has its items in another order.
    if other == (mix, schedule) or (is_racing(mix) and not (race and race.twin)):
        return Traced(hunks)
    probe = Probe(record.changed_lines(), follows=_PASSES)
    ours, theirs = (
        _passes(record, hunks, _link(history, *each, probe)) for each in ((mix, schedule), other)
    )
    return Traced(hunks, [*parting_clues({hunk: (ours[hunk], theirs[hunk]) for hunk in hunks})])


def _link(history: RealHistory, mix: Mix, schedule: Schedule, probe: Probe) -> Trace:
    relinker = history.relinker
    asked = relinker.fixed({**mix, QUESTION: "which changed lines it runs"}, schedule)
    return relinker.relink(asked, "control", schedule, probe).trace or Trace()


def _passes(record: ReachRecord, hunks: Sequence[Hunk], trace: Trace) -> Mapping[Hunk, list[Pass]]:
    hunk_of = {(hunk.file, line): hunk for hunk in hunks for line in hunk.ran}
    passes: dict[Hunk, list[Pass]] = {hunk: [] for hunk in hunks}
    for time, (module, visit) in enumerate(record.in_modules(trace.visits)):
        for frame in map(module.lines.__getitem__, module.lines_at.get(visit.address, ())):
            if hunk := hunk_of.get((frame.file or "", frame.line or 0)):
                passes[hunk].append(Pass(time, frame.line or 0, visit.address, visit.registers))
    return passes
