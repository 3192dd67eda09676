"""Pausing threads at random points, so that two cores see the orders of a large machine."""

from linkdet.conditions.base import Condition, Launch
from linkdet.linkers.profile import Profile
from linkdet.native.effects import Effects

EVEN = "delays"
# Long pauses between a comparison and its store: see native/preload/aim.c.
AIMED = "aimed delays"


class Schedule(Condition):
    name = "schedule"
    native = True

    def values(self, profile: Profile) -> list[str]:
        return [EVEN, AIMED]

    def apply(self, value: str, launch: Launch, profile: Profile) -> None:
        launch.request |= {"delay": 200, "aim": 5000 if value == AIMED else 0}

    def ineffective(self, value: str, effects: Effects) -> str | None:
        return effects.unreached or (None if effects.threads else "the linker started no thread")
