"""Moving a pause over more instructions than can be stepped through.

Where the last of several threads to store wins, a pause anywhere before a thread's last store shows
the fault. That store may be millions of instructions on, so breakpoints serve as a coarser clock.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator

from msgspec.structs import replace

from linkdet.native.schedules import Point, Probe, Schedule, Trace
from linkdet.races.access import MOST_STEPS, moved_pause
from linkdet.races.shrink import first_where
from linkdet.races.sites import stores_around
from linkdet.races.trials import Trials
from linkdet.source.frames import Address

_MOST_FRAMES = 4
# How many passes of the breakpoints a leap follows.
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
        ticks = [(module, store) for module, at in own for store in stores_around(module, at)]
        passes = _NEAR_PASSES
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
    """A pause for each time that the paused thread passes one of `ticks` after `point`."""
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
