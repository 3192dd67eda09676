"""What an ELF file's dynamic section says: its name, and the libraries that it needs."""

import os
import struct
from itertools import takewhile
from typing import NamedTuple

from linkdet.binary import elf
from linkdet.binary.blob import Blob, Strings

NEEDED, STRTAB, SONAME, RPATH, RUNPATH = 1, 5, 14, 15, 29
ENTRY = "d_tag:W d_val:W~"
_LONGEST_PATHS = 1 << 17


class Dynamic(NamedTuple):
    soname: str | None
    needed: list[str]
    # The folders of DT_RUNPATH and DT_RPATH, with $ORIGIN as it is written.
    runpath: list[str]


def read_dynamic(file: elf.ElfFile) -> Dynamic | None:
    """A linker goes by the section. A file without section headers has only the segment."""
    index = file.find(elf.DYNAMIC)
    data = file.data(index) if index else file.segment_data(elf.PT_DYNAMIC)
    if not data or (file.sections and not index):
        return None
    tags = list(takewhile(lambda row: row[0], file.record(ENTRY).rows(data)))
    if index:
        table = file.data(file.sections[index].link)
    else:
        offset = file.offset_of(next((value for tag, value in tags if tag == STRTAB), -1))
        table = Blob.of(b"") if offset is None else file.blob.window(offset)
    strings = Strings(table, _LONGEST_PATHS)

    def values(*wanted: int) -> list[str]:
        return [os.fsdecode(strings(start)) for tag, start in tags if tag in wanted]

    runpath = [folder for value in values(RUNPATH, RPATH) for folder in value.split(":")]
    return Dynamic(next(iter(values(SONAME)), None), values(NEEDED), runpath)


def with_soname(file: elf.ElfFile, name: str) -> bytes:
    """The library with a name added. It can then be linked against, but not loaded."""
    copy = bytearray(file.blob[:])
    if tags := file.find(elf.DYNAMIC):
        pair = struct.Struct(file.order + ("2Q" if file.wide else "2I"))
        strings, record = file.sections[tags].link, file.section_record
        for index, content in (
            (tags, pair.pack(SONAME, file.sections[strings].size) + file.data(tags)[:]),
            (strings, file.data(strings)[:] + os.fsencode(name) + b"\0"),
        ):
            copy += bytes(-len(copy) % 16)
            extent = file.header["e_shoff"] + index * record.size + record.span("sh_offset")[0]
            pair.pack_into(copy, extent, len(copy), len(content))
            copy += content
    return bytes(copy)
