"""PE images and COFF objects."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from linkdet.binary.blob import Blob
from linkdet.binary.pe import SYMBOL, PeFile, record_of
from linkdet.binary.records import Record, Row
from linkdet.explain.structure.layout import Part, Purpose, header, table_part
from linkdet.explain.structure.names import decoded
from linkdet.explain.structure.pieces import Pieces
from linkdet.explain.structure.table import Table

NAME = "pe"

_I386, _AMD64, _ARM, _ARM64, _ARM64EC = 0x14C, 0x8664, 0x1C4, 0xAA64, 0xA641
_CODE = 0x20
_EXPORTS, _CERTIFICATES, _DEBUG = 0, 4, 6
_CODEVIEW, _REPRO = 2, 16
_DIRECTORIES = (
    "export import resource exception certificate relocation debug architecture globalptr tls"
    " load-config bound-import iat delay-import clr reserved"
)
_RELOCATION = Record("VirtualAddress:I~ SymbolTableIndex:I~ Type:H")
_PDB_LINK = Record("Signature:4s Guid:16s Age:I")


def recognises(head: bytes) -> bool:
    # An object has no magic number: it starts with its machine, and has no optional header.
    machine = int.from_bytes(head[:2], "little")
    is_object = machine in (_I386, _AMD64, _ARM, _ARM64, _ARM64EC) and head[16:18] == b"\0\0"
    return is_object or (head.startswith(b"MZ") and b"\0" in head)


def parts(blob: Blob) -> Iterator[Part]:
    return _Reader(blob).parts()


def defined_names(blob: Blob) -> Iterator[bytes]:
    reader = _Reader(blob)
    return (reader.name(row[0]) for _, row in reader.symbols())


class _Reader(PeFile):
    def _resolved(self, row: Row) -> Row:
        return (self.name(row[0]), *row[1:])

    def _pieces(self, number: int, noun: str) -> Pieces:
        return Pieces(
            noun,
            lambda: ((row[1], 0, index) for index, row in self.symbols() if row[2] == number),
            lambda indexes: (self.name(self.table.read(n * SYMBOL.size, 8)) for n in indexes),
        )

    def parts(self) -> Iterator[Part]:
        coff = header("COFF header", self.start, self.file_record)
        stamp = coff.mark("TimeDateStamp", Purpose.TIME)
        yield from (coff, stamp)
        rows = Table(record=self.section_record, resolve=self._resolved, label=lambda _, r: r[0])
        count = len(self.sections)
        yield table_part("section headers", self.sections_at, count, rows, Purpose.HEADER)
        for number, section in enumerate(self.sections, 1):
            yield from self._section(number, section)
        if self.strings_size:
            symbols = Table(
                record=SYMBOL, resolve=self._resolved, label=lambda _, row: row[0], symbolic=True
            )
            at, count = self.file["PointerToSymbolTable"], self.file["NumberOfSymbols"]
            yield table_part("symbol table", at, count, symbols, Purpose.TABLE)
            yield Part(
                name="string table",
                offset=self.strings_at,
                size=self.strings_size,
                purpose=Purpose.INDEX,
                separator=b"\0",
                follows=("symbol table", "section headers"),
            )
        if self.is_image:
            yield from self._image(stamp)

    def _section(self, number: int, section: dict[str, Any]) -> Iterator[Part]:
        name, flags = decoded(self.name(section["Name"])), section["Characteristics"]
        part = Part(name=name, offset=section["PointerToRawData"], size=section["SizeOfRawData"])
        part.kind, part.purpose = "section", Purpose.CODE if flags & _CODE else Purpose.DATA
        part.pieces = partial(self._pieces, number, "functions" if flags & _CODE else "symbols")
        if self.is_image:
            part.address = section["VirtualAddress"]
            part.size = min(part.size, section["VirtualSize"])
        if not part.offset:
            part.size, part.memory_size = 0, section["VirtualSize"] or part.size
        if name == ".pdata" and self.is_image:
            end = "EndAddress:I~" if self.file["Machine"] == _AMD64 else ""
            record = Record(f"BeginAddress:I~ {end} UnwindData:I~")
            part.purpose = Purpose.TABLE
            part.table = Table(
                record=record, target=lambda row: row[0], label=lambda _, row: b"%#x" % row[-1]
            )
        elif name == ".reloc":
            part.purpose = Purpose.INDEX
        yield part
        if count := section["NumberOfRelocations"]:
            at, table = section["PointerToRelocations"], Table(record=_RELOCATION)
            relocations = table_part(f"{name} relocations", at, count, table, Purpose.TABLE)
            relocations.follows = ("symbol table",)
            yield relocations

    def _image(self, stamp: Part) -> Iterator[Part]:
        dos = header("DOS header", 0, record_of("DOS_HEADER"))
        yield dos
        stub_size = max(self.start - dos.size, 0)
        yield Part(name="DOS stub", offset=dos.size, size=stub_size, purpose=Purpose.HEADER)
        at = self.start + self.file_record.size
        is_wide = self.blob.number(at, 2) == 0x20B
        record = record_of("OPTIONAL_HEADER64" if is_wide else "OPTIONAL_HEADER")
        optional = header("optional header", at, record)
        yield from (optional, optional.mark("CheckSum", Purpose.DIGEST))

        entry, names = record_of("DATA_DIRECTORY"), _DIRECTORIES.encode().split()
        count = min(record.read(self.blob, at)["NumberOfRvaAndSizes"], len(names))
        rows = Table(record=entry, label=lambda index, _: names[index])
        table = table_part("data directories", at + record.size, count, rows, Purpose.HEADER)
        yield table
        directories = entry.rows(self.blob.window(table.offset, table.size))
        present = {index: row for index, row in enumerate(directories) if all(row)}
        if _CERTIFICATES in present:
            offset, size = present[_CERTIFICATES]
            yield Part(name="certificates", offset=offset, size=size, purpose=Purpose.DIGEST)
        found = list(self._debug(*present[_DEBUG])) if _DEBUG in present else []
        if _EXPORTS in present:
            offset = self.offset_of(present[_EXPORTS][0])
            exports = header("export directory", offset, record_of("EXPORT_DIRECTORY"))
            found += [exports, exports.mark("TimeDateStamp", Purpose.TIME)]
        # Under /Brepro the stamps hold a hash of the file.
        hashed = any(part.name == "repro hash" for part in found)
        for part in (stamp, *found):
            if part.purpose is Purpose.TIME and hashed:
                part.purpose = Purpose.DIGEST
        yield from found

    def _debug(self, address: int, size: int) -> Iterator[Part]:
        record = record_of("DEBUG_DIRECTORY")
        directory = header("debug directory", self.offset_of(address), record)
        directory.size *= min(size // record.size, 32)
        yield directory
        for start in range(0, directory.size, record.size):
            yield directory.mark("TimeDateStamp", Purpose.TIME, start)
            entry = record.read(self.blob, directory.offset + start)
            at, length = entry["PointerToRawData"], entry["SizeOfData"]
            if entry["Type"] == _REPRO:
                yield Part(name="repro hash", offset=at, size=length, purpose=Purpose.DIGEST)
            elif entry["Type"] == _CODEVIEW and length >= _PDB_LINK.size:
                link = Part(name="PDB link", offset=at, size=length, holds_addresses=False)
                yield from (link, link.mark("Guid", Purpose.DIGEST, record=_PDB_LINK))
