"""PE images and COFF objects."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Any

from linkdet.binary.blob import Blob, Malformed, Strings
from linkdet.binary.records import Record, Row
from linkdet.explain.structure.layout import Part, Role, header
from linkdet.explain.structure.names import decoded
from linkdet.explain.structure.pieces import Pieces
from linkdet.explain.structure.table import Table

NAME = "pe"

_I386, _AMD64, _ARM, _ARM64, _ARM64EC = 0x14C, 0x8664, 0x1C4, 0xAA64, 0xA641
_CODE, _UNINITIALISED = 0x20, 0x80
_EXPORTS, _CERTIFICATES, _DEBUG = 0, 4, 6
_CODEVIEW, _REPRO = 2, 16
_EXTERNAL, _STATIC = 2, 3
_FOLLOWS_LAYOUT = re.compile("Size|Address|Pointer|Base|Number")
_DIRECTORIES = (
    "export import resource exception certificate relocation debug architecture globalptr tls"
    " load-config bound-import iat delay-import clr reserved"
)
_SYMBOL = Record("Name:8s Value:I~ SectionNumber:h~ Type:H StorageClass:B NumberOfAuxSymbols:B")
_RELOCATION = Record("VirtualAddress:I~ SymbolTableIndex:I~ Type:H")
_PDB_LINK = Record("Signature:4s Guid:16s Age:I")


def recognises(head: bytes) -> bool:
    # An object has no magic number: it starts with its machine, and has no optional header.
    machine = int.from_bytes(head[:2], "little")
    is_object = machine in (_I386, _AMD64, _ARM, _ARM64, _ARM64EC) and head[16:18] == b"\0\0"
    return is_object or (head.startswith(b"MZ") and b"\0" in head)


def parts(blob: Blob) -> list[Part]:
    return list(_Reader(blob).parts())


def defined_names(blob: Blob) -> Iterator[bytes]:
    reader = _Reader(blob)
    return (reader.name(row[0]) for _, row in reader.symbols())


def _record(name: str) -> Record:
    """pefile knows each structure's fields. Its parser would hold the whole file in memory."""
    import pefile

    fields = (field.split(",") for field in getattr(pefile.PE, f"__IMAGE_{name}_format__")[1])
    words = (f"{names[-1].removeprefix('Misc_')}:{code}" for code, *names in fields)
    return Record(" ".join(word + "~" * bool(_FOLLOWS_LAYOUT.search(word)) for word in words))


class _Reader:
    def __init__(self, blob: Blob) -> None:
        self.blob = blob
        self.is_image = blob.read(0, 2) == b"MZ"
        self.start = blob.number(0x3C, 4) + 4 if self.is_image else 0
        if self.is_image and blob.read(self.start - 4, 4) != b"PE\0\0":
            raise Malformed("it has no PE signature")
        self.file_record, self.section_record = _record("FILE_HEADER"), _record("SECTION_HEADER")
        self.file = file = self.file_record.read(blob, self.start)
        self.sections_at = self.start + self.file_record.size + file["SizeOfOptionalHeader"]
        self.sections = [
            self.section_record.read(blob, self.sections_at + n * self.section_record.size)
            for n in range(file["NumberOfSections"])
        ]
        at = file["PointerToSymbolTable"]
        self.table = blob.window(at, file["NumberOfSymbols"] * _SYMBOL.size if at else 0)
        self.strings_at = at + self.table.size
        self.strings_size = blob.number(self.strings_at, 4) if at else 0
        self.strings = Strings(blob.window(self.strings_at, self.strings_size))

    def name(self, field: bytes) -> bytes:
        if field.startswith(b"\0\0\0\0"):
            return self.strings(int.from_bytes(field[4:], "little")) if any(field) else b""
        name = field.rstrip(b"\0")
        return self.strings(int(name[1:])) if name[:1] == b"/" and name[1:].isdigit() else name

    def _resolved(self, row: Row) -> Row:
        return (self.name(row[0]), *row[1:])

    def symbols(self) -> Iterator[tuple[int, Row]]:
        """Those that name a place in a section."""
        auxiliary = 0
        for index, row in enumerate(_SYMBOL.rows(self.table)):
            if auxiliary:
                auxiliary -= 1
                continue
            auxiliary = row[5]
            if row[2] > 0 and row[4] in (_EXTERNAL, _STATIC) and not row[0].startswith(b"."):
                yield index, row

    def _pieces(self, number: int, noun: str) -> Pieces:
        return Pieces(
            noun,
            lambda: ((row[1], 0, index) for index, row in self.symbols() if row[2] == number),
            lambda index: self.name(self.table.read(index * _SYMBOL.size, 8)),
        )

    def parts(self) -> Iterator[Part]:
        coff = header("COFF header", self.start, self.file_record)
        table = header("section headers", self.sections_at, self.section_record)
        table.size *= len(self.sections)
        table.table = Table(
            record=self.section_record, resolve=self._resolved, label=lambda _, row: row[0]
        )
        stamp = coff.mark("TimeDateStamp", Role.TIME)
        yield from (coff, stamp, table)
        for number, section in enumerate(self.sections, 1):
            yield from self._section(number, section)
        if self.strings_size:
            symbols = Table(
                record=_SYMBOL, resolve=self._resolved, label=lambda _, row: row[0], symbolic=True
            )
            at = self.file["PointerToSymbolTable"]
            yield Part(
                name="symbol table", offset=at, size=self.table.size, role=Role.TABLE, table=symbols
            )
            yield Part(
                name="string table",
                offset=self.strings_at,
                size=self.strings_size,
                role=Role.INDEX,
                separator=b"\0",
                follows=("symbol table", "section headers"),
            )
        if self.is_image:
            yield from self._image(stamp)

    def _section(self, number: int, section: dict[str, Any]) -> Iterator[Part]:
        name, flags = decoded(self.name(section["Name"])), section["Characteristics"]
        part = Part(name=name, offset=section["PointerToRawData"], size=section["SizeOfRawData"])
        part.kind, part.role = "section", Role.CODE if flags & _CODE else Role.DATA
        part.pieces = partial(self._pieces, number, "functions" if flags & _CODE else "symbols")
        if self.is_image:
            part.address, part.size = (
                section["VirtualAddress"],
                min(part.size, section["VirtualSize"]),
            )
        if not part.offset:
            part.size, part.memory_size = 0, section["VirtualSize"] or part.size
        if name == ".pdata" and self.is_image:
            end = "EndAddress:I~" if self.file["Machine"] == _AMD64 else ""
            record = Record(f"BeginAddress:I~ {end} UnwindData:I~")
            part.role = Role.TABLE
            part.table = Table(
                record=record, target=lambda row: row[0], label=lambda _, row: b"%#x" % row[-1]
            )
        elif name == ".reloc":
            part.role = Role.INDEX
        yield part
        if count := section["NumberOfRelocations"]:
            yield Part(
                name=f"{name} relocations",
                offset=section["PointerToRelocations"],
                size=count * _RELOCATION.size,
                role=Role.TABLE,
                follows=("symbol table",),
                table=Table(record=_RELOCATION),
            )

    def _image(self, stamp: Part) -> Iterator[Part]:
        dos = header("DOS header", 0, _record("DOS_HEADER"))
        yield dos
        yield Part(
            name="DOS stub", offset=dos.size, size=max(self.start - dos.size, 0), role=Role.HEADER
        )
        at = self.start + self.file_record.size
        record = _record(
            "OPTIONAL_HEADER64" if self.blob.number(at, 2) == 0x20B else "OPTIONAL_HEADER"
        )
        optional = header("optional header", at, record)
        yield from (optional, optional.mark("CheckSum", Role.DIGEST))

        entry, names = _record("DATA_DIRECTORY"), _DIRECTORIES.encode().split()
        table = header("data directories", at + record.size, entry)
        table.size *= min(record.read(self.blob, at)["NumberOfRvaAndSizes"], len(names))
        table.table = Table(record=entry, label=lambda index, _: names[index])
        yield table
        directories = dict(enumerate(entry.rows(self.blob.window(table.offset, table.size))))
        present = {index: row for index, row in directories.items() if all(row)}
        if _CERTIFICATES in present:
            offset, size = present[_CERTIFICATES]
            yield Part(name="certificates", offset=offset, size=size, role=Role.DIGEST)
        found = list(self._debug(*present[_DEBUG])) if _DEBUG in present else []
        if _EXPORTS in present:
            exports = header(
                "export directory", self._offset(present[_EXPORTS][0]), _record("EXPORT_DIRECTORY")
            )
            found += [exports, exports.mark("TimeDateStamp", Role.TIME)]
        # Under /Brepro the stamps hold a hash of the file.
        hashed = any(part.name == "repro hash" for part in found)
        for part in (stamp, *found):
            if part.role is Role.TIME and hashed:
                part.role = Role.DIGEST
        yield from found

    def _debug(self, address: int, size: int) -> Iterator[Part]:
        record = _record("DEBUG_DIRECTORY")
        directory = header("debug directory", self._offset(address), record)
        directory.size *= min(size // record.size, 32)
        yield directory
        for start in range(0, directory.size, record.size):
            yield directory.mark("TimeDateStamp", Role.TIME, start)
            entry = record.read(self.blob, directory.offset + start)
            at, length = entry["PointerToRawData"], entry["SizeOfData"]
            if entry["Type"] == _REPRO:
                yield Part(name="repro hash", offset=at, size=length, role=Role.DIGEST)
            elif entry["Type"] == _CODEVIEW and length >= _PDB_LINK.size:
                link = Part(name="PDB link", offset=at, size=length, holds_addresses=False)
                yield from (link, link.mark("Guid", Role.DIGEST, record=_PDB_LINK))

    def _offset(self, address: int) -> int:
        for section in self.sections:
            if 0 <= address - section["VirtualAddress"] < section["SizeOfRawData"]:
                return int(address - section["VirtualAddress"] + section["PointerToRawData"])
        raise Malformed(f"no section holds the address {address:#x}")
