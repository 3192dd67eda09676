"""The inputs' times."""

from linkdet.conditions.base import Condition, Launch
from linkdet.linkers.profile import Profile


class Mtime(Condition):
    name = "mtime"

    def values(self, profile: Profile) -> list[str]:
        return ["older inputs"]

    def apply(self, value: str, launch: Launch, profile: Profile) -> None:
        launch.input_time = 1_000_000_007
