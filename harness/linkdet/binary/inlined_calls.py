"""The calls that were inlined, from .debug_info: the line of each, and the code that it became.

A line table gives such code to the function that was called, so a line that only calls others has
no row of its own. Most lines of optimised Rust are like that.
"""

import os
import re
from collections.abc import Collection, Iterator
from functools import cache, cached_property, lru_cache, partial
from typing import NamedTuple

from linkdet.binary.blob import Blob, Strings
from linkdet.binary.debug_files import debug_section
from linkdet.binary.dwarf import STRING, STRING_SECTIONS, Reader, units
from linkdet.binary.elf import ElfFile
from linkdet.binary.split_dwarf import SplitFile

# DW_UT_*
_COMPILED, _SKELETON = 1, 4
# DW_TAG_*
_COMPILE_UNIT, _INLINED_SUBROUTINE, _SKELETON_UNIT = 0x11, 0x1D, 0x4A
# DW_AT_*
_STMT_LIST, _LOW_PC, _HIGH_PC, _RANGES, _CALL_FILE, _CALL_LINE = 0x10, 0x11, 0x12, 0x55, 0x58, 0x59
_COMP_DIR, _STR_OFFSETS_BASE, _ADDR_BASE, _RNGLISTS_BASE = 0x1B, 0x72, 0x73, 0x74
_DWO_NAME, _GNU_DWO_NAME, _GNU_DWO_ID = 0x76, 0x2130, 0x2131
# DW_FORM_*
_ADDR, _REF_ADDR, _INDIRECT, _IMPLICIT_CONST, _RNGLISTX = 0x01, 0x10, 0x16, 0x21, 0x23
_STRX = (0x1A, 0x25, 0x26, 0x27, 0x28)
_ADDRX = (0x1B, 0x29, 0x2A, 0x2B, 0x2C)
# The forms of each size, those that are an offset, and the size of a block's length.
_OF_SIZE = {
    0: (0x19, _IMPLICIT_CONST),
    1: (0x0B, 0x0C, 0x11, 0x25, 0x29),
    2: (0x05, 0x12, 0x26, 0x2A),
    3: (0x27, 0x2B),
    4: (0x06, 0x13, 0x1C, 0x28, 0x2C),
    8: (_ADDR, 0x07, 0x14, 0x20, 0x24),
    16: (0x1E,),
}
_SIZES = {form: size for size, forms in _OF_SIZE.items() for form in forms}
_OFFSETS = (0x0E, _REF_ADDR, 0x17, 0x1D, 0x1F, 0x1F20, 0x1F21)
_BLOCKS = {0x0A: 1, 0x03: 2, 0x04: 4, 0x09: 0, 0x18: 0}
_NUMBER = rb"[\x80-\xff]*[\x00-\x7f]"
# A code, a tag, whether it has children, and the attributes with their forms.
_ABBREVIATION = re.compile(
    rb"(?!\0)(N)(N[\0\1](?:(?!\0\0)N(?:\x21N|(?!\x21)N))*)\0\0".replace(b"N", _NUMBER)
)
_MOST_ABBREVIATION_BYTES = 1 << 18
_HIGHEST_ADDRESS = (1 << 64) - 1

# Attribute: its form and its value.
_Entry = dict[int, tuple[int, int]]


class Call(NamedTuple):
    """One stretch of its code. `file` is an index into the files of the line table."""

    start: int
    end: int
    file: int
    line: int


class _Layout(NamedTuple):
    tag: int
    # The attribute, its form, its size if that is fixed, and its value if that is here.
    fields: tuple[tuple[int, int, int | None, int], ...]
    size: int | None


@lru_cache(maxsize=4096)
def _layout(abbreviation: bytes, word: int, version: int) -> _Layout:
    sizes = _SIZES | dict.fromkeys(_OFFSETS, word) | ({_REF_ADDR: 8} if version == 2 else {})
    reader, fields = Reader(abbreviation), []
    tag, _has_children = reader.leb128(), reader.number(1)
    while reader.at < len(abbreviation):
        attribute, form = reader.leb128(), reader.leb128()
        value = reader.leb128(signed=True) if form == _IMPLICIT_CONST else 0
        fields.append((attribute, form, sizes.get(form), value))
    fixed = [size for _, _, size, _ in fields if size is not None]
    return _Layout(tag, tuple(fields), sum(fixed) if len(fixed) == len(fields) else None)


def _entry(reader: Reader, layout: _Layout) -> _Entry:
    entry = {}
    for attribute, form, size, value in layout.fields:
        if size is not None:
            entry[attribute] = form, reader.number(size) if size else value
        elif form == STRING:
            entry[attribute] = form, reader.at
            reader.string()
        elif form in _BLOCKS:
            length = reader.number(_BLOCKS[form]) if _BLOCKS[form] else reader.leb128()
            reader.at += length
        elif form == _INDIRECT:
            raise ValueError("no compiler writes an indirect form")
        else:
            entry[attribute] = form, reader.leb128()
    return entry


class InlinedCalls:
    """The inlined calls of a 64-bit program. A section is read only when it is needed."""

    def __init__(self, elf: ElfFile) -> None:
        self.section = cache(partial(debug_section, elf))

    @cached_property
    def _units(self) -> dict[int, tuple[Blob, int]]:
        found = {}
        for _, body, word in units(self.section(b".debug_info")):
            if (table := _Unit(self, body, word).table) is not None:
                found[table] = body, word
        return found

    def of_table(self, table: int, files: Collection[int]) -> list[Call] | None:
        """The calls on the lines of these files, sorted. None if they are in split DWARF."""
        unit = self.unit(table)
        return sorted(unit.calls(files)) if unit and not unit.split_file() else None

    def unit(self, table: int) -> "_Unit | None":
        """The compilation unit whose line table is at this offset."""
        return _Unit(self, *self._units[table]) if table in self._units else None


class _Unit:
    def __init__(self, program: InlinedCalls, body: Blob, word: int) -> None:
        self._section, self._body, self._word = program.section, body, word
        self._version = body.number(0, 2)
        self._first = word + (4 if self._version >= 5 else 3)
        # The offset of its line table, unless it has only types.
        self.table: int | None = None
        kind = body.number(2, 1) if self._version >= 5 else _COMPILED
        if kind not in (_COMPILED, _SKELETON):
            return
        if kind == _SKELETON:
            # Its header ends with the id of the split unit.
            self._first += 8
        start = body.number(4 if self._version >= 5 else 2, word)
        data = self._section(b".debug_abbrev").read(start, _MOST_ABBREVIATION_BYTES)
        self._unread, self._known = _abbreviations(data), dict[int, bytes]()
        reader = Reader(body.read(self._first, 1 << 16))
        layout = self._layout_of(reader.leb128())
        self._root = _entry(reader, layout)
        if layout.tag in (_COMPILE_UNIT, _SKELETON_UNIT):
            self.table = self._root[_STMT_LIST][1] if _STMT_LIST in self._root else None

    def folder(self) -> bytes:
        """Where the compiler ran."""
        return self._text(_COMP_DIR)

    def split_file(self) -> SplitFile | None:
        if not (name := self._text(_DWO_NAME) or self._text(_GNU_DWO_NAME)):
            return None
        _, number = self._root.get(_GNU_DWO_ID) or (0, self._body.number(self._first - 8, 8))
        path = os.fsdecode(os.path.join(self.folder(), name))
        return SplitFile(path, number.to_bytes(8, "little"))

    def _text(self, attribute: int) -> bytes:
        form, at = self._root.get(attribute, (0, 0))
        if form in _STRX:
            at = self._root[_STR_OFFSETS_BASE][1] + at * self._word
            at = self._section(b".debug_str_offsets").number(at, self._word)
        elif form not in STRING_SECTIONS:
            return Strings(self._body)(self._first + at) if form == STRING else b""
        return Strings(self._section(STRING_SECTIONS.get(form, b".debug_str")))(at)

    def _layout_of(self, code: int) -> _Layout:
        while code not in self._known:
            if not (found := next(self._unread, None)):
                raise KeyError(code)
            self._known[found[0]] = found[1]
        return _layout(self._known[code], self._word, self._version)

    def calls(self, files: Collection[int]) -> Iterator[Call]:
        reader, layout_of = Reader(self._body[self._first :]), cache(self._layout_of)
        while reader.at < len(reader.data):
            if not (code := reader.leb128()):
                continue
            layout = layout_of(code)
            if layout.tag != _INLINED_SUBROUTINE and layout.size is not None:
                reader.at += layout.size
                continue
            entry = _entry(reader, layout)
            if layout.tag == _INLINED_SUBROUTINE and _CALL_LINE in entry and _CALL_FILE in entry:
                file, line = entry[_CALL_FILE][1], entry[_CALL_LINE][1]
                if file in files and line:
                    yield from (Call(*span, file, line) for span in self._spans(entry))

    def _spans(self, entry: _Entry) -> Iterator[tuple[int, int]]:
        if _RANGES in entry:
            base = self._address(*self._root.get(_LOW_PC, (_ADDR, 0)))
            read = self._ranges_5 if self._version >= 5 else self._ranges_4
            yield from read(*entry[_RANGES], base)
        elif _LOW_PC in entry and _HIGH_PC in entry:
            low, (form, high) = self._address(*entry[_LOW_PC]), entry[_HIGH_PC]
            yield low, self._address(form, high) if form in (_ADDR, *_ADDRX) else low + high

    def _address(self, form: int, value: int) -> int:
        return value if form == _ADDR else self._indexed(value)

    def _indexed(self, index: int) -> int:
        return self._section(b".debug_addr").number(self._root[_ADDR_BASE][1] + 8 * index, 8)

    def _ranges_4(self, _form: int, at: int, base: int) -> Iterator[tuple[int, int]]:
        section = self._section(b".debug_ranges")
        while (span := (section.number(at, 8), section.number(at + 8, 8))) != (0, 0):
            at += 16
            if span[0] == _HIGHEST_ADDRESS:
                base = span[1]
            else:
                yield base + span[0], base + span[1]

    def _ranges_5(self, form: int, at: int, base: int) -> Iterator[tuple[int, int]]:
        section = self._section(b".debug_rnglists")
        if form == _RNGLISTX:
            lists = self._root[_RNGLISTS_BASE][1]
            at = lists + section.number(lists + at * self._word, self._word)
        # DW_RLE_*, from 1 on: base_addressx, startx_endx, startx_length, offset_pair,
        # base_address, start_end and start_length.
        while kind := (reader := Reader(section.read(at, 32))).number(1):
            first = reader.number(8) if kind >= 5 else reader.leb128()
            first = self._indexed(first) if kind <= 3 else first
            if kind in (1, 5):
                base = first
            elif kind == 4:
                yield base + first, base + reader.leb128()
            elif kind in (3, 7):
                yield first, first + reader.leb128()
            else:
                yield first, reader.number(8) if kind == 6 else self._indexed(reader.leb128())
            at += reader.at


def _abbreviations(data: bytes) -> Iterator[tuple[int, bytes]]:
    at = 0
    while found := _ABBREVIATION.match(data, at):
        yield Reader(found[1]).leb128(), found[2]
        at = found.end()
