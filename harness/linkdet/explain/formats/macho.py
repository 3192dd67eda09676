"""Mach-O, 32- and 64-bit, and universal files."""

from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import Any

from linkdet.binary import macho
from linkdet.binary.blob import Blob, Strings
from linkdet.binary.records import Row
from linkdet.explain.structure.layout import MOST_PARTS, Part, Purpose, header, table_part
from linkdet.explain.structure.names import decoded
from linkdet.explain.structure.pieces import PieceRow, Pieces
from linkdet.explain.structure.table import Table

NAME = "macho"

_CPUS = {7: "i386", 0x1000007: "x86_64", 12: "arm", 0x100000C: "arm64", 18: "ppc"}
_SYMBOLS = "symbol table"
_ZEROFILL, _CSTRINGS = (0x1, 0xC, 0x12), 0x2
_INSTRUCTIONS, _DEBUG = 0x80000400, 0x02000000
_STAB, _OBJECT_STAB, _IN_SECTION = 0xE0, 0x66, 0x0E


def recognises(head: bytes) -> bool:
    return macho.is_universal(head) or macho.is_macho(head)


def parts(blob: Blob) -> Iterator[Part]:
    return _slices(blob) if macho.is_universal(blob.read(0, 8)) else _Reader(blob).parts()


def defined_names(blob: Blob) -> Iterator[bytes]:
    reader = _Reader(blob)
    # Walking the load commands finds the symbol table.
    list(reader.parts())
    return (reader.strings(row[0]) for row in reader.defined())


def _slices(blob: Blob) -> Iterator[Part]:
    yield header("universal header", 0, macho.UNIVERSAL_HEADER)
    for at, record in macho.slice_headers(blob):
        cpu, _, offset, size, *_ = record.row(blob, at)
        yield header("slice header", at, record)
        name = f"{_CPUS.get(cpu, hex(cpu))} slice"
        yield Part(name=name, offset=offset, size=size, kind="slice", is_file=True)


class _Reader(macho.MachOFile):
    def __init__(self, blob: Blob) -> None:
        super().__init__(blob)
        self.table, self.strings = Blob.of(b""), Strings(Blob.of(b""))
        self._sections = 0

    def defined(self) -> Iterator[Row]:
        rows = self.symbol.rows(self.table)
        return (row for row in rows if row[1] & (_STAB | _IN_SECTION) == _IN_SECTION)

    def parts(self) -> Iterator[Part]:
        yield header("Mach-O header", 0, self.header_record)
        for name, at, size, record in islice(self.commands(), MOST_PARTS):
            part, values = header(name, at, record), record.read(self.blob, at)
            yield part
            if "segname" in values:
                part.tag = _name(values["segname"])
                yield from self._segment(part, values["nsects"])
            else:
                rest = Part(name=name, tag="text", offset=at + part.size, size=size - part.size)
                rest.purpose, rest.holds_addresses = Purpose.HEADER, "name" not in values
                yield rest
                yield from self._contents(part, values)

    def _segment(self, command: Part, count: int) -> Iterator[Part]:
        record, at = self.section_record, command.offset + command.size
        table = Table(record=record, label=lambda _, row: row[0].rstrip(b"\0"))
        headers = table_part("section headers", at, count, table, Purpose.HEADER)
        headers.tag = command.tag
        yield headers
        for row in record.rows(self.blob.window(at, min(count, 255) * record.size)):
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
            part.purpose = Purpose.INDEX
        else:
            part.purpose = Purpose.CODE if flags & _INSTRUCTIONS else Purpose.DATA
            noun = "functions" if flags & _INSTRUCTIONS else "symbols"
            part.pieces = partial(
                self._pieces, self._sections, section["addr"], section["size"], noun
            )
        yield part
        relocations = Table(record=self.record("r_address:I~ r_info:I~"))
        yield _table(f"{name} relocations", section["reloff"], section["nreloc"], relocations)

    def _pieces(self, number: int, address: int, size: int, noun: str) -> Pieces:
        def rows() -> Iterator[PieceRow]:
            for name, _, section, _, value in self.defined():
                if section == number and 0 <= value - address < size:
                    yield value - address, 0, name

        return Pieces(noun, rows, self.strings.each)

    def _contents(self, command: Part, values: dict[str, Any]) -> Iterator[Part]:
        """The parts that a load command holds or points at."""
        if "uuid" in values:
            yield command.mark("uuid", Purpose.DIGEST)
        elif "timestamp" in values:
            yield command.mark("timestamp", Purpose.TIME)
        elif "symoff" in values:
            yield from self._symbols(values)
        elif "indirectsymoff" in values:
            table = Table(record=self.record("symbol:I~"), slots=True)
            yield _table(
                "indirect symbols", values["indirectsymoff"], values["nindirectsyms"], table
            )
        elif "rebase_off" in values:
            for kind in macho.DYLD_INFO:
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
                yield symbols.mark("n_value", Purpose.TIME, index * self.symbol.size)


def _name(field: bytes) -> str:
    return decoded(field.rstrip(b"\0"))


def _table(name: str, offset: int, count: int, table: Table) -> Part:
    part = table_part(name, offset, count, table, Purpose.TABLE)
    part.follows = () if name == _SYMBOLS else (_SYMBOLS,)
    return part


def _linkedit(name: str, offset: int, size: int) -> Part:
    purpose = Purpose.DIGEST if name == "code signature" else Purpose.INDEX
    return Part(name=name, offset=offset, size=size, purpose=purpose, follows=(_SYMBOLS,))
