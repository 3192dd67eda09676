"""What the objects in one input ask of the linker, beyond the command line."""

import os
from collections.abc import Hashable, Iterator
from pathlib import Path
from typing import NamedTuple

from linkdet.binary import ar, elf
from linkdet.binary.blob import Blob
from linkdet.binary.lto import Lto, lto_in
from linkdet.capture.freeze.store import version_of
from linkdet.system.mapping import Data

_DEPENDENT_LIBRARIES = b".deplibs\0"


class Demands(NamedTuple):
    gcc_lto: bool
    libraries: list[str]


# A build gives the same large archives to link after link.
_known: dict[Hashable, Demands] = {}


def demands_of(file: Path, data: Data) -> Demands:
    if (version := version_of(file)) not in _known:
        gcc_lto = Lto.GCC_SECTIONS in lto_in(Blob.of(data))
        libraries = [
            os.fsdecode(name)
            for each in _objects_with(data, _DEPENDENT_LIBRARIES)
            if each[:4] == elf.MAGIC
            for name in elf.ElfFile(Blob.of(each)).dependent_libraries()
        ]
        _known[version] = Demands(gcc_lto, libraries)
    return _known[version]


def _objects_with(data: Data, text: bytes) -> Iterator[Data]:
    if data.find(text) < 0:
        return
    if data[:8] != ar.MAGIC:
        yield data
        return
    for entry in ar.entries(data):
        if entry.is_member and data.find(text, entry.body.start, entry.body.stop) >= 0:
            yield data[entry.body]
