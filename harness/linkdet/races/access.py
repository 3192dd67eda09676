"""Moving a decisive pause forward to the instruction that races.

A pause anywhere in a parallel loop can change the output, so its line says little. But if a pause
before an instruction gives other bytes than a pause just after it, then the order between that one
instruction and the other threads is what matters.
"""

import re
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from linkdet.native.schedules import Point, Schedule
from linkdet.races.shrink import first_where
from linkdet.races.trials import Trials
from linkdet.report.model import Frame
from linkdet.source.frames import Address, frames, own_instructions
from linkdet.source.libraries import is_library_file
from linkdet.source.symbolizer import lines_at

MOST_STEPS = 8192
_STRIDES = (1, 16, 128, 1024, MOST_STEPS)
_MOST_ACCESSES, _ENOUGH_ACCESSES = 16, 4
_THREAD_POOL = re.compile(r"/rayon|/tbb/(?:parallel_|task|partitioner)|/Parallel\.|/ThreadPool\.")


def racing_access(
    trials: Trials, schedule: Schedule, point: Point
) -> tuple[Point, list[Frame]] | None:
    """A pause just before the racing instruction, to take the place of `point`, and its frames."""
    found = []
    for moved in _accesses(trials, schedule, point):
        stack = trials.stack_at(moved_pause(schedule, moved), moved)
        own = frames(stack)
        # Without lines, handing out the loop's work and racing within it have the same name.
        if own and not any(frame.line for frame in own):
            return moved, own
        if own and own[0].line and not _hands_out_work(stack):
            found.append((moved, own))
        if len(found) == _ENOUGH_ACCESSES:
            break
    # Taking a lock and leaving it both count. Taking it is the statement to show.
    alike = [each for each in found if each[1][0].function == found[0][1][0].function]
    return min(alike, key=lambda each: each[1][0].line or 0, default=None)


def moved_pause(schedule: Schedule, moved: Point) -> Schedule:
    """The schedule, with `moved` in place of the same pause without steps."""
    unmoved = replace(moved, steps=0)
    return replace(schedule, points=tuple(moved if p == unmoved else p for p in schedule.points))


def _accesses(trials: Trials, schedule: Schedule, point: Point) -> Iterator[Point]:
    """Yield a pause before each instruction across which the output changes."""

    def after(steps: int) -> Schedule:
        return moved_pause(schedule, replace(point, steps=steps))

    def has_changed(steps: int) -> bool:
        return not trials.has_links or trials.output(after(steps)) != trials.output(after(start))

    start = 0
    # The latest access, and the output of a pause before it.
    latest, before = None, None
    for _ in range(_MOST_ACCESSES):
        end = next((start + stride for stride in _STRIDES if has_changed(start + stride)), None)
        if end is None or not (latest or trials.shows(after(start))):
            break
        passed, start = after(start), first_where(has_changed, start, end)
        if not trials.has_links:
            break
        # A lock that has nothing to do with the race changes the output only while it is held.
        if latest and trials.output(after(start)) == before:
            latest = None
            continue
        if latest:
            yield latest
        if not trials.shows(passed):
            return
        latest, before = replace(point, steps=start - 1), trials.output(passed)
    if latest:
        yield latest


def _hands_out_work(stack: Sequence[Address]) -> bool:
    """Whether the linker's innermost frame calls its thread pool, which races by design."""
    called = ""
    for module, at in own_instructions(stack):
        for line in lines_at(module, [at]).get(at, ()):
            if line.file and not is_library_file(line.file):
                return bool(_THREAD_POOL.search(called))
            called = line.file or called
    return True
