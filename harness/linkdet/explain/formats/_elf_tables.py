"""ELF relocations, dynamic entries, unwind records and notes."""

from collections.abc import Iterator
from functools import cache, partial
from operator import itemgetter

from msgspec.structs import replace

from linkdet.binary import elf, elf_dynamic
from linkdet.binary.blob import Blob
from linkdet.binary.records import Row
from linkdet.explain.formats._elf_symbols import Symbols
from linkdet.explain.structure.layout import Part, Purpose
from linkdet.explain.structure.pieces import Piece, PieceRow, Pieces
from linkdet.explain.structure.table import Table

# By e_machine: how pyelftools calls its list of relocation types.
_RELOCATION_NAMES = {3: "i386", 8: "MIPS", 20: "PPC", 21: "PPC64", 22: "S390X", 40: "ARM"}
_RELOCATION_NAMES |= {62: "x64", 183: "AARCH64", 247: "BPF", 258: "LOONGARCH"}
# DT_NEEDED, DT_SONAME, DT_RPATH, DT_RUNPATH, DT_AUXILIARY and DT_FILTER
_STRING_TAGS = (1, 14, 15, 29, 0x7FFFFFFD, 0x7FFFFFFF)


@cache
def _enumeration(name: str) -> dict[int, str]:
    from elftools.elf import enums

    entries = getattr(enums, name, {}).items()
    return {value: word for word, value in entries if isinstance(value, int)}


def relocations(file: elf.ElfFile, section: elf.Section, symbols: Symbols, slots: bool) -> Table:
    info = ["r_type:I", "r_sym:I"] if file.wide else ["r_type:B", "r_sym:3s"]
    if file.order == ">" or (file.machine == elf.EM_MIPS and file.wide):
        info.reverse()
    fields = ["r_offset:W~", *info]
    if section.type == elf.RELA:
        fields.append("r_addend:q~" if file.wide else "r_addend:i~")
    record = file.record(" ".join(fields))
    column = record.names.index("r_sym")

    def resolve(row: Row) -> Row:
        index = row[column]
        if not file.wide:
            index = int.from_bytes(index, "little" if file.order == "<" else "big")
        return (*row[:column], symbols.name(index) if index else b"", *row[column + 1 :])

    def spell(field: str, value: int) -> str | None:
        names = f"ENUM_RELOC_TYPE_{_RELOCATION_NAMES.get(file.machine)}"
        return _enumeration(names).get(value) if field == "r_type" else None

    return Table(
        record=record,
        resolve=resolve,
        label=lambda _, row: row[column],
        symbolic=file.relocatable,
        target=None if file.relocatable else itemgetter(0),
        spell=spell,
        slots=slots,
    )


def slots(file: elf.ElfFile, section: elf.Section, tables: list[tuple[Blob, Table]]) -> Pieces:
    """The words of a GOT or of .init_array, named by the dynamic relocations that fill them."""

    def walk() -> Iterator[Piece]:
        for data, table in tables:
            assert table.resolve and table.label
            for row in table.record.rows(data):
                if 0 <= row[0] - section.address < section.size:
                    name = table.label(0, table.resolve(row))
                    name = name or (b"%#x" % row[3] if row[3:] else b"(local)")
                    yield Piece(row[0] - section.address, file.word_size, name)

    return Pieces.listed("slots", walk)


def dynamic(file: elf.ElfFile, strings_index: int) -> Table:
    def resolve(row: Row) -> Row:
        named = strings_index and row[0] in _STRING_TAGS
        return (row[0], file.strings(strings_index)(row[1])) if named else row

    def tag(value: int) -> str:
        return _enumeration("ENUM_D_TAG_COMMON").get(value, hex(value))

    def label(_: int, row: Row) -> bytes:
        return tag(row[0]).encode() + (b"=" + row[1] if isinstance(row[1], bytes) else b"")

    return Table(
        record=file.record(elf_dynamic.ENTRY),
        resolve=resolve,
        label=label,
        spell=lambda field, value: tag(value) if field == "d_tag" else None,
    )


def segment_type(value: int) -> str:
    return _enumeration("ENUM_P_TYPE_BASE").get(value, hex(value))


def unwind_index(file: elf.ElfFile, part: Part) -> list[Part]:
    """.eh_frame_hdr: a header, then a table, which every linker writes as signed 4-byte offsets."""
    if part.size < 12 or file.blob.read(part.offset + 2, 2) != b"\x03\x3b":
        return [part]
    base = part.address or 0
    head = "version:B eh_frame_ptr_enc:B fde_count_enc:B table_enc:B eh_frame_ptr:i~ fde_count:I~"
    start = replace(part, size=12, kind="", tag="header", table=Table(record=file.record(head)))
    record = file.record("initial_location:i~ fde_address:i~")
    part.offset, part.size, part.address = part.offset + 12, part.size - 12, base + 12
    part.table = Table(record=record, target=lambda row: base + row[0])
    return [start, part]


def unwind_records(file: elf.ElfFile, index: int, symbols: Symbols) -> Pieces:
    """.eh_frame: each FDE is named after its function."""
    data, address = file.data(index), file.sections[index].address
    fde = file.record("length:I CIE_pointer:I pc_begin:i pc_range:I")
    cie = file.record("length:I CIE_id:I version:B")
    code = [n for n, section in enumerate(file.sections) if section.flags & elf.EXECUTE][:8]
    functions = {file.sections[n]: symbols.pieces(n) for n in code if not file.relocatable}

    def rows() -> Iterator[PieceRow]:
        at = 0
        while at + fde.size <= data.size and (length := data.number(at, 4, file.order)):
            yield at, length + 4, at
            at += length + 4

    def name(at: int) -> bytes:
        _, parent, begin, _ = fde.row(data, at)
        for section, pieces in functions.items() if parent else ():
            offset = address + at + 8 + begin - section.address
            piece = pieces.before(offset) if 0 <= offset < section.size else None
            if piece and piece.offset == offset:
                return piece.name
        return b"an FDE" if parent else b"a CIE"

    return Pieces(
        "records", rows, partial(map, name), record=lambda at: fde if fde.row(data, at)[1] else cie
    )


def gdb_index_areas(data: Blob) -> Pieces:
    names = ["CU list", "types list", "address area", "symbol table", "constant pool"]
    if data.number(0, 4) >= 9:
        names.insert(4, "shortcut table")
    starts = [data.number(4 * n, 4) for n in range(1, len(names) + 1)]
    areas = zip(names, starts, [*starts[1:], data.size], strict=True)
    found = [Piece(start, end - start, name.encode()) for name, start, end in areas if end > start]
    return Pieces.listed("areas", lambda: found)


def notes(file: elf.ElfFile, part: Part, alignment: int) -> list[Part]:
    """Give the part its notes as pieces, and return the build-ids among them."""
    found: list[Piece] = []
    digests = []
    for owner, type, offset, start, size in file.notes(part.offset, part.size, alignment):
        label = b"%b note %#x" % (owner, type)
        found.append(
            Piece(offset - part.offset, start + size - offset, label, record=file.note_record)
        )
        if (owner, type) in ((b"GNU", elf.NT_GNU_BUILD_ID), (b"Go", elf.NT_GO_BUILD_ID)):
            name = part.name if part.name.startswith(".note.") else "build-id"
            digests.append(
                Part(name=name, tag="id", offset=start, size=size, purpose=Purpose.DIGEST)
            )
    part.pieces = lambda: Pieces.listed("notes", lambda: found)
    # SystemTap's probes and annobin's ranges are the notes that hold addresses.
    part.holds_addresses = part.name in (".note.stapsdt", ".gnu.build.attributes")
    return digests
