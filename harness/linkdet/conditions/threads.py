"""The thread count. Every link that does not vary it is held at one thread."""

from linkdet.conditions.base import Condition, Launch, cores, many
from linkdet.linkers.profile import Profile

# No thread flag at all: the linker decides, as it does for most users.
OWN_CHOICE = "default"


class Threads(Condition):
    name = "threads"
    nothing = "the linker has no thread flag"

    def values(self, profile: Profile) -> list[str]:
        return ["2", str(max(cores(), 4)), str(many()), OWN_CHOICE] if profile.threads else []

    def apply(self, value: str, launch: Launch, profile: Profile) -> None:
        if value != OWN_CHOICE:
            launch.add_variation(profile.threads_variation(int(value)))

    def describe(self, value: str) -> str:
        return "1 thread" if value == "1" else f"{value} threads"
