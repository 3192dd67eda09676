"""The order in which threads run: side by side with delays, or one at a time by a schedule."""

from linkdet.conditions.base import Condition, Launch, Mix
from linkdet.linkers.profile import Profile
from linkdet.native.effects import Effects

EVEN = "delays"
# Long pauses between a comparison and its store, for where there is no scheduler.
AIMED = "aimed delays"
# Each link gets another schedule, from triage/schedules/explore.py.
EXPLORED = "the scheduler"
# With a digest after it, this is one schedule, which the relinker holds.
FIXED = "a fixed schedule"
# Each pause costs CPU, so a link that takes longer than this gets longer pauses, not more.
SHORT_LINK_SECONDS = 0.15
_MOST_STRETCH = 50


class Schedule(Condition):
    name = "schedule"
    native = True

    def values(self, profile: Profile) -> list[str]:
        return [EVEN, EXPLORED]

    def apply(self, value: str, launch: Launch, profile: Profile) -> None:
        if value in (EVEN, AIMED):
            launch.request |= {"delay": 200, "aim": 5000 if value == AIMED else 0}

    def describe(self, value: str) -> str:
        return FIXED if value.startswith(FIXED) else value

    def ineffective(self, value: str, effects: Effects) -> str | None:
        return effects.unreached or (None if effects.threads else "the linker started no thread")


def stretch_delays(launch: Launch, link_seconds: float) -> None:
    """Aimed delays stay as they are: they need many tries to hit a window."""
    if "delay" in launch.request and not launch.request.get("aim"):
        stretch = min(max(link_seconds / SHORT_LINK_SECONDS, 1), _MOST_STRETCH)
        launch.request["delay"] = round(launch.request["delay"] * stretch)


def is_fixed(mix: Mix) -> bool:
    return mix.get(Schedule.name, "").startswith(FIXED)


def unfixed(mix: Mix) -> Mix:
    """A fixed schedule fits only one link and one build of the linker."""
    return {**mix, Schedule.name: EXPLORED} if is_fixed(mix) else mix
