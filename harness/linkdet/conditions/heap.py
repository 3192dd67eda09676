"""Allocations that land elsewhere and hold garbage."""

from linkdet.conditions.base import BEYOND_THE_LIBRARY, Condition, Launch
from linkdet.linkers.profile import Profile
from linkdet.native.effects import Effects


class Heap(Condition):
    name = "heap"
    native = True

    def values(self, profile: Profile) -> list[str]:
        return ["0xa5", "0x5a"]

    def apply(self, value: str, launch: Launch, profile: Profile) -> None:
        launch.request["heap"] = int(value, 16)

    def describe(self, value: str) -> str:
        return f"a heap of {value}"

    def ineffective(self, value: str, effects: Effects) -> str | None:
        if effects.unreached:
            return effects.unreached
        if effects.traced:
            return BEYOND_THE_LIBRARY
        return None if effects.allocations else "the linker has its own allocator"
