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
from linkdet.races.access import MOST_STEPS, moved_pause
from linkdet.races.shrink import first_where
from linkdet.races.sites import instructions
from linkdet.races.trials import Trials
from linkdet.source.frames import Address

_STORE = re.compile(r"v?mov\w* [^,]*\[(?!rsp)[^,]*,")
_LONGEST_FUNCTION, _MOST_FRAMES = 1 << 16, 4
_FAR_PASSES, _NEAR_PASSES = 20_000, 100_000
_LOOKS_AHEAD, _LONGEST_LOOK = (256, 64, 16, 8, 5, 4, 3, 2), 256


def leap(trials: Trials, schedule: Schedule, point: Point, is_far: bool) -> tuple[Schedule, Point]:
    """Replace the pause by the same thread's last one that still shows the fault.

    A far leap goes by all places for a pause. A near one goes only by the stores of the functions
    that the thread is in next, and so can count those through a long loop.
    """
    survey, further = trials.history.explorer.survey(trials.mix), replace(point, steps=MOST_STEPS)
    if is_far:
        ticks, passes = survey.places().usual, _FAR_PASSES
    else:
        stack = trials.stack_at(moved_pause(schedule, further), further)
        own = [frame for frame in stack if frame[0] in survey.modules()][:_MOST_FRAMES]
        ticks, passes = [store for frame in own for store in _stores_around(frame)], _NEAR_PASSES
    later = [point, *_later_pauses(trials, schedule, point, ticks, passes)]

    def with_pause(at: int) -> Schedule:
        points = (later[at] if each == point else each for each in schedule.points)
        return replace(schedule, points=tuple(points))

    last = first_where(lambda at: trials.shows(with_pause(at)), len(later), 0)
    # A pause also hides the fault while it holds a lock, or if its place is no longer watched.
    output = trials.output(with_pause(last))

    def is_alike(at: int) -> bool:
        return trials.shows(with_pause(at)) and trials.output(with_pause(at)) == output

    while ahead := next(filter(is_alike, _ahead_of(last, len(later))), None):
        last = first_where(is_alike, min(ahead + _LONGEST_LOOK, len(later)), ahead)
    return with_pause(last), later[last]


def _ahead_of(at: int, end: int) -> Iterator[int]:
    return (at + distance for distance in _LOOKS_AHEAD if at + distance < end)


def _later_pauses(
    trials: Trials, schedule: Schedule, point: Point, ticks: list[Address], passes: int
) -> Iterator[Point]:
    watched = defaultdict(list)
    for module, address in {*ticks, (point.module, point.address)}:
        watched[module].append(address)
    unpaused = replace(schedule, points=tuple(each for each in schedule.points if each != point))
    probe = Probe({module: sorted(watched[module]) for module in sorted(watched)}, follows=passes)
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
