"""What an ELF input says about other files: its name, and the libraries that it needs.

This runs for every library of every link while the build waits, so it reads with `struct`.
"""

import os
import struct
from typing import Literal, NamedTuple

from linkdet.system.mapping import Data

MAGIC = b"\x7fELF"
_SHN_XINDEX = 0xFFFF
_SHT_DYNAMIC = 6
_SHT_LLVM_DEPENDENT_LIBRARIES = 0x6FFF4C04
_DT_NEEDED, _DT_SONAME, _DT_RPATH, _DT_RUNPATH = 1, 14, 15, 29
# By word size, byte order and e_machine.
_MACHINES = {
    (64, "little", 62): "x86_64",
    (64, "little", 183): "aarch64",
    (32, "little", 40): "arm",
    (64, "little", 243): "riscv64",
    (32, "little", 3): "i686",
    (64, "little", 258): "loongarch64",
    (64, "big", 21): "powerpc64",
    (64, "little", 21): "powerpc64le",
    (64, "big", 22): "s390x",
}


def machine_of(header: bytes) -> str | None:
    if header[:4] != MAGIC or len(header) < 20:
        return None
    order: Literal["big", "little"] = "big" if header[5] == 2 else "little"
    return _MACHINES.get((header[4] * 32, order, int.from_bytes(header[18:20], order)))


class Section(NamedTuple):
    name_at: int
    type: int
    offset: int
    size: int
    link: int
    # Where `offset` and `size` are stored.
    extent_at: int


class Dynamic(NamedTuple):
    soname: str | None
    needed: list[str]
    runpath: list[str]


class ElfInput:
    """Raises struct.error or IndexError if the file is damaged."""

    def __init__(self, data: Data) -> None:
        self._data = data
        order, word = ">" if data[5] == 2 else "<", "Q" if data[4] == 2 else "I"
        # Class, byte order and processor: libraries for another target are passed over.
        self.target = data[4:6] + data[18:20]
        self._pair = struct.Struct(f"{order}2{word}")
        fields = struct.unpack_from(f"{order}3{word}I6H", data, 24)
        table, (stride, count, self._names) = fields[2], fields[-3:]
        header = struct.Struct(f"{order}2I4{word}I")
        if table and not count:
            count = header.unpack_from(data, table)[5]
        if self._names == _SHN_XINDEX:
            self._names = header.unpack_from(data, table)[6]
        self._sections = []
        for at in range(table, table + count * stride, stride or 1):
            name, kind, _, _, offset, size, link = header.unpack_from(data, at)
            self._sections.append(Section(name, kind, offset, size, link, at + 8 + self._pair.size))

    def _find(self, kind: int) -> Section | None:
        return next((section for section in self._sections if section.type == kind), None)

    def _bytes(self, section: Section) -> bytes:
        return self._data[section.offset : section.offset + section.size]

    def has_section(self, prefix: bytes) -> bool:
        names = self._bytes(self._sections[self._names]) if self._sections else b""
        return any(names.startswith(prefix, section.name_at) for section in self._sections)

    def dynamic(self) -> Dynamic | None:
        if not (section := self._find(_SHT_DYNAMIC)):
            return None
        strings = self._bytes(self._sections[section.link])
        tags = list(self._pair.iter_unpack(self._bytes(section)))

        def values(*wanted: int) -> list[str]:
            starts = [start for tag, start in tags if tag in wanted]
            return [os.fsdecode(strings[start : strings.find(0, start)]) for start in starts]

        runpath = [part for value in values(_DT_RUNPATH, _DT_RPATH) for part in value.split(":")]
        return Dynamic(next(iter(values(_DT_SONAME)), None), values(_DT_NEEDED), runpath)

    def dependent_libraries(self) -> list[str]:
        """Return what `#pragma comment(lib, ...)` asked for."""
        section = self._find(_SHT_LLVM_DEPENDENT_LIBRARIES)
        return os.fsdecode(self._bytes(section)).split("\0")[:-1] if section else []

    def with_soname(self, name: str) -> bytes:
        """Return the library with a name added. It can then be linked against, but not loaded."""
        copy = bytearray(self._data)
        if tags := self._find(_SHT_DYNAMIC):
            strings = self._sections[tags.link]
            for section, content in (
                (tags, self._pair.pack(_DT_SONAME, strings.size) + self._bytes(tags)),
                (strings, self._bytes(strings) + os.fsencode(name) + b"\0"),
            ):
                copy += bytes(-len(copy) % 16)
                self._pair.pack_into(copy, section.extent_at, len(copy), len(content))
                copy += content
        return bytes(copy)
