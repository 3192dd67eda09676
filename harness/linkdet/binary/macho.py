"""The slices of universal files, and the load commands of Mach-O, 32- and 64-bit."""

import struct
from collections.abc import Iterator

from linkdet.binary.blob import Blob, Malformed
from linkdet.binary.records import Record, sized_record

_MAGICS = {
    struct.pack(f"{order}I", 0xFEEDFACE + wide): (wide, order)
    for wide in (False, True)
    for order in "<>"
}
# The second has offsets and sizes of 64 bits.
_UNIVERSAL = {
    b"\xca\xfe\xba\xbe": Record("cputype:I cpusubtype:I offset:I~ size:I~ align:I", ">"),
    b"\xca\xfe\xba\xbf": Record("cputype:I cpusubtype:I offset:Q~ size:Q~ align:I reserved:I", ">"),
}
UNIVERSAL_HEADER = Record("magic:I nfat_arch:I", ">")

# `W` stands for a word of the file's width.
_HEADER = "magic:I cputype:I cpusubtype:I filetype:I ncmds:I~ sizeofcmds:I~ flags:I"
_SEGMENT = (
    "segname:16s vmaddr:W~ vmsize:W~ fileoff:W~ filesize:W~ maxprot:I initprot:I nsects:I~ flags:I"
)
_SECTION = (
    "sectname:16s segname:16s addr:W~ size:W~ offset:I~ align:I reloff:I~ nreloc:I~ flags:I"
    " reserved1:I~ reserved2:I"
)
DYLD_INFO = ("rebase", "bind", "weak_bind", "lazy_bind", "export")
_DYSYMTAB = (
    "ilocalsym nlocalsym iextdefsym nextdefsym iundefsym nundefsym tocoff ntoc modtaboff nmodtab"
    " extrefsymoff nextrefsyms indirectsymoff nindirectsyms extreloff nextrel locreloff nlocrel"
)
_DYLIB = "name:I timestamp:I current_version:I compatibility_version:I"
# Commands that only point at a stretch of __LINKEDIT.
_LINKEDIT = {
    0x1D: "LC_CODE_SIGNATURE",
    0x1E: "LC_SEGMENT_SPLIT_INFO",
    0x26: "LC_FUNCTION_STARTS",
    0x29: "LC_DATA_IN_CODE",
    0x2E: "LC_LINKER_OPTIMIZATION_HINT",
    0x33: "LC_DYLD_EXPORTS_TRIE",
    0x34: "LC_DYLD_CHAINED_FIXUPS",
}
_COMMANDS = {
    0x01: ("LC_SEGMENT", _SEGMENT),
    0x02: ("LC_SYMTAB", "symoff:I~ nsyms:I~ stroff:I~ strsize:I~"),
    0x0B: ("LC_DYSYMTAB", " ".join(f"{field}:I~" for field in _DYSYMTAB.split())),
    0x0C: ("LC_LOAD_DYLIB", _DYLIB),
    0x0D: ("LC_ID_DYLIB", _DYLIB),
    0x0E: ("LC_LOAD_DYLINKER", "name:I"),
    0x19: ("LC_SEGMENT_64", _SEGMENT),
    0x1B: ("LC_UUID", "uuid:16s"),
    0x1C: ("LC_RPATH", "path:I"),
    0x22: ("LC_DYLD_INFO", " ".join(f"{kind}_off:I~ {kind}_size:I~" for kind in DYLD_INFO)),
    0x28: ("LC_MAIN", "entryoff:Q~ stacksize:Q"),
    0x32: ("LC_BUILD_VERSION", "platform:I minos:I sdk:I ntools:I"),
} | {command: (name, "dataoff:I~ datasize:I~") for command, name in _LINKEDIT.items()}


def is_universal(head: bytes) -> bool:
    # A Java class starts like a universal file, but its version is larger than any count.
    return head[:4] in _UNIVERSAL and int.from_bytes(head[4:8], "big") < 32


def is_macho(head: bytes) -> bool:
    return head[:4] in _MAGICS


def slice_headers(blob: Blob) -> Iterator[tuple[int, Record]]:
    """The offset and the fields of each slice's header."""
    record = _UNIVERSAL[blob.read(0, 4)]
    for number in range(UNIVERSAL_HEADER.row(blob)[1]):
        yield UNIVERSAL_HEADER.size + number * record.size, record


class MachOFile:
    def __init__(self, blob: Blob) -> None:
        if not is_macho(blob.read(0, 4)):
            raise Malformed("it is not a Mach-O file")
        self.blob = blob
        self.wide, self.order = _MAGICS[blob.read(0, 4)]
        self.header_record = self.record(f"{_HEADER} reserved:I" if self.wide else _HEADER)
        self.section_record = self.record(f"{_SECTION} reserved3:I" if self.wide else _SECTION)
        self.symbol = self.record("n_strx:I n_type:B n_sect:B~ n_desc:H n_value:W~")

    def record(self, fields: str) -> Record:
        return sized_record(fields, self.wide, self.order)

    def commands(self) -> Iterator[tuple[str, int, int, Record]]:
        """The name, offset, size and leading fields of each load command."""
        at = self.header_record.size
        for _ in range(self.header_record.read(self.blob)["ncmds"]):
            command, size = (self.blob.number(at + n, 4, self.order) for n in (0, 4))
            name, fields = _COMMANDS.get(command & 0xFF, (f"load command {command:#x}", ""))
            record = self.record(f"cmd:I cmdsize:I~ {fields}")
            if size < record.size:
                raise Malformed(f"{name} at {at:#x} is too short")
            yield name, at, size, record
            at += size
