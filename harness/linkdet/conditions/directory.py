"""The path at which the link runs. Its arguments stay the same, and reach it by a link."""

from linkdet.conditions.base import Condition, Launch
from linkdet.linkers.profile import Profile

RENAMED = "a directory with a longer name"
# What it gains at its end.
LONGER = "-under-a-longer-name"
# What the stage around it gains, so that it lies deeper too.
DEEPER = "-and/further-down"


class Directory(Condition):
    name = "directory"
    newer_values = (RENAMED,)

    def values(self, profile: Profile) -> list[str]:
        return ["another directory", RENAMED]

    def describe(self, value: str) -> str:
        return "a deeper directory with a longer name" if value == RENAMED else value

    def apply(self, value: str, launch: Launch, profile: Profile) -> None:
        launch.moved, launch.renamed = value != RENAMED, value == RENAMED
