"""The CPUs that the linker sees. Some linkers cap their threads, or size their tables, by it."""

from linkdet.conditions.base import Condition, Launch, cores, many
from linkdet.linkers.profile import Profile
from linkdet.native.effects import Effects

PINNED = "1"


class Cpus(Condition):
    name = "cpus"

    def values(self, profile: Profile) -> list[str]:
        return [PINNED, str(many()), str(2 * many() + 1)]

    def apply(self, value: str, launch: Launch, profile: Profile) -> None:
        launch.pinned = value == PINNED
        launch.request["cpus"] = int(value)

    def describe(self, value: str) -> str:
        return "one CPU" if value == PINNED else f"{value} CPUs shown"

    def ineffective(self, value: str, effects: Effects) -> str | None:
        if value == PINNED:
            return "this machine has one CPU" if cores() == 1 else None
        return effects.unreached
