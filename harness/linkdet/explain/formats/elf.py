"""ELF of both classes and byte orders, for any machine."""

import re
from collections.abc import Iterator
from functools import partial

from linkdet.binary import elf
from linkdet.binary.blob import Blob, Malformed
from linkdet.binary.unpack import unpack_compressed, unpack_zdebug
from linkdet.explain.formats import _elf_tables as tables
from linkdet.explain.formats._elf_symbols import Symbols, version_records
from linkdet.explain.structure.layout import MOST_PARTS, Part, Purpose, header, table_part
from linkdet.explain.structure.names import decoded
from linkdet.explain.structure.pieces import Pieces
from linkdet.explain.structure.table import Table

NAME = "elf"

_SECTION_HEADERS = "section headers"
_FATBINS = (".nv_fatbin", "__nv_relfatbin")
_GOTS = (".got", ".got.plt", ".toc")
_PLTS = (".plt", ".plt.got", ".plt.sec", ".iplt", ".glink")
_STRINGS = (".comment", ".interp", ".debug_str", ".debug_line_str", ".zdebug_str")
# Built from the code and its order.
_INDEXES = (".eh_frame_hdr", ".ARM.exidx", ".gdb_index", ".debug_names", ".sframe")
# GCC ends the names of its bytecode's sections with a random number, of any length.
_RANDOM_ENDING = re.compile(rb"\A(\.gnu\.(?:offload_)?lto_.*\.)[0-9a-f]+\Z")


def recognises(head: bytes) -> bool:
    return head.startswith(elf.MAGIC)


def parts(blob: Blob) -> Iterator[Part]:
    file = elf.ElfFile(blob)
    if len(file.sections) > MOST_PARTS:
        raise Malformed(f"it has more than {MOST_PARTS:,} sections")
    return _Reader(file).parts()


def defined_names(blob: Blob) -> Iterator[bytes]:
    file = elf.ElfFile(blob)
    return Symbols(file, file.find(elf.SYMTAB) if file.relocatable else 0).defined()


def _steady(name: bytes) -> bytes:
    """The name by which a section is paired and keyed. The string table still differs."""
    return _RANDOM_ENDING.sub(rb"\1*", name) if name.startswith(b".gnu.") else name


class _Reader:
    def __init__(self, file: elf.ElfFile) -> None:
        self.file = file
        self.names = [decoded(_steady(file.name(index))) for index in range(len(file.sections))]
        self._symbol_tables: dict[int, Symbols] = {}
        self._relocation_tables: dict[tuple[int, int, bool], Table] = {}
        self.symbols = self._symbols(file.find(elf.SYMTAB) or file.find(elf.DYNSYM))
        self._dynamic_relocations: list[tuple[Blob, Table]] = []
        self._loads = file.loads[:64]
        self._words = Table(record=file.record("word:I~"))
        # By section index: the signature of its group, and the tables that take names from it.
        self._tags: dict[int, str] = {}
        self._users: dict[int, tuple[str, ...]] = {}
        for index, section in enumerate(file.sections):
            if section.type == elf.GROUP:
                signature = decoded(self._symbols(section.link).name(section.info))
                members = [row[0] for row in self._words.record.rows(file.data(index))][1:]
                self._tags |= dict.fromkeys([index, *members], signature)
            elif section.type in (elf.SYMTAB, elf.DYNSYM, elf.DYNAMIC, elf.VERDEF, elf.VERNEED):
                earlier = self._users.get(section.link, ())[:8]
                self._users[section.link] = (*earlier, self.names[index])

    def _symbols(self, index: int) -> Symbols:
        if index not in self._symbol_tables:
            self._symbol_tables[index] = Symbols(self.file, index)
        return self._symbol_tables[index]

    def parts(self) -> Iterator[Part]:
        file = self.file
        if len(file.sections) < 2:
            yield from self._segments()
        yield header("ELF header", 0, file.header_record)
        if count := len(file.segments):
            table = Table(
                record=file.segment_record,
                label=lambda _, row: tables.segment_type(row[0]).encode(),
            )
            at = file.header["e_phoff"]
            yield table_part("program headers", at, count, table, Purpose.HEADER)
        if count := len(file.sections):
            table = Table(
                record=file.section_record,
                resolve=lambda row: (_steady(file.section_name(row[0])), *row[1:]),
                label=lambda _, row: row[0] or b"null",
            )
            yield table_part(_SECTION_HEADERS, file.header["e_shoff"], count, table, Purpose.HEADER)
        for index, section in enumerate(file.sections):
            if index and section.type:
                yield from self._section(index, section)

    def _segments(self) -> Iterator[Part]:
        """The segments as parts, for a file whose section headers are stripped."""
        for number, segment in enumerate(self.file.segments):
            kind = segment["p_type"]
            part = Part(
                name=f"segment {number} ({tables.segment_type(kind)})",
                offset=segment["p_offset"],
                size=segment["p_filesz"],
                purpose=Purpose.CODE if segment["p_flags"] & 1 else Purpose.DATA,
                address=segment["p_vaddr"],
            )
            if kind == elf.PT_NOTE:
                yield from tables.notes(self.file, part, segment["p_align"])
            elif kind == elf.PT_DYNAMIC:
                part.purpose, part.table = Purpose.TABLE, tables.dynamic(self.file, 0)
            if kind in (elf.PT_LOAD, elf.PT_NOTE, elf.PT_DYNAMIC):
                yield part

    def _section(self, index: int, section: elf.Section) -> list[Part]:
        file, name = self.file, self.names[index]
        part = Part(name=name, offset=section.offset, size=section.size, kind="section")
        applies_to = section.info if section.type in (elf.REL, elf.RELA) else index
        part.tag = self._tags.get(index) or self._tags.get(applies_to, "")
        if section.flags & elf.ALLOC and not file.relocatable:
            part.address, part.segment = section.address, self._segment_of(section.address)
        part.allocated = bool(section.flags & elf.ALLOC)
        part.synthetic = name in _GOTS + _PLTS
        if section.type == elf.NOBITS:
            part.offset = min(section.offset, file.blob.size)
            part.size, part.memory_size = 0, section.size
        if section.flags & elf.COMPRESSED:
            part.unpack = partial(unpack_compressed, file)
        elif name.startswith(".zdebug"):
            part.unpack = unpack_zdebug

        if section.type == elf.NOTE:
            return [part, *tables.notes(file, part, section.alignment)]
        if name == ".relro_padding" and not part.size:
            part.purpose = Purpose.PADDING
            return [part]
        if name in _INDEXES:
            part.purpose, part.follows = Purpose.INDEX, (".eh_frame",)
        if name == ".eh_frame_hdr":
            return tables.unwind_index(file, part)
        if not self._as_table(part, index, section):
            self._as_content(part, index, section)
        return [part]

    def _as_table(self, part: Part, index: int, section: elf.Section) -> bool:
        """Describe a section whose type makes it a table or an index. False for any other."""
        file, kind = self.file, section.type
        linked = tuple(self.names[section.link : section.link + 1])
        purpose = Purpose.TABLE
        if kind in (elf.SYMTAB, elf.DYNSYM):
            part.table = self._symbols(index).table()
        elif kind in (elf.REL, elf.RELA):
            for_plt = part.name.endswith(".plt")
            key = (kind, section.link, for_plt)
            if key not in self._relocation_tables:
                symbols = self._symbols(section.link)
                self._relocation_tables[key] = tables.relocations(file, section, symbols, for_plt)
            part.table, part.follows = self._relocation_tables[key], linked
            if part.address is not None:
                self._dynamic_relocations.append((file.data(index), part.table))
        elif kind == elf.DYNAMIC:
            part.table = tables.dynamic(file, section.link)
        elif kind in (elf.VERDEF, elf.VERNEED):
            part.follows = (".dynsym", *linked)
            part.pieces = lambda: Pieces.listed(
                "versions", lambda: (piece for _, piece in version_records(file, kind))
            )
        elif kind == elf.VERSYM:
            symbols = self._symbols(section.link)
            purpose, part.follows = Purpose.INDEX, (*linked, ".gnu.version_r", ".gnu.version_d")
            part.table = Table(
                record=file.record("version:H"), label=lambda n, _: symbols.name(n), symbolic=True
            )
        elif kind in (elf.HASH, elf.GNU_HASH, elf.SYMTAB_SHNDX, elf.GROUP):
            purpose, part.follows, part.table = Purpose.INDEX, linked, self._words
        elif kind == elf.RELR:
            purpose, part.table = Purpose.INDEX, Table(record=file.record("word:W~"))
        elif kind == elf.STRTAB:
            purpose, part.separator, part.holds_addresses = Purpose.INDEX, b"\0", False
            part.follows = self._users.get(index, ())
            if index == file.names_index:
                part.follows += (_SECTION_HEADERS,)
        else:
            return False
        part.purpose = purpose
        return True

    def _as_content(self, part: Part, index: int, section: elf.Section) -> None:
        if part.name in _FATBINS:
            part.is_file, part.kind = True, ""
        elif part.name in _STRINGS or (
            section.flags & elf.STRINGS and section.entry_size == 1 and part.address is None
        ):
            part.separator, part.holds_addresses = b"\0", False
        elif part.name == ".eh_frame":
            part.purpose = Purpose.TABLE
            part.pieces = partial(tables.unwind_records, self.file, index, self.symbols)
        elif part.name in _GOTS or section.type in elf.POINTER_ARRAYS:
            part.pieces = partial(tables.slots, self.file, section, self._dynamic_relocations)
        elif part.name == ".gdb_index" and not part.unpack:
            part.pieces = partial(tables.gdb_index_areas, self.file.data(index))
        elif part.name == ".gnu_debuglink":
            part.purpose = Purpose.DIGEST
        elif section.flags & elf.ALLOC:
            part.pieces = partial(self.symbols.pieces, index)
            if section.flags & elf.EXECUTE:
                part.purpose = Purpose.CODE

    def _segment_of(self, address: int) -> str | None:
        for number, segment in enumerate(self._loads):
            if 0 <= address - segment["p_vaddr"] < segment["p_memsz"]:
                flags = (
                    letter if segment["p_flags"] & bit else "-"
                    for letter, bit in zip("rwx", (4, 2, 1), strict=True)
                )
                return f"LOAD {number} ({''.join(flags)})"
        return None
