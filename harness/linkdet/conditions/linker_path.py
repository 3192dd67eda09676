"""The path by which the linker is started."""

import os

from linkdet.conditions.base import Condition, Launch
from linkdet.linkers.profile import Profile

_OTHER_NAME = "another name for the linker"
# Linkers choose their flavour by how their name ends, so the name changes at its start.
PREFIX = "other-"


class LinkerPath(Condition):
    name = "linker-path"

    def values(self, profile: Profile) -> list[str]:
        return ["another path to the linker", _OTHER_NAME]

    def apply(self, value: str, launch: Launch, profile: Profile) -> None:
        launch.linker_prefix = PREFIX * (value == _OTHER_NAME)
        launch.request["own_path"] = 1


def alias_of(linker: str, folder: str, prefix: str) -> str:
    return f"{folder}/{prefix}{os.path.basename(linker)}"
