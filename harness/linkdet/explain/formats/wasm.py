"""WebAssembly modules, objects and components."""

from collections.abc import Iterator
from functools import partial
from itertools import islice

from linkdet.binary import wasm
from linkdet.binary.blob import Blob
from linkdet.explain.structure.layout import MOST_PARTS, Part, Purpose, header
from linkdet.explain.structure.names import decoded
from linkdet.explain.structure.pieces import MOST_PIECES, Piece, PieceRow, Pieces

NAME = "wasm"

_FUNCTION, _TABLE, _MEMORY = 0, 1, 2
_FUNCTION_NAMES = 1


def recognises(head: bytes) -> bool:
    return head.startswith(wasm.MAGIC)


def parts(blob: Blob) -> list[Part]:
    found = [header("wasm header", 0, wasm.HEADER)]
    sections: dict[str, Blob] = {}
    is_component = wasm.is_component(blob)
    for section in islice(wasm.sections(blob), MOST_PARTS // 2 + 1):
        name = decoded(section.name)
        sections[name] = section.data
        part = Part(name=name, offset=section.start, size=section.data.size, kind="section")
        if is_component:
            part.is_file, part.family = section.name in wasm.NESTED, name
        elif name == "CODE":
            part.purpose, part.pieces = Purpose.CODE, partial(_functions, sections)
        elif name in ("IMPORT", "EXPORT"):
            part.purpose, part.pieces = Purpose.TABLE, partial(_listed, name, section.data)
        elif name == "build_id":
            part.purpose = Purpose.DIGEST
        elif name == ".debug_str":
            part.separator, part.holds_addresses = b"\0", False
        elif name == "name" or name.startswith("reloc."):
            part.purpose, part.follows = Purpose.INDEX, ("CODE", "IMPORT")
        elif name not in ("DATA", "producers") and not name.startswith("."):
            part.purpose = Purpose.TABLE
        size = section.start - section.offset
        frame = Part(name="section header", tag=name, offset=section.offset, size=size)
        frame.purpose = Purpose.HEADER
        found += [frame, part]
    return found


def _listed(name: str, section: Blob) -> Pieces:
    entries = partial(_entries, section, name == "IMPORT")
    return Pieces.listed(f"{name.lower()}s", lambda: (piece for _, piece in entries()))


def _entries(section: Blob, imports: bool) -> Iterator[tuple[int, Piece]]:
    """The kind and the extent of each import or export."""
    cursor = wasm.Cursor(section)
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
    """The functions of the code section. The name section numbers them after the imported ones."""
    imports = _entries(sections["IMPORT"], True) if "IMPORT" in sections else ()
    imported = sum(kind == _FUNCTION for kind, _ in imports)
    names = sections.get("name", Blob.of(b""))
    places: dict[int, int] = {}
    cursor = wasm.Cursor(names)
    while cursor.at < names.size:
        kind, size = cursor.number(), cursor.number()
        end = cursor.at + size
        for _ in range(min(cursor.number(), MOST_PIECES) if kind == _FUNCTION_NAMES else 0):
            index = cursor.number()
            places[index] = cursor.at
            cursor.name()
        cursor.at = end

    def rows() -> Iterator[PieceRow]:
        code = wasm.Cursor(sections["CODE"])
        for index in range(code.number()):
            start, size = code.at, code.number()
            code.at += size
            yield start, code.at - start, imported + index

    def name(index: int) -> bytes:
        if index not in places:
            return b"function %d" % index
        return wasm.Cursor(names, places[index]).name()

    return Pieces("functions", rows, partial(map, name))
