"""An x86-64 executable or shared library, read by the addresses that its own headers give."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from linkdet.binary.blob import Blob, opened
from linkdet.binary.elf import EXECUTE, ElfFile

_PT_GNU_EH_FRAME, _PF_X = 0x6474E550, 1
# Version 1, and four-byte fields relative to the table: what every linker writes.
_USUAL_UNWIND_INDEX = b"\x01\x1b\x03\x3b"


class Program:
    def __init__(self, blob: Blob) -> None:
        self.elf = ElfFile(blob)
        self._loads = self.elf.loads

    def at(self, address: int) -> Blob:
        """The file's bytes from an address to the end of its segment."""
        for segment in self._loads:
            if 0 <= (skipped := address - segment["p_vaddr"]) < segment["p_filesz"]:
                size = segment["p_filesz"] - skipped
                return self.elf.blob.window(segment["p_offset"] + skipped, size)
        return Blob.of(b"")

    def address_of(self, offset: int) -> int | None:
        """The address at which a byte of the file is loaded."""
        for segment in self._loads:
            if 0 <= (skipped := offset - segment["p_offset"]) < segment["p_filesz"]:
                return int(segment["p_vaddr"] + skipped)
        return None

    def code(self) -> list[range]:
        """The addresses that hold instructions."""
        sections = [(s.address, s.size) for s in self.elf.sections if s.flags & EXECUTE]
        segments = [(s["p_vaddr"], s["p_filesz"]) for s in self._loads if s["p_flags"] & _PF_X]
        return [
            range(start, start + min(size, self.at(start).size))
            for start, size in sections or segments
        ]

    def unwind_index(self) -> list[tuple[int, int]]:
        """Each function that .eh_frame_hdr lists, and the address of its entry in .eh_frame."""
        for segment in self.elf.segments:
            base = segment["p_vaddr"]
            if segment["p_type"] == _PT_GNU_EH_FRAME:
                index = self.at(base)
                if index.read(0, 4) == _USUAL_UNWIND_INDEX:
                    rows = struct.iter_unpack("<ii", index.exactly(12, index.number(8, 4) * 8))
                    return [(base + start, base + entry) for start, entry in rows]
        return []


@contextmanager
def opened_program(path: Path) -> Iterator[Program]:
    with opened(path) as blob:
        yield Program(blob)
