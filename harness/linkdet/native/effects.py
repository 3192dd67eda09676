"""What the preload library or the tracer saw during one link."""

import os
import struct
from pathlib import Path
from typing import NamedTuple

# `struct effects` in control.h
_LAYOUT = struct.Struct("4Q")


class Effects(NamedTuple):
    threads: int = 0
    allocations: int = 0
    # Programs that are linked statically, or were started without our variables.
    beyond_preload: int = 0
    traced: bool = False
    # Why neither of the two got to the linker.
    unreached: str | None = None
    written: frozenset[str] = frozenset()
    state: frozenset[str] = frozenset()
    journal_full: bool = False


class EffectsFile:
    """Read with system calls and never mapped: the linker could truncate it under us."""

    def __init__(self, path: Path) -> None:
        self.path = str(path)
        self._file = path.open("w+b", buffering=0)

    def clear(self) -> None:
        os.pwrite(self._file.fileno(), bytes(_LAYOUT.size), 0)

    def read(self, traced: bool, unreached: str) -> Effects:
        data = os.pread(self._file.fileno(), _LAYOUT.size, 0).ljust(_LAYOUT.size, b"\0")
        reached, threads, allocations, static = _LAYOUT.unpack(data)
        return Effects(threads, allocations, static, traced, None if reached else unreached)
