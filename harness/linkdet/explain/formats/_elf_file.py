"""An ELF file's headers, for either class and byte order."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from linkdet.explain.blob import Blob, Malformed, Strings
from linkdet.explain.layout import MOST_PARTS
from linkdet.explain.records import Record

SYMTAB, STRTAB, RELA, HASH, DYNAMIC, NOTE, NOBITS, REL, DYNSYM = 2, 3, 4, 5, 6, 7, 8, 9, 11
POINTER_ARRAYS = (14, 15, 16)
GROUP, SYMTAB_SHNDX, RELR = 17, 18, 19
GNU_HASH, VERDEF, VERNEED, VERSYM = 0x6FFFFFF6, 0x6FFFFFFD, 0x6FFFFFFE, 0x6FFFFFFF
ALLOC, EXECUTE, STRINGS, TLS, COMPRESSED = 0x2, 0x4, 0x20, 0x400, 0x800
PT_LOAD, PT_DYNAMIC, PT_NOTE, PT_TLS = 1, 2, 4, 7
EM_MIPS, EM_ARM, EM_CUDA = 8, 40, 190

# `W` stands for a word of the file's class.
_HEADER = (
    "EI_MAG:4s EI_CLASS:B EI_DATA:B EI_VERSION:B EI_OSABI:B EI_ABIVERSION:B EI_PAD:7s e_type:H"
    " e_machine:H e_version:I e_entry:W~ e_phoff:W~ e_shoff:W~ e_flags:I e_ehsize:H e_phentsize:H"
    " e_phnum:H~ e_shentsize:H e_shnum:H~ e_shstrndx:H~"
)
_SECTION = (
    "sh_name:I sh_type:I sh_flags:W sh_addr:W~ sh_offset:W~ sh_size:W~ sh_link:I~ sh_info:I~"
    " sh_addralign:W sh_entsize:W"
)
_EXTENT = "p_offset:W~ p_vaddr:W~ p_paddr:W~ p_filesz:W~ p_memsz:W~"


class Section(NamedTuple):
    name_offset: int
    type: int
    flags: int
    address: int
    offset: int
    size: int
    link: int
    info: int
    alignment: int
    entry_size: int


class Sections(Sequence[Section]):
    """Kept as bytes: as objects, they would take three times the memory."""

    def __init__(self, record: Record, table: Blob) -> None:
        self._record, self._table = record, Blob.of(table.read(0, table.size))

    def __len__(self) -> int:
        return self._table.size // self._record.size

    def __getitem__(self, index: int) -> Section:  # type: ignore[override]
        return Section(*self._record.row(self._table, index * self._record.size))

    def __iter__(self) -> Iterator[Section]:
        return map(Section._make, self._record.rows(self._table))


class ElfFile:
    def __init__(self, blob: Blob) -> None:
        width, order = blob.exactly(4, 2)
        if width not in (1, 2) or order not in (1, 2):
            raise Malformed("its class or byte order is unknown")
        self.blob, self.wide, self.order = blob, width == 2, "<>"[order - 1]
        self.header_record = self.record(_HEADER)
        self.header = header = self.header_record.read(blob)
        self.machine: int = header["e_machine"]
        # Like an object, a cubin gives every section the address 0.
        self.relocatable = header["e_type"] == 1 or self.machine == EM_CUDA
        self.section_record = self.record(_SECTION)
        self.segment_record = self.record(
            f"p_type:I p_flags:I {_EXTENT} p_align:W"
            if self.wide
            else f"p_type:I {_EXTENT} p_flags:I p_align:W"
        )
        self.sections: Sequence[Section] = []
        names_index = header["e_shstrndx"]
        if header["e_shoff"]:
            # Counts that do not fit the header are kept in the null section.
            null = Section(*self.section_record.row(blob, header["e_shoff"]))
            count = header["e_shnum"] or null.size
            if count > MOST_PARTS:
                raise Malformed(f"it has more than {MOST_PARTS:,} sections")
            table = blob.window(header["e_shoff"], count * self.section_record.size)
            self.sections = Sections(self.section_record, table)
            names_index = null.link if names_index == 0xFFFF else names_index
        self.segments = [
            self.segment_record.read(blob, header["e_phoff"] + n * self.segment_record.size)
            for n in range(header["e_phnum"])
        ]
        self._first_of_type: dict[int, int] = {}
        for index, section in enumerate(self.sections):
            self._first_of_type.setdefault(section.type, index)
        self._strings: dict[int, Strings] = {}
        self.names_index: int = names_index
        self.section_name = self.strings(names_index)

    def record(self, fields: str) -> Record:
        return Record(fields.replace(":W", ":Q" if self.wide else ":I"), self.order)

    def data(self, index: int) -> Blob:
        if not 0 < index < len(self.sections) or self.sections[index].type == NOBITS:
            return Blob.of(b"")
        return self.blob.window(self.sections[index].offset, self.sections[index].size)

    def strings(self, index: int) -> Strings:
        if index not in self._strings:
            self._strings[index] = Strings(self.data(index))
        return self._strings[index]

    def name(self, index: int) -> bytes:
        known = 0 < index < len(self.sections)
        return self.section_name(self.sections[index].name_offset) if known else b""

    def find(self, type: int) -> int:
        """The index of the first section of a type, or 0."""
        return self._first_of_type.get(type, 0)
