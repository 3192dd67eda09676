"""The path at which the link runs. Its arguments stay the same, and reach it by a link."""

from linkdet.conditions.base import Condition, Launch
from linkdet.linkers.profile import Profile

RENAMED = "a directory with a longer name"
# What it gains at its end.
LONGER = "-under-a-longer-name"


class Directory(Condition):
    name = "directory"
    newer_values = (RENAMED,)

    def values(self, profile: Profile) -> list[str]:
        return ["another directory", RENAMED]

    def apply(self, value: str, launch: Launch, profile: Profile) -> None:
        launch.moved, launch.renamed = value != RENAMED, value == RENAMED
