"""An ELF file's headers, sections, segments and notes, for either class and byte order."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, Literal, NamedTuple

from linkdet.binary.blob import Blob, Malformed, Strings
from linkdet.binary.records import Record, aligned, sized_record

MAGIC = b"\x7fELF"
# The types of sections, and then their flags.
SYMTAB, STRTAB, RELA, HASH, DYNAMIC, NOTE, NOBITS, REL, DYNSYM = 2, 3, 4, 5, 6, 7, 8, 9, 11
POINTER_ARRAYS = (14, 15, 16)
GROUP, SYMTAB_SHNDX, RELR = 17, 18, 19
GNU_HASH, VERDEF, VERNEED, VERSYM = 0x6FFFFFF6, 0x6FFFFFFD, 0x6FFFFFFE, 0x6FFFFFFF
ALLOC, EXECUTE, STRINGS, TLS, COMPRESSED = 0x2, 0x4, 0x20, 0x400, 0x800
PT_LOAD, PT_DYNAMIC, PT_INTERP, PT_NOTE, PT_TLS = 1, 2, 3, 4, 7
NT_GNU_BUILD_ID, NT_GO_BUILD_ID = 3, 4
EM_386, EM_MIPS, EM_ARM, EM_X86_64, EM_AARCH64, EM_CUDA = 3, 8, 40, 62, 183, 190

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
# In place of a count or an index that does not fit the header. The null section holds it.
EXTENDED = 0xFFFF
_MOST_SEGMENTS = 1 << 17
_MOST_NOTES = 1000
_LLVM_DEPENDENT_LIBRARIES = 0x6FFF4C04
# By word size, byte order and e_machine.
MACHINES = {
    (64, "little", 62): "x86_64",
    (64, "little", 183): "aarch64",
    (32, "little", 40): "arm",
    (64, "little", 243): "riscv64",
    (32, "little", 3): "i686",
    (64, "little", 258): "loongarch64",
    (64, "big", 21): "powerpc64",
    (64, "little", 21): "powerpc64le",
    (64, "big", 22): "s390x",
    (32, "little", 243): "riscv32",
    (32, "little", 62): "x32",
    (32, "big", 40): "armeb",
}


def machine_of(header: bytes) -> str | None:
    if header[:4] != MAGIC or len(header) < 20:
        return None
    order: Literal["big", "little"] = "big" if header[5] == 2 else "little"
    return MACHINES.get((header[4] * 32, order, int.from_bytes(header[18:20], order)))


class Note(NamedTuple):
    owner: bytes
    type: int
    # Where the note and its description start in the file, and the description's size.
    offset: int
    start: int
    size: int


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
        self._record, self._table = record, Blob.of(table[:])

    def __len__(self) -> int:
        return self._table.size // self._record.size

    def __getitem__(self, index: int) -> Section:  # type: ignore[override]
        return Section(*self._record.row(self._table, index * self._record.size))

    def __iter__(self) -> Iterator[Section]:
        return map(Section._make, self._record.rows(self._table))


class ElfFile:
    def __init__(self, blob: Blob) -> None:
        if blob.read(0, 4) != MAGIC:
            raise Malformed("it is not an ELF file")
        width, order = blob.exactly(4, 2)
        if width not in (1, 2) or order not in (1, 2):
            raise Malformed("its class or byte order is unknown")
        self.blob, self.wide, self.order = blob, width == 2, "<>"[order - 1]
        self.word_size = 8 if self.wide else 4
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
        # Class, byte order and processor: files must agree in these to be linked together.
        self.target = blob.read(4, 2) + blob.read(18, 2)
        self.note_record = self.record("n_namesz:I n_descsz:I n_type:I")
        self.sections: Sequence[Section] = []
        self.names_index: int = header["e_shstrndx"]
        self._segment_count: int = header["e_phnum"]
        if header["e_shoff"]:
            null = Section(*self.section_record.row(blob, header["e_shoff"]))
            size = (header["e_shnum"] or null.size) * self.section_record.size
            self.sections = Sections(self.section_record, blob.window(header["e_shoff"], size))
            if self.names_index == EXTENDED:
                self.names_index = null.link
            if self._segment_count == EXTENDED:
                self._segment_count = null.info or EXTENDED
        self._strings: dict[int, Strings] = {}
        self.section_name = self.strings(self.names_index)

    @cached_property
    def segments(self) -> list[dict[str, Any]]:
        """Each program header, by the names of its fields."""
        if self._segment_count > _MOST_SEGMENTS:
            raise Malformed(f"it has more than {_MOST_SEGMENTS:,} segments")
        record, start = self.segment_record, self.header["e_phoff"]
        return [record.read(self.blob, start + n * record.size) for n in range(self._segment_count)]

    @cached_property
    def loads(self) -> list[dict[str, Any]]:
        return [segment for segment in self.segments if segment["p_type"] == PT_LOAD]

    @cached_property
    def _first_of_type(self) -> dict[int, int]:
        found: dict[int, int] = {}
        for index, section in enumerate(self.sections):
            found.setdefault(section.type, index)
        return found

    def record(self, fields: str) -> Record:
        return sized_record(fields, self.wide, self.order)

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

    def named(self, name: bytes) -> int:
        """The index of the first section with a name, or 0."""
        return next((index for index, each in enumerate(self.names()) if each == name), 0)

    def names(self) -> Iterator[bytes]:
        return (self.section_name(section.name_offset) for section in self.sections)

    def segment_data(self, type: int) -> Blob | None:
        """The bytes of the first segment of a type."""
        found = (segment for segment in self.segments if segment["p_type"] == type)
        return next((self.blob.window(s["p_offset"], s["p_filesz"]) for s in found), None)

    def offset_of(self, address: int) -> int | None:
        for segment in self.loads:
            if 0 <= address - segment["p_vaddr"] < segment["p_filesz"]:
                return int(address - segment["p_vaddr"] + segment["p_offset"])
        return None

    def interpreter(self) -> bytes | None:
        data = self.segment_data(PT_INTERP)
        return data.read(0, 4096).partition(b"\0")[0] if data else None

    def dependent_libraries(self) -> list[bytes]:
        """What `#pragma comment(lib, ...)` asked for."""
        return self.data(self.find(_LLVM_DEPENDENT_LIBRARIES))[:].split(b"\0")[:-1]

    def notes(self, offset: int, size: int, alignment: int) -> Iterator[Note]:
        """The notes of one section or segment, up to the first damaged one."""
        data, record = self.blob.window(offset, size), self.note_record
        at, step = 0, 8 if alignment == 8 else 4
        for _ in range(_MOST_NOTES):
            if at + record.size > size:
                return
            name_size, length, type = record.row(data, at)
            owner = data.read(at + record.size, min(name_size, 64)).partition(b"\0")[0]
            start = at + aligned(record.size + name_size, step)
            if start + length > size:
                return
            yield Note(owner, type, offset + at, offset + start, length)
            at = start + aligned(length, step)

    def build_id(self) -> bytes | None:
        areas = [(s.offset, s.size, s.alignment) for s in self.sections if s.type == NOTE] or [
            (s["p_offset"], s["p_filesz"], s["p_align"])
            for s in self.segments
            if s["p_type"] == PT_NOTE
        ]
        for note in (note for area in areas for note in self.notes(*area)):
            if (note.owner, note.type) == (b"GNU", NT_GNU_BUILD_ID):
                return self.blob.read(note.start, note.size)
        return None
