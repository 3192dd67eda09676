"""What the objects in one input ask of the linker, beyond the command line."""

import os
from collections.abc import Hashable, Iterator
from pathlib import Path
from typing import NamedTuple

from linkdet.binary import ar, elf
from linkdet.binary.blob import Blob
from linkdet.capture.freeze.store import version_of
from linkdet.system.mapping import Data

_GCC_LTO = b".gnu.lto_.symtab"
_DEPENDENT_LIBRARIES = b".deplibs\0"
_COFF_MACHINES = (b"\x64\x86", b"\x4c\x01", b"\x64\xaa")


class Demands(NamedTuple):
    gcc_lto: bool
    libraries: list[str]


# A build gives the same large archives to link after link.
_known: dict[Hashable, Demands] = {}


def demands_of(file: Path, data: Data) -> Demands:
    if (version := version_of(file)) not in _known:
        gcc_lto = any(map(_is_gcc_lto, _objects_with(data, _GCC_LTO)))
        libraries = [
            os.fsdecode(name)
            for each in _objects_with(data, _DEPENDENT_LIBRARIES)
            if each[:4] == elf.MAGIC
            for name in elf.ElfFile(Blob.of(each)).dependent_libraries()
        ]
        _known[version] = Demands(gcc_lto, libraries)
    return _known[version]


def _is_gcc_lto(data: Data) -> bool:
    """The section's name alone proves nothing: the code of a linker contains it too."""
    if data[:4] == elf.MAGIC:
        return any(name.startswith(_GCC_LTO) for name in elf.ElfFile(Blob.of(data)).names())
    return data[:2] in _COFF_MACHINES


def _objects_with(data: Data, text: bytes) -> Iterator[Data]:
    if data.find(text) < 0:
        return
    if data[:8] != ar.MAGIC:
        yield data
        return
    for entry in ar.entries(data):
        if entry.is_member and data.find(text, entry.body.start, entry.body.stop) >= 0:
            yield data[entry.body]
