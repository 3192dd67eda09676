"""What a format module makes of a file: parts, each with a purpose."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from enum import IntEnum
from itertools import islice

from msgspec import Struct

from linkdet.binary.blob import Blob, Malformed, Span
from linkdet.binary.records import Record
from linkdet.explain.structure.pieces import Piece, Pieces
from linkdet.explain.structure.table import Table

# Room for ELF's extended section numbers, and no more than fits in 200 MB.
MOST_PARTS = 70_000
END = "the end of the file"

# Sections that are named after a symbol, as -ffunction-sections and nvcc make them.
_PER_SYMBOL = re.compile(
    r"((?:\.c?rela?)?\.(?:data\.rel\.ro|l?text|l?data|l?rodata|l?bss|tdata|tbss|rdata|pdata|xdata"
    r"|gcc_except_table|gnu\.linkonce|ARM\.ex(?:idx|tab)|nv\.(?:info|shared|constant\d+)))"
    r"(?!\.rel\.ro$)[.$].+"
)


class Purpose(IntEnum):
    """What a part is for. Of two that changed alike, the earlier is the likelier cause."""

    CODE = 0
    DATA = 1
    # Symbols, relocations: written from the inputs, and full of addresses.
    TABLE = 2
    # Hash tables, string tables, unwind indexes: built from the parts that they `follow`.
    INDEX = 3
    HEADER = 4
    TIME = 5
    PADDING = 6
    # A build-id, checksum or signature.
    DIGEST = 7
    # Known to differ through no fault of the linker's.
    VOLATILE = 8


class Part(Struct, kw_only=True, eq=False):
    """A stretch of a file. One part may lie within another, which then reads as zeros there."""

    name: str
    offset: int
    size: int
    purpose: Purpose = Purpose.DATA
    # Such as "section" or "member", for things that a file lists, in an order that may change.
    kind: str = ""
    # Set where parts have no names of their own, and are known by their place.
    number: int | None = None
    # True if the order in which such parts are written means nothing.
    unordered: bool = False
    # Tells parts of one name apart, as a COMDAT group's signature does.
    tag: str = ""
    # Replaces the name in keys, where that only says which of many this is: "stream 7".
    family: str = ""
    # Set if this is one field of the structure called `name`.
    field: str | None = None
    byte_order: str = "<"
    address: int | None = None
    # Set if it takes room in memory and none in the file.
    memory_size: int | None = None
    segment: str | None = None
    # The parts whose order or size decides this one's bytes.
    follows: tuple[str, ...] = ()
    # False for notes and names, which no shift of addresses can change.
    holds_addresses: bool = True

    # True for a GOT or a PLT: the linker makes them up, in an order of its own choosing.
    synthetic: bool = False

    # At most one of these three says how to read it; otherwise it is plain bytes.
    table: Table | None = None
    separator: bytes | None = None
    is_file: bool = False

    pieces: Callable[[], Pieces] | None = None
    unpack: Callable[[Blob], Blob] | None = None

    # True if it takes memory once it is loaded, even where it has no address yet.
    allocated: bool = False
    # For a gap, the structure that it follows.
    after: str = ""

    @property
    def is_gap(self) -> bool:
        """A gap takes the name of the part before it."""
        return self.purpose is Purpose.PADDING and not self.kind

    @property
    def loaded_size(self) -> int:
        return self.memory_size or self.size

    @property
    def title(self) -> str:
        if self.is_gap and self.name != END:
            return f"padding after {self.name}"
        if self.number:
            return f"{self.kind} {self.number} ({self.name})"
        return f"{self.name} {self.field}" if self.field else self.name

    @property
    def precedence(self) -> tuple[int, bool, bool, int]:
        """Of two parts that changed alike, the one that sorts first is the likelier cause."""
        purpose = Purpose.DATA if self.synthetic else self.purpose
        return purpose, self.address is None, self.synthetic, self.offset

    @property
    def structure(self) -> str:
        """Its name without anything that changes from one relink to the next."""
        if self.purpose is Purpose.PADDING:
            return END if self.name == END else "padding"
        if self.family or (self.kind and self.is_file):
            return self.family or self.kind
        per_symbol = _PER_SYMBOL.fullmatch(self.name)
        return f"{per_symbol[1]}.*" if per_symbol else self.name

    def mark(
        self, field: str, purpose: Purpose, start: int = 0, record: Record | None = None
    ) -> "Part":
        """One field of the record at `start`, as a part of its own."""
        if not record:
            assert self.table
            record = self.table.record
        offset, size = record.span(field)
        return Part(
            name=self.name,
            field=field,
            offset=self.offset + start + offset,
            size=size,
            purpose=purpose,
            byte_order=record.order,
        )


def table_part(name: str, offset: int, count: int, table: Table, purpose: Purpose) -> Part:
    size = count * table.record.size
    return Part(name=name, offset=offset, size=size, purpose=purpose, table=table)


def header(name: str, offset: int, record: Record) -> Part:
    return table_part(name, offset, 1, Table(record=record), Purpose.HEADER)


class Layout:
    """A file's parts, with padding wherever there is none, so that each byte has one owner."""

    def __init__(self, format: str, blob: Blob, parts: Iterable[Part]) -> None:
        parts = list(islice(parts, MOST_PARTS + 1))
        if len(parts) > MOST_PARTS:
            raise Malformed(f"it has more than {MOST_PARTS:,} parts")
        for part in parts:
            if part.size < 0 or part.offset < 0 or part.offset + part.size > blob.size:
                raise Malformed(f"{part.name} lies outside it")
        self.format, self.blob = format, blob
        self.parts = sorted(parts, key=lambda part: (part.offset, -part.size))
        self._holes: dict[Part, list[Span]] = defaultdict(list)
        self._pieces: dict[Part, Pieces] = {}
        self.tiles = list(self._tile())
        self.parts += [part for _, _, part in self.tiles if part.purpose is Purpose.PADDING]
        self.end = self.parts[-1]
        ends: dict[Part, int] = {}
        for start, end, part in self.tiles:
            if (covered := ends.get(part, part.offset)) < start:
                self._holes[part].append((covered, start))
            ends[part] = end
        for part in parts:
            if (covered := ends.get(part, part.offset)) < part.offset + part.size:
                self._holes[part].append((covered, part.offset + part.size))

    def _tile(self) -> Iterator[tuple[int, int, Part]]:
        """The start, end and owner of each stretch of the file. The innermost part owns it."""
        end = Part(name=END, offset=self.blob.size, size=0)
        open_parts: list[Part] = []
        at, last = 0, end
        for part in [*(part for part in self.parts if part.size), end]:
            while open_parts and at < part.offset:
                last = open_parts[-1]
                stop = min(last.offset + last.size, part.offset)
                if at < stop:
                    yield at, stop, last
                    at = stop
                if last.offset + last.size <= at:
                    open_parts.pop()
            if at < part.offset or part is end:
                gap = Part(name=END, offset=at, size=part.offset - at, purpose=Purpose.PADDING)
                if part is not end:
                    gap.name, gap.tag, gap.after = last.name, last.tag, last.structure
                yield at, part.offset, gap
                at = part.offset
            open_parts.append(part)

    def content(self, part: Part, blob: Blob | None = None) -> Blob:
        """The part's bytes, here or at the same place of another file."""
        return (blob or self.blob).window(part.offset, part.size, self._holes.get(part, ()))

    def pieces(self, part: Part) -> Pieces | None:
        if part.pieces and part not in self._pieces:
            self._pieces[part] = part.pieces()
        return self._pieces.get(part)

    def piece_at(self, address: int) -> tuple[Piece, int] | None:
        """The symbol at an address, and how far into it the address lies."""
        for part in self.parts:
            offset = -1 if part.address is None else address - part.address
            if 0 <= offset < part.loaded_size and (pieces := self.pieces(part)):
                piece = pieces.before(offset)
                if piece and (not piece.size or offset < piece.offset + piece.size):
                    return piece, offset - piece.offset
        return None
