"""Mach-O, 32- and 64-bit, and universal files."""

import struct
from collections.abc import Iterator
from functools import partial
from typing import Any

from linkdet.binary.blob import Blob, Malformed, Strings
from linkdet.binary.records import Record, Row
from linkdet.explain.structure.layout import MOST_PARTS, Part, Role, header
from linkdet.explain.structure.names import decoded
from linkdet.explain.structure.pieces import Pieces
from linkdet.explain.structure.table import Table

NAME = "macho"

_MAGICS = {
    struct.pack(f"{order}I", 0xFEEDFACE + wide): (wide, order)
    for wide in (False, True)
    for order in "<>"
}
_UNIVERSAL = b"\xca\xfe\xba\xbe"
_CPUS = {7: "i386", 0x1000007: "x86_64", 12: "arm", 0x100000C: "arm64", 18: "ppc"}
_SYMBOLS = "symbol table"
_ZEROFILL, _CSTRINGS = (0x1, 0xC, 0x12), 0x2
_INSTRUCTIONS, _DEBUG = 0x80000400, 0x02000000
_STAB, _OBJECT_STAB, _IN_SECTION = 0xE0, 0x66, 0x0E

# `W` stands for a word of the file's width.
_HEADER = "magic:I cputype:I cpusubtype:I filetype:I ncmds:I~ sizeofcmds:I~ flags:I"
_SEGMENT = (
    "segname:16s vmaddr:W~ vmsize:W~ fileoff:W~ filesize:W~ maxprot:I initprot:I nsects:I~ flags:I"
)
_SECTION = (
    "sectname:16s segname:16s addr:W~ size:W~ offset:I~ align:I reloff:I~ nreloc:I~ flags:I"
    " reserved1:I~ reserved2:I"
)
_DYLD_INFO = ("rebase", "bind", "weak_bind", "lazy_bind", "export")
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
    0x22: ("LC_DYLD_INFO", " ".join(f"{kind}_off:I~ {kind}_size:I~" for kind in _DYLD_INFO)),
    0x28: ("LC_MAIN", "entryoff:Q~ stacksize:Q"),
    0x32: ("LC_BUILD_VERSION", "platform:I minos:I sdk:I ntools:I"),
} | {command: (name, "dataoff:I~ datasize:I~") for command, name in _LINKEDIT.items()}


def recognises(head: bytes) -> bool:
    # A Java class starts like a universal file, but its version is larger than any count.
    universal = head.startswith(_UNIVERSAL) and int.from_bytes(head[4:8], "big") < 32
    return universal or head[:4] in _MAGICS


def parts(blob: Blob) -> list[Part]:
    return list(_slices(blob) if blob.read(0, 4) == _UNIVERSAL else _Reader(blob).parts())


def defined_names(blob: Blob) -> Iterator[bytes]:
    reader = _Reader(blob)
    list(reader.parts())
    return (reader.strings(row[0]) for row in reader.defined())


def _slices(blob: Blob) -> Iterator[Part]:
    yield header("universal header", 0, Record("magic:I nfat_arch:I", ">"))
    record = Record("cputype:I cpusubtype:I offset:I~ size:I~ align:I", ">")
    for at in range(8, 8 + blob.number(4, 4, ">") * record.size, record.size):
        cpu, _, offset, size, _ = record.row(blob, at)
        yield header("slice header", at, record)
        name = f"{_CPUS.get(cpu, hex(cpu))} slice"
        yield Part(name=name, offset=offset, size=size, kind="slice", is_file=True)


class _Reader:
    def __init__(self, blob: Blob) -> None:
        self.blob = blob
        self.wide, self.order = _MAGICS[blob.read(0, 4)]
        self.symbol = self._record("n_strx:I n_type:B n_sect:B~ n_desc:H n_value:W~")
        self.table, self.strings = Blob.of(b""), Strings(Blob.of(b""))
        self._sections = 0

    def _record(self, fields: str) -> Record:
        return Record(fields.replace(":W", ":Q" if self.wide else ":I"), self.order)

    def defined(self) -> Iterator[Row]:
        rows = self.symbol.rows(self.table)
        return (row for row in rows if row[1] & (_STAB | _IN_SECTION) == _IN_SECTION)

    def parts(self) -> Iterator[Part]:
        record = self._record(_HEADER + " reserved:I" * self.wide)
        yield header("Mach-O header", 0, record)
        at, count = record.size, record.read(self.blob)["ncmds"]
        for _ in range(min(count, MOST_PARTS)):
            command, size = (self.blob.number(at + n, 4, self.order) for n in (0, 4))
            name, fields = _COMMANDS.get(command & 0xFF, (f"load command {command:#x}", ""))
            record = self._record(f"cmd:I cmdsize:I~ {fields}")
            if size < record.size:
                raise Malformed(f"{name} at {at:#x} is too short")
            part, values = header(name, at, record), record.read(self.blob, at)
            yield part
            if "segname" in values:
                part.tag = _name(values["segname"])
                yield from self._segment(part, values["nsects"])
            else:
                rest = Part(name=name, tag="text", offset=at + part.size, size=size - part.size)
                rest.role, rest.holds_addresses = Role.HEADER, "name" not in values
                yield rest
                yield from self._contents(part, values)
            at += size

    def _segment(self, command: Part, count: int) -> Iterator[Part]:
        record = self._record(_SECTION + " reserved3:I" * self.wide)
        table = header("section headers", command.offset + command.size, record)
        table.size, table.tag = record.size * count, command.tag
        table.table = Table(record=record, label=lambda _, row: row[0].rstrip(b"\0"))
        yield table
        for row in record.rows(self.blob.window(table.offset, min(count, 255) * record.size)):
            self._sections += 1
            yield from self._section(dict(zip(record.names, row, strict=True)))

    def _section(self, section: dict[str, Any]) -> Iterator[Part]:
        name, flags = _name(section["sectname"]), section["flags"]
        part = Part(name=name, offset=section["offset"], size=section["size"], kind="section")
        part.tag = part.segment = _name(section["segname"])
        part.address = None if flags & _DEBUG else section["addr"]
        part.synthetic = name in ("__got", "__stubs", "__stub_helper", "__la_symbol_ptr")
        if flags & 0xFF in _ZEROFILL or not part.offset:
            part.size, part.memory_size = 0, part.size
        if flags & 0xFF == _CSTRINGS or name == "__debug_str":
            part.separator, part.holds_addresses = b"\0", False
        elif name in ("__unwind_info", "__eh_frame"):
            part.role = Role.INDEX
        else:
            part.role = Role.CODE if flags & _INSTRUCTIONS else Role.DATA
            noun = "functions" if flags & _INSTRUCTIONS else "symbols"
            part.pieces = partial(
                self._pieces, self._sections, section["addr"], section["size"], noun
            )
        yield part
        relocations = self._record("r_address:I~ r_info:I~")
        yield _table(
            f"{name} relocations", section["reloff"], section["nreloc"], Table(record=relocations)
        )

    def _pieces(self, number: int, address: int, size: int, noun: str) -> Pieces:
        def rows() -> Iterator[tuple[int, int, int]]:
            for name, _, section, _, value in self.defined():
                if section == number and 0 <= value - address < size:
                    yield value - address, 0, name

        return Pieces(noun, rows, self.strings)

    def _contents(self, command: Part, values: dict[str, Any]) -> Iterator[Part]:
        """The parts that a load command holds or points at."""
        if "uuid" in values:
            yield command.mark("uuid", Role.DIGEST)
        elif "timestamp" in values:
            yield command.mark("timestamp", Role.TIME)
        elif "symoff" in values:
            yield from self._symbols(values)
        elif "indirectsymoff" in values:
            table = Table(record=self._record("symbol:I~"), slots=True)
            yield _table(
                "indirect symbols", values["indirectsymoff"], values["nindirectsyms"], table
            )
        elif "rebase_off" in values:
            for kind in _DYLD_INFO:
                yield _linkedit(f"{kind} info", values[f"{kind}_off"], values[f"{kind}_size"])
        elif "dataoff" in values:
            name = command.name.removeprefix("LC_").lower().replace("_", " ")
            yield _linkedit(name, values["dataoff"], values["datasize"])

    def _symbols(self, values: dict[str, Any]) -> Iterator[Part]:
        self.table = self.blob.window(values["symoff"], values["nsyms"] * self.symbol.size)
        self.strings = Strings(self.blob.window(values["stroff"], values["strsize"]))
        table = Table(
            record=self.symbol,
            resolve=lambda row: (self.strings(row[0]), *row[1:]),
            label=lambda _, row: row[0],
            symbolic=True,
        )
        symbols = _table(_SYMBOLS, values["symoff"], values["nsyms"], table)
        names = _linkedit("string table", values["stroff"], values["strsize"])
        names.separator, names.holds_addresses = b"\0", False
        yield from (symbols, names)
        # The debug map records when each object was last changed.
        for index, row in enumerate(self.symbol.rows(self.table)):
            if row[1] == _OBJECT_STAB:
                yield symbols.mark("n_value", Role.TIME, index * self.symbol.size)


def _name(field: bytes) -> str:
    return decoded(field.rstrip(b"\0"))


def _table(name: str, offset: int, count: int, table: Table) -> Part:
    part = Part(name=name, offset=offset, size=count * table.record.size, table=table)
    part.role, part.follows = Role.TABLE, () if name == _SYMBOLS else (_SYMBOLS,)
    return part


def _linkedit(name: str, offset: int, size: int) -> Part:
    role = Role.DIGEST if name == "code signature" else Role.INDEX
    return Part(name=name, offset=offset, size=size, role=role, follows=(_SYMBOLS,))
