"""The headers, sections and symbols of PE images and COFF objects."""

import re
from collections.abc import Iterator
from functools import cache

from linkdet.binary.blob import Blob, Malformed, Strings
from linkdet.binary.records import Record, Row

SYMBOL = Record("Name:8s Value:I~ SectionNumber:h~ Type:H StorageClass:B NumberOfAuxSymbols:B")
_EXTERNAL, _STATIC = 2, 3
_FOLLOWS_LAYOUT = re.compile("Size|Address|Pointer|Base|Number")


@cache
def record_of(name: str) -> Record:
    """A structure as pefile defines it. Its parser would hold the whole file in memory."""
    import pefile

    fields = (field.split(",") for field in getattr(pefile.PE, f"__IMAGE_{name}_format__")[1])
    words = (f"{names[-1].removeprefix('Misc_')}:{code}" for code, *names in fields)
    return Record(" ".join(f"{word}~" if _FOLLOWS_LAYOUT.search(word) else word for word in words))


class PeFile:
    def __init__(self, blob: Blob) -> None:
        self.blob = blob
        self.is_image = blob.read(0, 2) == b"MZ"
        self.start = blob.number(0x3C, 4) + 4 if self.is_image else 0
        if self.is_image and blob.read(self.start - 4, 4) != b"PE\0\0":
            raise Malformed("it has no PE signature")
        self.file_record = record_of("FILE_HEADER")
        self.section_record = record_of("SECTION_HEADER")
        self.file = file = self.file_record.read(blob, self.start)
        self.sections_at = self.start + self.file_record.size + file["SizeOfOptionalHeader"]
        self.sections = [
            self.section_record.read(blob, self.sections_at + n * self.section_record.size)
            for n in range(file["NumberOfSections"])
        ]
        at = file["PointerToSymbolTable"]
        self.table = blob.window(at, file["NumberOfSymbols"] * SYMBOL.size if at else 0)
        self.strings_at = at + self.table.size
        self.strings_size = blob.number(self.strings_at, 4) if at else 0
        self.strings = Strings(blob.window(self.strings_at, self.strings_size))

    def name(self, field: bytes) -> bytes:
        """The name in a symbol's or a section's eight bytes. A long one is in the string table."""
        if field.startswith(b"\0\0\0\0"):
            return self.strings(int.from_bytes(field[4:], "little")) if any(field) else b""
        name = field.rstrip(b"\0")
        return self.strings(int(name[1:])) if name[:1] == b"/" and name[1:].isdigit() else name

    def symbols(self) -> Iterator[tuple[int, Row]]:
        """The index and the row of each symbol that names a place in a section."""
        auxiliary = 0
        for index, row in enumerate(SYMBOL.rows(self.table)):
            if auxiliary:
                auxiliary -= 1
                continue
            auxiliary = row[5]
            if row[2] > 0 and row[4] in (_EXTERNAL, _STATIC) and not row[0].startswith(b"."):
                yield index, row

    def offset_of(self, address: int) -> int:
        for section in self.sections:
            if 0 <= address - section["VirtualAddress"] < section["SizeOfRawData"]:
                return int(address - section["VirtualAddress"] + section["PointerToRawData"])
        raise Malformed(f"no section holds the address {address:#x}")
