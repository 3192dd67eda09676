"""Moving a pause over more instructions than can be stepped through.

Where the last of several threads to store wins, a pause anywhere before a thread's last store shows
the fault. That store may be millions of instructions on, so breakpoints serve as a coarser clock.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from linkdet.binary.blob import Malformed
from linkdet.binary.functions import function_entries
from linkdet.binary.program import opened_program
from linkdet.native.schedules import Point, Probe, Schedule, Trace
from linkdet.races.shrink import first_where
from linkdet.races.sites import instructions
from linkdet.races.trials import Trials
from linkdet.source.frames import Address

_STORE = re.compile(r"v?mov\w* [^,]*\[(?!rsp)[^,]*,")
_LONGEST_FUNCTION, _MOST_FRAMES = 1 << 16, 4


def leap(trials: Trials, schedule: Schedule, point: Point) -> tuple[Schedule, Point]:
    """Replace the pause by the same thread's last one that still shows the fault."""
    later = [point, *_later_pauses(trials, schedule, point)]

    def with_pause(at: int) -> Schedule:
        points = (later[at] if each == point else each for each in schedule.points)
        return replace(schedule, points=tuple(points))

    last = first_where(lambda at: trials.shows(with_pause(at)), len(later), 0)
    return with_pause(last), later[last]


def _later_pauses(trials: Trials, schedule: Schedule, point: Point) -> Iterator[Point]:
    survey = trials.history.explorer.survey(trials.mix)
    own = [each for each in trials.stack_at(schedule, point) if each[0] in survey.modules()]
    stores = (store for frame in own[:_MOST_FRAMES] for store in _stores_around(frame))
    watched = defaultdict(list)
    for module, address in {*survey.places().usual, *stores, (point.module, point.address)}:
        watched[module].append(address)
    unpaused = replace(schedule, points=tuple(each for each in schedule.points if each != point))
    probe = Probe({module: sorted(watched[module]) for module in sorted(watched)}, follows=True)
    seen = trials.history.relinker.probe(trials.mix_with(unpaused), unpaused, probe)
    hits: Counter[Address] = Counter()
    thread = None
    for visit in (visit for visit in (seen.trace or Trace()).visits if visit.beside):
        hits[visit[:2]] += 1
        here = Point(visit.module, visit.address, hits[visit[:2]], point.rank)
        if visit.thread == thread:
            yield here
        elif here == point:
            thread = visit.thread


def _stores_around(frame: Address) -> Iterator[Address]:
    module, functions = frame[0], function_entries(frame[0])
    if (index := functions.index_at(frame[1])) is None:
        return
    entry, size = functions.addresses[index], min(functions.sizes[index], _LONGEST_FUNCTION)
    with suppress(Malformed, OSError), opened_program(Path(module)) as program:
        for address, name, operands in instructions(program.at(entry).read(0, size), entry):
            if _STORE.match(f"{name} {operands}"):
                yield module, address
