"""What the preload library or the tracer saw during one link."""

import os
import struct
from pathlib import Path
from typing import NamedTuple

# `struct effects` in common/control.h
_HEADER = struct.Struct("7Q40xQ")
_JOURNAL_BYTES = 256 << 10
# The CPU masks and pins, which follow the journal.
_PIN_BYTES = 80 << 10
_FOREIGN = "the linker is a 32-bit program"


class Effects(NamedTuple):
    # The threads that were started. Processes that ran side by side count too.
    threads: int = 0
    # Under `heap`: the processes that wrote a file and got memory through us.
    allocations: int = 0
    # Programs that are static, were started without our variables, or read the date without libc.
    beyond_preload: int = 0
    traced: bool = False
    # Why neither the library nor the tracer got to the linker.
    unreached: str | None = None
    # The paths below are absolute, and leave out LINKDET_STAGE, /proc, /sys and /dev.
    # Created, truncated, opened only for writing, or given as a new name.
    written: frozenset[str] = frozenset()
    # Changed in a way that builds on what was there: a counter, a log, a cache.
    state: frozenset[str] = frozenset()
    # Only read. If another link wrote one of these, it is a cache too.
    read: frozenset[str] = frozenset()
    journal_full: bool = False
    # Calls that may have failed with EINTR because of a pause. A failure then proves nothing.
    interrupted: int = 0


class EffectsFile:
    """The file in which the helpers report. We never map it, as the linker could truncate it."""

    def __init__(self, path: Path) -> None:
        self.path = str(path)
        self._file = path.open("w+b", buffering=0)

    def clear(self) -> None:
        file, size = self._file.fileno(), _HEADER.size + _JOURNAL_BYTES + _PIN_BYTES
        # Never a sparse file: on a full disk, a write to its mapping would kill the linker.
        *_, journal_used, masks_used = self._header()
        if os.fstat(file).st_size == size and not masks_used:
            size = min(size, _HEADER.size + journal_used)
        os.pwrite(file, bytes(size), 0)

    def read(self, traced: bool, unreached: str) -> Effects:
        reached, threads, allocations, static, foreign, interrupted, used, _ = self._header()
        journal = os.pread(self._file.fileno(), min(used, _JOURNAL_BYTES), _HEADER.size)
        why = None if reached else unreached
        if foreign:
            why = _FOREIGN
        written, state, read = _paths(journal)
        full = used > _JOURNAL_BYTES
        return Effects(
            threads, allocations, static, traced, why, written, state, read, full, interrupted
        )

    def _header(self) -> tuple[int, ...]:
        data = os.pread(self._file.fileno(), _HEADER.size, 0)
        return _HEADER.unpack(data.ljust(_HEADER.size, b"\0"))


def _paths(journal: bytes) -> tuple[frozenset[str], frozenset[str], frozenset[str]]:
    """Sort the journal's paths into those written, those with state, and those only read.

    Each entry is r, u, a or w (read, updated, appended, written) and a path.
    """
    uses: dict[str, str] = {}
    for entry in os.fsdecode(journal).split("\0"):
        if entry[1:2] == "/":
            uses[entry[1:]] = uses.get(entry[1:], "") + entry[0]
    read = frozenset(path for path, kinds in uses.items() if not kinds.strip("r"))
    written = frozenset(path for path, kinds in uses.items() if "w" in kinds or "a" in kinds)
    state = frozenset(path for path, kinds in uses.items() if not kinds.startswith("w")) - read
    return written, state, read
