"""An old output in the way. Most are all 0xff: a real one has zeros just where padding goes."""

import contextlib
import os

from linkdet.conditions.base import Condition, Launch
from linkdet.linkers.profile import Profile

_SAME_SIZE, _EARLIER = "same size", "earlier"
_QUARTERS = {"longer": 5, "shorter": 3, _SAME_SIZE: 4, _EARLIER: 4}
_DESCRIPTIONS = {_SAME_SIZE: "an old output of the same size", _EARLIER: "a real earlier output"}
# Larger writes ask for larger blocks of memory, which a virtual machine can be slow to supply.
_FILL = b"\xff" * (1 << 16)


class StaleOutput(Condition):
    name = "stale-output"
    newer_values = (_SAME_SIZE, _EARLIER)

    def values(self, profile: Profile) -> list[str]:
        return list(_QUARTERS)

    def apply(self, value: str, launch: Launch, profile: Profile) -> None:
        launch.stale_quarters = _QUARTERS[value]
        launch.stale_is_real = value == _EARLIER

    def describe(self, value: str) -> str:
        return _DESCRIPTIONS.get(value, f"a {value} old output")


def stale_size(size: int, quarters: int) -> int:
    return size * quarters // 4 + (quarters != 4)


def write_stale(path: str, size: int) -> None:
    with open(path, "xb", buffering=0) as file:
        # ext4 takes several times as long to fill a file that grows with each write.
        with contextlib.suppress(OSError):
            os.posix_fallocate(file.fileno(), 0, size)
        while size > 0:
            size -= file.write(memoryview(_FILL)[:size])


def is_stale(path: str) -> bool:
    """Whether the file is one that `write_stale` made, and nothing has written to since."""
    with open(path, "rb") as file:
        chunks = iter(lambda: file.read(len(_FILL)), b"")
        return all(_FILL.startswith(chunk) for chunk in chunks) and file.tell() > 0
