"""Whether a file holds code for link-time optimisation. Only headers and names are read."""

import contextlib
import struct
from collections.abc import Iterator
from enum import Enum, auto

from linkdet.binary import ar, elf, macho
from linkdet.binary.blob import Blob, Malformed
from linkdet.binary.pe import PeFile

# The second is the wrapper that Apple's targets put around it.
BITCODE = (b"BC\xc0\xde", b"\xde\xc0\x17\x0b")
_COFF_MACHINES = (b"\x64\x86", b"\x4c\x01", b"\x64\xaa")
_GCC_SECTIONS, _LLVM_SECTION = b".gnu.lto_", b".llvm.lto"
# By class: where e_shoff is, and the formats from there to e_shstrndx and up to sh_size.
_ELF_FIELDS = {1: (32, "I10xH2xH", "16xII"), 2: (40, "Q10xH2xH", "24xQQ")}


class Lto(Enum):
    BITCODE = auto()
    # Sections of an ordinary object, which a linker compiles only if it is told to.
    GCC_SECTIONS = auto()
    LLVM_SECTION = auto()


def lto_in(blob: Blob) -> Iterator[Lto]:
    """Yield the kind of each such object: the file, or its members. Damage ends the search."""
    with contextlib.suppress(Malformed, struct.error):
        for each in _objects(blob):
            head = each.read(0, 64)
            if head.startswith(BITCODE):
                yield Lto.BITCODE
            elif head.startswith(elf.MAGIC) and _may_have_sections(each, head):
                if (file := elf.ElfFile(each)).relocatable:
                    yield from _kind(file.names())
            elif head.startswith(_COFF_MACHINES) and _GCC_SECTIONS in _coff_strings(each, head):
                coff = PeFile(each)
                yield from _kind(coff.name(section["Name"]) for section in coff.sections)


def _objects(blob: Blob) -> Iterator[Blob]:
    files = [blob]
    if macho.is_universal(blob.read(0, 8)):
        slices = (record.read(blob, at) for at, record in macho.slice_headers(blob))
        files = [blob.window(each["offset"], each["size"]) for each in slices]
    for file in files:
        if file.read(0, 8) != ar.MAGIC:
            yield file
            continue
        for entry, _, body in ar.named_entries(file):
            if entry.is_member:
                yield file.window(body.start, body.stop - body.start)


def _kind(names: Iterator[bytes]) -> Iterator[Lto]:
    """Yield the kind of the first section that has such code, if there is one."""
    for name in names:
        if name.startswith(_GCC_SECTIONS) or name == _LLVM_SECTION:
            yield Lto.LLVM_SECTION if name == _LLVM_SECTION else Lto.GCC_SECTIONS
            return


def _may_have_sections(blob: Blob, head: bytes) -> bool:
    """Whether an ELF file may have LTO sections. This is far cheaper than parsing it."""
    if len(head) < 64 or head[4] not in _ELF_FIELDS:
        return False
    (start, header, section), order = _ELF_FIELDS[head[4]], ">" if head[5] == 2 else "<"
    table, entry_size, index = struct.unpack_from(order + header, head, start)
    if index == elf.EXTENDED:
        return True
    offset, size = struct.unpack_from(order + section, blob.read(table + index * entry_size, 40))
    names = blob.read(offset, size)
    return _GCC_SECTIONS in names or _LLVM_SECTION in names


def _coff_strings(blob: Blob, head: bytes) -> bytes:
    symbols, count = struct.unpack_from("<II", head, 8)
    return blob[symbols + 18 * count :] if symbols else b""
