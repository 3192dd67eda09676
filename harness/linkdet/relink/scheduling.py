"""The scheduled links of one relinker: their schedules, and which of them count."""

from dataclasses import replace

import msgspec

from linkdet.conditions import schedule as condition
from linkdet.conditions.base import Mix
from linkdet.native.helpers import Helpers
from linkdet.native.schedules import SUPPORTED, Schedule, Trace, schedule_digest
from linkdet.system.text import one_line
from linkdet.verdict.observation import Observation

_MOST_FAILURES = 3


class Scheduling:
    def __init__(self, helpers: Helpers) -> None:
        self._helpers = helpers
        # By the value of the `schedule` condition that stands for each.
        self.fixed: dict[str, Schedule] = {}
        # Why each link was void.
        self.failures: list[str] = []
        # How links end without the scheduler, in this run or in the one that a finding is from.
        self.known_endings: set[str] = set()

    def mix_with(self, mix: Mix, schedule: Schedule) -> Mix:
        value = f"{condition.FIXED} {schedule_digest(schedule)}"
        self.fixed[value] = schedule
        return {**mix, condition.Schedule.name: value}

    def why_not(self) -> str | None:
        if not SUPPORTED:
            return "the scheduler needs x86-64"
        if len(self.failures) >= _MOST_FAILURES:
            return self.failures[0]
        return self._helpers.missing or self._helpers.why_no_tracing()

    def why_void(self, seen: Observation) -> str | None:
        """The scheduler may be why a link fails, unless real threads have failed like that."""
        why = seen.trace.failed if seen.trace else None
        if seen.outcome.timed_out or seen.ending not in self.known_endings:
            why = f"it {seen.outcome.describe()}" if not why or seen.outcome.timed_out else why
        if why:
            self.failures.append(why := one_line(f"a link failed under the scheduler: {why}", 200))
        return why


def with_trace(seen: Observation, schedule: Schedule, trace: Trace) -> Observation:
    paused = {pause[:2]: turn for turn, pause in enumerate(trace.pauses)}
    points = [point for point in schedule.points if (point.module, point.address) in paused]
    points.sort(key=lambda point: paused[point.module, point.address])
    kept = msgspec.structs.replace(schedule, points=tuple(points))
    return replace(seen, schedule=kept, trace=trace)
