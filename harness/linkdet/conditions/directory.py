"""The path at which the link runs. Its arguments stay the same, and reach it by a link."""

from linkdet.conditions.base import Condition, Launch
from linkdet.linkers.profile import Profile


class Directory(Condition):
    name = "directory"

    def values(self, profile: Profile) -> list[str]:
        return ["another directory"]

    def apply(self, value: str, launch: Launch, profile: Profile) -> None:
        launch.moved = True
