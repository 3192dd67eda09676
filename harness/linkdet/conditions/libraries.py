"""What the C and C++ standards leave open, done as another library does it."""

from linkdet.conditions.base import BEYOND_THE_LIBRARY, Condition, Launch
from linkdet.linkers.profile import Profile
from linkdet.native.effects import Effects

# Each is a bit of the request, in this order: see preload/libraries.c.
PARTS = {
    "ties": "another order of ties in qsort",
    "matches": "another of the equal elements from bsearch",
    "signs": "strcmp and memcmp giving only -1, 0 or 1",
    "wide": "strcmp and memcmp giving multiples of 256",
    "overlaps": "a memcpy that does not forgive an overlap",
    "random": "another sequence from rand",
    "hashes": "another std::hash of strings",
}


class Libraries(Condition):
    name = "libraries"
    since = 2
    native = True

    def values(self, profile: Profile) -> list[str]:
        return [" ".join(part for part in PARTS if part != other) for other in ("wide", "signs")]

    def apply(self, value: str, launch: Launch, profile: Profile) -> None:
        parts = value.split()
        launch.request["libraries"] = sum(1 << at for at, part in enumerate(PARTS) if part in parts)

    def describe(self, value: str) -> str:
        return PARTS.get(value, "other C and C++ libraries")

    def ineffective(self, value: str, effects: Effects) -> str | None:
        return effects.unreached or (BEYOND_THE_LIBRARY if effects.traced else None)

    def narrower(self, value: str) -> list[str]:
        return value.split()
