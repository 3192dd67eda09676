"""Where the linker is installed, and the path by which it is started."""

import os

from linkdet.conditions.base import Condition, Launch
from linkdet.linkers.profile import Profile

_OTHER_NAME = "another name for the linker"
# Linkers choose their flavour by how their name ends, so the name changes at its start.
_PREFIX = "other-"
# OTHER_ROOT in common/control.h: the linker seems installed below it, with all that lies beside it.
_OTHER_ROOT = b"/proc/self/root/"


class LinkerPath(Condition):
    name = "linker-path"

    def values(self, profile: Profile) -> list[str]:
        return ["another path to the linker", _OTHER_NAME]

    def apply(self, value: str, launch: Launch, profile: Profile) -> None:
        launch.linker_prefix = _PREFIX * (value == _OTHER_NAME)
        launch.request["own_path"] = 1


def alias_of(linker: str, folder: str, prefix: str) -> str:
    return f"{folder}/{prefix}{os.path.basename(linker)}"


def at_usual_place(text: bytes, linker: str, folder: str) -> bytes:
    """Move the linker back in a list of files, and the libraries that it finds beside itself."""
    name = os.path.basename(linker)
    for other, usual in ((_PREFIX + name, name), (alias_of(linker, folder, ""), linker)):
        text = text.replace(os.fsencode(other), os.fsencode(usual))
    return text.replace(_OTHER_ROOT, b"/")
