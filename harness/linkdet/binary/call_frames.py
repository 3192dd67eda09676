"""Unwind tables: where a function keeps its return address and its caller's registers."""

import io
import struct
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from elftools.dwarf.callframe import CallFrameInfo, RegisterRule
from elftools.dwarf.structs import DWARFStructs

from linkdet.binary.blob import Blob
from linkdet.binary.debug_files import debug_section, file_with_lines
from linkdet.binary.program import Program, opened_program

_LONGEST_ENTRY = 1 << 20
_DEBUG_FRAME_CIE = 0xFFFFFFFF


class FrameRule(NamedTuple):
    """How to find the caller's frame. Registers go by their DWARF numbers."""

    # The caller's stack pointer is this register plus this offset.
    register: int
    offset: int
    # register: where it is saved, counted from the caller's stack pointer
    saved: dict[int, int]


class CallFrames:
    """The rules of .eh_frame, or of .debug_frame, which is all that mold's debug builds have."""

    def __init__(self, path: Path, program: Program) -> None:
        self._path, self._program = path, program
        self._eh_entries = dict(program.unwind_index())

    def rule_at(self, function: int, address: int) -> FrameRule | None:
        try:
            if function in self._eh_entries:
                table = self._eh_frame_entry(self._eh_entries[function])
            elif function in self._debug_entries:
                table = self._debug_frame_entry(self._debug_entries[function])
            else:
                return None
            rows = table.get_entries()[1].get_decoded().table  # type: ignore[union-attr]
            row = [row for row in rows if row["pc"] <= address][-1]
        except Exception:  # pyelftools raises all kinds on a damaged table.
            return None
        if row["cfa"].reg is None:
            return None
        saved = {
            register: rule.arg
            for register, rule in row.items()
            if isinstance(register, int) and rule.type == RegisterRule.OFFSET
        }
        return FrameRule(row["cfa"].reg, row["cfa"].offset, saved)

    # pyelftools reads a table only as a whole, which takes minutes. So it is given a table that
    # has just the function's entry and the common entry that this refers to.

    def _eh_frame_entry(self, address: int) -> CallFrameInfo:
        entry = _entry(self._program.at(address))
        common = _entry(self._program.at(address + 4 - int.from_bytes(entry[4:8], "little")))
        data = common + entry[:4] + struct.pack("<I", len(common) + 4) + entry[8:]
        return _table(data, address - len(common), for_eh_frame=True)

    def _debug_frame_entry(self, offset: int) -> CallFrameInfo:
        section = Blob.of(self._debug_frame)
        entry = _entry(section.window(offset))
        common = _entry(section.window(int.from_bytes(entry[4:8], "little")))
        return _table(common + entry[:4] + bytes(4) + entry[8:], 0, for_eh_frame=False)

    @cached_property
    def _debug_frame(self) -> bytes:
        if not (path := file_with_lines(self._path)):
            return b""
        with opened_program(path) as program:
            return debug_section(program.elf, b".debug_frame")[:]

    @cached_property
    def _debug_entries(self) -> dict[int, int]:
        entries, offset = {}, 0
        while offset + 16 <= len(self._debug_frame):
            length, common, function = struct.unpack_from("<IIQ", self._debug_frame, offset)
            if common != _DEBUG_FRAME_CIE:
                entries[function] = offset
            offset += 4 + length
        return entries


def _entry(blob: Blob) -> bytes:
    return blob.exactly(0, 4 + min(blob.number(0, 4), _LONGEST_ENTRY))


def _table(data: bytes, address: int, *, for_eh_frame: bool) -> CallFrameInfo:
    structs = DWARFStructs(little_endian=True, dwarf_format=32, address_size=8)
    return CallFrameInfo(io.BytesIO(data), len(data), address, structs, for_eh_frame)
