"""What the linker finds in its LTO cache. A link that does not vary this has no cache."""

from linkdet.conditions.base import Condition, Launch
from linkdet.linkers.profile import Profile

EMPTY, WARM, SHARED = "an empty cache", "a warm cache", "a cache that other links filled"


class Cache(Condition):
    name = "cache"
    since = 2

    def values(self, profile: Profile) -> list[str]:
        return [EMPTY, WARM, SHARED]

    def apply(self, value: str, launch: Launch, profile: Profile) -> None:
        launch.cache = value
