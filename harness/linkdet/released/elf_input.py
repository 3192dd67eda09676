"""The first release's reader of ELF inputs, over `binary.elf`."""

import os
import struct
from typing import NamedTuple

from linkdet.binary.blob import Blob, Malformed
from linkdet.binary.elf import MAGIC, ElfFile, machine_of
from linkdet.binary.elf_dynamic import Dynamic, read_dynamic, with_soname
from linkdet.system.mapping import Data

__all__ = ["MAGIC", "Dynamic", "ElfInput", "Section", "machine_of"]


class Section(NamedTuple):
    name_at: int
    type: int
    offset: int
    size: int
    link: int
    extent_at: int


class ElfInput:
    def __init__(self, data: Data) -> None:
        try:
            self._file = ElfFile(Blob.of(data))
        except Malformed as error:
            raise struct.error(str(error)) from error
        self.target = self._file.target

    def has_section(self, prefix: bytes) -> bool:
        return any(name.startswith(prefix) for name in self._file.names())

    def dynamic(self) -> Dynamic | None:
        return read_dynamic(self._file)

    def dependent_libraries(self) -> list[str]:
        return [os.fsdecode(name) for name in self._file.dependent_libraries()]

    def with_soname(self, name: str) -> bytes:
        return with_soname(self._file, name)
