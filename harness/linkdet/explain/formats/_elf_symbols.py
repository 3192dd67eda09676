"""ELF symbol tables, and the versions of dynamic symbols."""

from array import array
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property, lru_cache, partial
from itertools import islice
from operator import itemgetter

from linkdet.binary import elf
from linkdet.binary.blob import Blob
from linkdet.binary.elf_symbols import FILE, FUNC, NOTYPE, SECTION, TLS, SymbolTable
from linkdet.binary.records import Record, Row
from linkdet.explain.structure.pieces import Piece, PieceRow, Pieces
from linkdet.explain.structure.table import Table

_RESERVED = 0xFF00
_MOST_LOADED = 4 << 20
# These name nothing: $x and $d mark code and data, and the rest lie wherever something else does.
_MARKERS = (b"$", b"__start_", b"__stop_", b"__bss_start", b"_edata", b"__init_array_")
_VERDEF = "vd_version:H vd_flags:H vd_ndx:H vd_cnt:H vd_hash:I vd_aux:I vd_next:I"
_VERNEED = "vn_version:H vn_cnt:H vn_file:I vn_aux:I vn_next:I"
_VERNAUX = "vna_hash:I vna_flags:H vna_other:H vna_name:I vna_next:I"


class Symbols(SymbolTable):
    def __init__(self, file: elf.ElfFile, index: int) -> None:
        super().__init__(file, index)
        self.name = lru_cache(maxsize=20_000)(self._name)

    def _name(self, index: int) -> bytes:
        if (index + 1) * self.record.size > self.data.size:
            return b"symbol %d" % index
        return self._resolved(self.record.row(self._table, index * self.record.size))[0]  # type: ignore[no-any-return]

    @cached_property
    def _table(self) -> Blob:
        return Blob.of(self.data[:]) if self.data.size <= _MOST_LOADED else self.data

    def _resolved(self, row: Row) -> Row:
        name, info, section, _, _ = self.fields(row)
        return (self.file.name(section) if info & 15 == SECTION else self.strings(name), *row[1:])

    def versioned(self, index: int, name: bytes) -> bytes:
        file = self.file
        versions = file.data(file.find(elf.VERSYM))
        if file.sections[self.index].type != elf.DYNSYM or 2 * index + 2 > versions.size:
            return name
        version = self._versions.get(versions.number(2 * index, 2, file.order) & 0x7FFF)
        return name + b"@" + version if version else name

    @cached_property
    def _versions(self) -> dict[int, bytes]:
        entries = [
            *version_records(self.file, elf.VERDEF),
            *version_records(self.file, elf.VERNEED),
        ]
        return {number: piece.name for number, piece in entries if number > 1}

    def table(self) -> Table:
        value = self.record.names.index("st_value")
        return Table(
            record=self.record,
            resolve=self._resolved,
            label=lambda index, row: self.versioned(index, row[0]) or b"unnamed",
            symbolic=True,
            target=None if self.file.relocatable else itemgetter(value),
        )

    def pieces(self, index: int) -> Pieces:
        """The symbols of one section."""
        noun = "functions" if self.file.sections[index].flags & elf.EXECUTE else "symbols"
        return Pieces(
            noun,
            lambda: self._within(index),
            lambda references: self.strings.each(map((0xFFFFFFFF).__and__, references)),
            lambda reference: self._source(reference >> 32),
        )

    def _within(self, index: int) -> Iterator[PieceRow]:
        """A row's number holds the symbol's index and, in 32 low bits, the offset of its name."""
        file, section = self.file, self.file.sections[index]
        base = 0 if file.relocatable else section.address
        tls = next((s["p_vaddr"] for s in file.segments if s["p_type"] == elf.PT_TLS), 0)
        is_arm = file.machine == elf.EM_ARM
        numbers = self._by_section.get(index, ())
        rows = map(self.fields, self.record.rows_at(self.data, numbers))
        end = base + section.size
        for number, (name, info, _, value, size) in zip(numbers, rows, strict=True):
            kind = info & 15
            if kind == TLS:
                value += tls
            elif kind == FUNC and is_arm:
                # The low bit marks Thumb code.
                value &= ~1
            elif kind == NOTYPE and not size and self.strings(name).startswith(_MARKERS):
                continue
            if name and kind != SECTION and base <= value < end:
                yield value - base, size, number << 32 | name

    def _column(self, name: str) -> Iterator[int]:
        """One field of each symbol, without the cost of the others."""
        offset, size = self.record.span(name)
        code, rest = {1: "B", 2: "H"}[size], self.record.size - offset - size
        record = self.file.record(f"before:{offset}x {name}:{code} after:{rest}x")
        return map(itemgetter(0), record.rows(self.data))

    @cached_property
    def _by_section(self) -> dict[int, "array[int]"]:
        """The numbers of each section's symbols, in one pass: there may be very many sections."""
        file, count = self.file, len(self.file.sections)
        found: dict[int, array[int]] = defaultdict(partial(array, "I"))
        for number, index in enumerate(self._column("st_shndx")):
            if index < _RESERVED:
                found[index].append(number)
        extended = file.record("index:I").rows(file.data(file.find(elf.SYMTAB_SHNDX)))
        for number, (index,) in enumerate(islice(extended, self.data.size // self.record.size)):
            if _RESERVED <= index < count:
                found[index].append(number)
        return found

    @cached_property
    def _files(self) -> list[tuple[int, int]]:
        numbers = [number for number, info in enumerate(self._column("st_info")) if info == FILE]
        rows = self.record.rows_at(self.data, numbers)
        return [(number, row[0]) for number, row in zip(numbers, rows, strict=True)]

    def _source(self, number: int) -> bytes:
        """The source file of a local symbol: the name of the last file symbol before it."""
        if number >= self.file.sections[self.index].info:
            return b""
        row = self.record.row(self.data, number * self.record.size)
        place = bisect_right(self._files, (number, 0)) - 1
        # A hidden global is made local, and then follows whichever file came last.
        hidden = row[self.record.names.index("st_other")] & 3
        return self.strings(self._files[place][1]) if place >= 0 and not hidden else b""


def version_records(file: elf.ElfFile, type: int) -> Iterator[tuple[int, Piece]]:
    """Each record of .gnu.version_d or .gnu.version_r, with the version number that it defines."""
    index = file.find(type)
    if not index:
        return
    data, strings = file.data(index), file.strings(file.sections[index].link)
    needed, auxiliary = file.record(_VERNEED), file.record(_VERNAUX)
    defined = file.record(_VERDEF)
    for at, row in _chain(data, 0, defined if type == elf.VERDEF else needed):
        if type == elf.VERDEF:
            name = strings(data.number(at + row[5], 4, file.order))
            size = row[6] if 0 < row[6] < data.size - at else data.size - at
            yield row[2], Piece(at, size, name, record=defined)
            continue
        yield 0, Piece(at, needed.size, strings(row[2]), record=needed)
        for start, version in islice(_chain(data, at + row[3], auxiliary), min(row[1], 256)):
            yield version[2], Piece(start, auxiliary.size, strings(version[3]), record=auxiliary)


def _chain(data: Blob, at: int, record: Record) -> Iterator[tuple[int, Row]]:
    """Records that each end with the distance to the next."""
    while at + record.size <= data.size:
        row = record.row(data, at)
        yield at, row
        if row[-1] < record.size:
            return
        at += row[-1]
