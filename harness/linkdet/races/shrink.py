"""Cutting a schedule down to the fewest decisions that still show a fault."""

from collections.abc import Callable

from msgspec.structs import replace

from linkdet.native.schedules import Point, Schedule
from linkdet.races.trials import Trials
from linkdet.system.shrink import shrink


def first_where(holds: Callable[[int], bool], fails_at: int, holds_at: int) -> int:
    """Bisect to a number for which `holds` is true, next to one for which it is false."""
    while abs(holds_at - fails_at) > 1:
        middle = (fails_at + holds_at) // 2
        fails_at, holds_at = (fails_at, middle) if holds(middle) else (middle, holds_at)
    return holds_at


def smallest_schedule(trials: Trials, schedule: Schedule, decisions: int) -> Schedule:
    """Shrink a schedule that shows the fault. `decisions` is how many its link made."""
    if schedule.seed and trials.shows(unseeded := replace(schedule, seed=0, decides=(0, 0))):
        schedule = unseeded
    schedule = _fewest_points(trials, schedule)
    if not schedule.seed:
        return schedule
    seeded = schedule

    def shows(first: int, end: int) -> bool:
        return trials.shows(replace(seeded, decides=(first, end)))

    # With fewer pauses, the link may make more decisions than it did.
    seen = trials.link(seeded)
    most = max(decisions, seen.trace.decisions if seen and seen.trace else 0)
    end = first_where(lambda end: shows(0, end), 0, most)
    first = first_where(lambda first: shows(first, end), end, 0)
    end = first_where(lambda end: shows(first, end), first, end)
    return _fewest_points(trials, replace(seeded, decides=(first, end)))


def _fewest_points(trials: Trials, schedule: Schedule) -> Schedule:
    def shows(points: list[Point]) -> bool:
        return trials.shows(replace(schedule, points=tuple(points)))

    points = shrink(list(schedule.points), shows)
    if len(points) > 1:
        points = shrink(points, shows)
    return replace(schedule, points=tuple(points))


def decisive(trials: Trials, schedule: Schedule) -> Point | int | None:
    """Return the latest pause or decision without which the link gives the reference's bytes."""
    seen = trials.link(schedule)
    in_turn = seen.schedule.points if seen and seen.schedule else ()
    first, end = schedule.decides
    if first < end and seen and seen.trace:
        # Leaving out an earlier pause would also give the seed's decisions to other choices.
        in_turn = in_turn[-1:] if seen.trace.decisions_before_last_pause >= end else ()
    for point in reversed(in_turn[-3:]):
        others = tuple(other for other in schedule.points if other != point)
        if trials.gives_reference(replace(schedule, points=others)):
            return point
    if first < end and trials.gives_reference(replace(schedule, decides=(first, end - 1))):
        return end - 1
    return None
