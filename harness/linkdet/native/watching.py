"""Asking the tracer who writes one byte of an output. See writer/writer.h."""

import enum
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

MOST_SOURCES = 3
# A step's value, or the output's, where the tracer cannot see it.
UNSEEN = -1
_STEP = struct.Struct("<10q")


class Spot(NamedTuple):
    """A byte of the linker's memory, in terms that hold for the next link too."""

    length: int
    ordinal: int
    offset: int


class Kind(enum.IntEnum):
    BY_INSTRUCTION, BY_WRITE_CALL, BY_KERNEL, AT_FIRST, UNWATCHED = range(5)


@dataclass(frozen=True)
class Step:
    """One write of the byte. The fields are those of `struct step` in writer/writer.h."""

    kind: int
    value: int
    source_address: int
    source: Spot | None
    source_has_content: bool
    equal_bytes: int
    string_instruction: bool
    snapshot: bytes


@dataclass(frozen=True)
class Provenance:
    # What the output ended up with.
    value: int
    # The last write to the output, then the last write to its source before that, and so on.
    steps: list[Step]

    @property
    def last_value(self) -> int:
        return self.steps[0].value if self.value == UNSEEN and self.steps else self.value


@dataclass(frozen=True)
class Watch:
    offset: int
    sources: tuple[Spot, ...] = ()

    def variables(self, output: Path | int, log: Path) -> dict[str, str]:
        """`output` is an absolute path, or the descriptor of standard output or standard error."""
        numbers = [self.offset, *(number for source in self.sources for number in source)]
        return {
            "LINKDET_WATCH_BYTE": " ".join(map(str, numbers)),
            "LINKDET_WATCH_OUTPUT": str(output),
            "LINKDET_WATCH_LOG": str(log),
        }


def read_provenance(log: bytes) -> Provenance | None:
    if len(log) < 8:
        return None
    steps: list[Step] = []
    at = 8
    while at + _STEP.size <= len(log) and len(steps) <= MOST_SOURCES:
        kind, value, address, *spot, has_content, equal, string, size = _STEP.unpack_from(log, at)
        snapshot = log[at + _STEP.size :][: max(size, 0)]
        source = Spot(*spot) if spot[0] else None
        steps.append(
            Step(kind, value, address, source, bool(has_content), equal, bool(string), snapshot)
        )
        at += _STEP.size + len(snapshot)
    return Provenance(int.from_bytes(log[:8], "little", signed=True), steps)
