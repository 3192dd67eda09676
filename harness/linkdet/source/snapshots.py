"""A stopped thread, as native/tracer/snapshot.c saves it."""

import os
import re
import struct
from dataclasses import dataclass
from typing import NamedTuple

# The fields of the kernel's user_regs_struct, up to the stack pointer.
_REGISTERS = "r15 r14 r13 r12 rbp rbx r11 r10 r9 r8 rax rcx rdx rsi rdi orig_rax rip cs flags rsp"
_HEADER = struct.Struct("<QQ20Q56x")
_MAP_LINE = re.compile(rb"^([0-9a-f]+)-([0-9a-f]+) \S+ ([0-9a-f]+) \S+ \d+ +(/.*)$", re.MULTILINE)


class Mapping(NamedTuple):
    addresses: range
    file_offset: int
    path: str


@dataclass(frozen=True)
class Snapshot:
    registers: dict[str, int]
    # From the stack pointer upwards.
    stack: bytes
    code: list[Mapping]

    def word(self, address: int) -> int | None:
        at = address - self.registers["rsp"]
        inside = 0 <= at <= len(self.stack) - 8
        return int.from_bytes(self.stack[at : at + 8], "little") if inside else None

    def mapping_at(self, address: int) -> Mapping | None:
        return next((mapping for mapping in self.code if address in mapping.addresses), None)


def read_snapshots(data: bytes) -> list[Snapshot]:
    """The snapshots that were written in full."""
    snapshots, at = [], 0
    while at + _HEADER.size <= len(data):
        stack_size, maps_size, *values = _HEADER.unpack_from(data, at)
        stack_at = at + _HEADER.size
        maps_at = stack_at + stack_size
        at = maps_at + maps_size
        if at <= len(data):
            code = [
                Mapping(range(int(start, 16), int(end, 16)), int(offset, 16), os.fsdecode(path))
                for start, end, offset, path in _MAP_LINE.findall(data[maps_at:at])
            ]
            registers = dict(zip(_REGISTERS.split(), values, strict=True))
            snapshots.append(Snapshot(registers, data[stack_at:maps_at], code))
    return snapshots
