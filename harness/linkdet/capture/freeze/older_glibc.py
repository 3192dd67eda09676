"""Letting GCC's plugin load into a linker on a machine with an older glibc.

The plugin runs inside the linker, so it cannot bring its own C library. All that it needs of a new
one are the C23 variants of strtol and sscanf, which differ from the old ones only in reading "0b1".
"""

import struct
from collections.abc import Iterator

from linkdet.binary import elf
from linkdet.binary.blob import Blob

_C23 = b"__isoc23_"
_ANY_VERSION = 1


def without_c23_functions(library: bytes) -> bytes:
    file, copy = elf.ElfFile(Blob.of(library)), bytearray(library)
    indexes = [file.find(kind) for kind in (elf.DYNSYM, elf.VERSYM, elf.VERNEED)]
    if _C23 not in library or not all(indexes):
        return library
    symbols, versions, needs = (file.sections[index or 0] for index in indexes)
    word, half = struct.Struct(file.order + "I"), struct.Struct(file.order + "H")
    names, used = file.strings(symbols.link), set()
    for number, at in enumerate(
        range(symbols.offset, symbols.offset + symbols.size, symbols.entry_size)
    ):
        (name,), version_at = word.unpack_from(copy, at), versions.offset + half.size * number
        if names(name).startswith(_C23):
            # The old function's name is the end of the new one's.
            word.pack_into(copy, at, name + len(_C23))
            half.pack_into(copy, version_at, _ANY_VERSION)
        used.add(half.unpack_from(copy, version_at)[0])
    # The loader insists even on a version that no symbol has. Such an entry now repeats another.
    entry = struct.Struct(file.order + "IHHI")
    for places in _needed_versions(file, needs):
        rows = {at: entry.unpack_from(copy, at) for at in places}
        if kept := next((row for row in rows.values() if row[2] in used), None):
            for at, (_, flags, number, _) in rows.items():
                if number not in used:
                    entry.pack_into(copy, at, kept[0], flags, number, kept[3])
    return bytes(copy)


def _needed_versions(file: elf.ElfFile, needs: elf.Section) -> Iterator[list[int]]:
    """Yield, for each needed library, where the entries for its versions are."""
    library = file.record("vn_version:H vn_cnt:H vn_file:I vn_aux:I vn_next:I")
    version = file.record("vna_hash:I vna_flags:H vna_other:H vna_name:I vna_next:I")
    at = needs.offset
    for _ in range(needs.info):
        _, count, _, first, step = library.row(file.blob, at)
        places = [at + first]
        while len(places) < count:
            places.append(places[-1] + version.row(file.blob, places[-1])[-1])
        yield places
        at += step
