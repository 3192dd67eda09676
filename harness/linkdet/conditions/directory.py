"""The path at which the link runs. Off by default: debug formats record it by design."""

from linkdet.conditions.base import Condition, Launch
from linkdet.linkers.profile import Profile


class Directory(Condition):
    name = "directory"
    default = False

    def values(self, profile: Profile) -> list[str]:
        return ["another directory"]

    def apply(self, value: str, launch: Launch, profile: Profile) -> None:
        launch.moved = True
