"""The order in which threads run: side by side with delays, or one at a time by a schedule."""

import re

from linkdet.conditions.base import Condition, Launch, Mix
from linkdet.linkers.profile import Profile
from linkdet.native.effects import Effects

EVEN = "delays"
# Long pauses between a comparison and its store, for where there is no scheduler.
AIMED = "aimed delays"
# Each link gets another schedule, from races/explore.py.
EXPLORED = "the scheduler"
# With a digest after it, this is one schedule, which the relinker holds.
FIXED = "a fixed schedule"
# Three threads can lose races that two cannot. More only make each pause cost more.
TEAM = {"threads": "4", "cpus": "4"}
# Even delays, each as much longer as they are further apart.
_STRETCHED = "delays {} times as long"
_MOST_STRETCH = 50
_MICROSECONDS = 200


class Scheduling(Condition):
    name = "schedule"
    native = True

    def values(self, profile: Profile) -> list[str]:
        return [EVEN, EXPLORED]

    def apply(self, value: str, launch: Launch, profile: Profile) -> None:
        if value in (EVEN, AIMED):
            launch.request |= {"delay": _MICROSECONDS, "aim": 5000 if value == AIMED else 0}
        elif stretch := re.fullmatch(_STRETCHED.format(r"(\d\d?)"), value):
            launch.request["delay"] = _MICROSECONDS * int(stretch[1])

    def describe(self, value: str) -> str:
        return FIXED if value.startswith(FIXED) else value

    def ineffective(self, value: str, effects: Effects) -> str | None:
        return effects.unreached or (None if effects.threads else "the linker started no thread")


def with_longer_delays(mix: Mix, times: int) -> Mix:
    """Aimed delays stay as they are: they need many tries to hit a window."""
    if times < 2 or mix.get(Scheduling.name) != EVEN:
        return mix
    return {**mix, Scheduling.name: _STRETCHED.format(min(times, _MOST_STRETCH))}


def is_fixed(mix: Mix) -> bool:
    return mix.get(Scheduling.name, "").startswith(FIXED)


def unfixed(mix: Mix) -> Mix:
    """A fixed schedule fits only one link and one build of the linker."""
    return {**mix, Scheduling.name: EXPLORED} if is_fixed(mix) else mix
