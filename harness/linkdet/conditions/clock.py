"""Another time of day."""

from linkdet.conditions.base import Condition, Launch
from linkdet.linkers.profile import Profile

# Every field of the date changes, from the year to the second.
_AWAY = ((400 * 24 + 5) * 60 + 17) * 60 + 23
SHIFTS = {"later": _AWAY, "earlier": -_AWAY}


class Clock(Condition):
    name = "clock"
    native = True

    def values(self, profile: Profile) -> list[str]:
        return list(SHIFTS)

    def apply(self, value: str, launch: Launch, profile: Profile) -> None:
        if launch.request.get("clock_at"):
            launch.request["clock_at"] += SHIFTS[value]
        else:
            launch.request["clock_shift"] = SHIFTS[value]

    def describe(self, value: str) -> str:
        return f"the clock 400 days {value}"
