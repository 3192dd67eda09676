"""WebAssembly modules and objects."""

from collections.abc import Callable, Iterator
from functools import partial

from linkdet.binary.blob import Blob, Malformed
from linkdet.binary.records import Record
from linkdet.explain.structure.layout import MOST_PARTS, Part, Role, header
from linkdet.explain.structure.names import decoded
from linkdet.explain.structure.pieces import MOST_PIECES, Piece, Pieces

NAME = "wasm"

_SECTIONS = (
    "CUSTOM TYPE IMPORT FUNCTION TABLE MEMORY GLOBAL EXPORT START ELEM CODE DATA DATACOUNT TAG"
)
_FUNCTION, _TABLE, _MEMORY = 0, 1, 2
_FUNCTION_NAMES = 1


class _Cursor:
    def __init__(self, blob: Blob, at: int = 0) -> None:
        self.blob, self.at = blob, at

    def number(self) -> int:
        """Unsigned LEB128."""
        value = 0
        for index, byte in enumerate(self.blob.read(self.at, 10)):
            value |= (byte & 0x7F) << 7 * index
            if byte < 0x80:
                self.at += index + 1
                return value
        raise Malformed(f"the number at {self.at:#x} has no end")

    def name(self) -> bytes:
        size = self.number()
        self.at += size
        return self.blob.window(self.at - size, size).read(0, 1024)


def recognises(head: bytes) -> bool:
    return head.startswith(b"\0asm")


def parts(blob: Blob) -> list[Part]:
    found = [header("wasm header", 0, Record("magic:4s version:I"))]
    sections: dict[str, Blob] = {}
    cursor, names = _Cursor(blob, 8), dict(enumerate(_SECTIONS.split()))
    while cursor.at < blob.size and len(found) <= MOST_PARTS:
        start, kind, size = cursor.at, cursor.number(), cursor.number()
        end = cursor.at + size
        name = names.get(kind, f"section {kind}") if kind else decoded(cursor.name())
        sections[name] = blob.window(cursor.at, end - cursor.at)
        part = Part(name=name, offset=cursor.at, size=end - cursor.at, kind="section")
        if name == "CODE":
            part.role, part.pieces = Role.CODE, partial(_functions, sections)
        elif name in ("IMPORT", "EXPORT"):
            entries = partial(_entries, sections[name], name == "IMPORT")
            part.role = Role.TABLE
            part.pieces = partial(Pieces.listed, f"{name.lower()}s", partial(_named, entries))
        elif name == "build_id":
            part.role = Role.DIGEST
        elif name == ".debug_str":
            part.separator, part.holds_addresses = b"\0", False
        elif name == "name" or name.startswith("reloc."):
            part.role, part.follows = Role.INDEX, ("CODE", "IMPORT")
        elif name not in ("DATA", "producers") and not name.startswith("."):
            part.role = Role.TABLE
        frame = Part(name="section header", tag=name, offset=start, size=cursor.at - start)
        frame.role = Role.HEADER
        found += [frame, part]
        cursor.at = end
    return found


def _named(entries: Callable[[], Iterator[tuple[int, Piece]]]) -> Iterator[Piece]:
    return (piece for _, piece in entries())


def _entries(section: Blob, imports: bool) -> Iterator[tuple[int, Piece]]:
    """The kind and the extent of each import or export."""
    cursor = _Cursor(section)
    for _ in range(cursor.number()):
        start = cursor.at
        name = cursor.name() + b"." + cursor.name() if imports else cursor.name()
        kind, first = cursor.number(), cursor.number()
        if imports and kind in (_TABLE, _MEMORY):
            has_maximum = (cursor.number() if kind == _TABLE else first) & 1
            for _ in range(1 + has_maximum):
                cursor.number()
        elif imports and kind != _FUNCTION:
            cursor.number()
        yield kind, Piece(start, cursor.at - start, name)


def _functions(sections: dict[str, Blob]) -> Pieces:
    """Imported functions are numbered first, and the name section names them by number."""
    imports = _entries(sections["IMPORT"], True) if "IMPORT" in sections else ()
    imported = sum(kind == _FUNCTION for kind, _ in imports)
    names = sections.get("name", Blob.of(b""))
    places: dict[int, int] = {}
    cursor = _Cursor(names)
    while cursor.at < names.size:
        kind, size = cursor.number(), cursor.number()
        end = cursor.at + size
        for _ in range(min(cursor.number(), MOST_PIECES) if kind == _FUNCTION_NAMES else 0):
            index = cursor.number()
            places[index] = cursor.at
            cursor.name()
        cursor.at = end

    def rows() -> Iterator[tuple[int, int, int]]:
        code = _Cursor(sections["CODE"])
        for index in range(code.number()):
            start, size = code.at, code.number()
            code.at += size
            yield start, code.at - start, imported + index

    def name(index: int) -> bytes:
        return _Cursor(names, places[index]).name() if index in places else b"function %d" % index

    return Pieces("functions", rows, name)
