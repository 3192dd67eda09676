"""DWARF line tables, versions 2 to 5: which instructions come from which source line.

pyelftools needs minutes for a linker's tables. Here only those are decoded whose header names a
file that is asked for.
"""

import os
import struct
from array import array
from collections.abc import Callable, Collection, Iterator
from functools import cached_property
from typing import NamedTuple

from linkdet.binary.blob import Blob, Malformed, Strings
from linkdet.binary.debug_files import debug_section
from linkdet.binary.elf import ElfFile

_COPY, _ADVANCE_PC, _ADVANCE_LINE, _SET_FILE, _SET_COLUMN = 1, 2, 3, 4, 5
_NEGATE_STATEMENT, _CONST_ADD_PC, _FIXED_ADVANCE_PC = 6, 8, 9
_END_SEQUENCE, _SET_ADDRESS = 1, 2
_PATH, _DIRECTORY = 1, 2
_STRING, _STRP, _UDATA, _LINE_STRP = 0x08, 0x0E, 0x0F, 0x1F
# Linkers give discarded code the address -1, which then wraps around.
_ADDRESS_MASK = (1 << 64) - 1
_DATA_SIZES = {0x0B: 1, 0x05: 2, 0x06: 4, 0x07: 8, 0x1E: 16}


class Row(NamedTuple):
    address: int
    # As the table spells it. Before version 5, it may be relative to a folder that is not here.
    path: str
    line: int
    # Whether a statement starts here. Other rows may be of code that was moved out of a branch.
    statement: bool
    # Its place in the run's `addresses`.
    position: int


class Run(NamedTuple):
    """Instructions that lie together, which DWARF calls a sequence."""

    # The table's offset: one for each compiled file.
    table: int
    # Of all its rows.
    addresses: "array[int]"
    # Only those of the files that were asked for.
    rows: list[Row]


class _Reader:
    def __init__(self, data: bytes, at: int = 0) -> None:
        self.data, self.at = data, at

    def number(self, size: int) -> int:
        self.at += size
        return int.from_bytes(self.data[self.at - size : self.at], "little")

    def leb128(self, *, signed: bool = False) -> int:
        value = 0
        for shift in range(0, 140, 7):
            byte = self.data[self.at]
            self.at += 1
            value |= (byte & 0x7F) << shift
            if byte < 0x80:
                return value - (0x80 << shift) if signed and byte & 0x40 else value
        raise Malformed("a number in its line table has no end")

    def string(self) -> bytes:
        start, self.at = self.at, self.data.index(0, self.at) + 1
        return self.data[start : self.at - 1]


def runs_with_files(
    elf: ElfFile, file_names: Collection[str], is_wanted: Callable[[str], bool]
) -> Iterator[Run]:
    """The runs with code from a file that has one of these names, and whose path is wanted."""
    section, names = debug_section(elf, b".debug_line"), set(map(os.fsencode, file_names))
    strings = {
        _STRP: _LazyStrings(elf, b".debug_str"),
        _LINE_STRP: _LazyStrings(elf, b".debug_line_str"),
    }
    start = 0
    while start + 4 <= section.size:
        wide = section.number(start, 4) == 0xFFFFFFFF
        length = section.number(start + 4, 8) if wide else section.number(start, 4)
        body = section.window(start + (12 if wide else 4), length)
        try:
            if length:
                yield from _Table(start, body, 8 if wide else 4, strings).runs(names, is_wanted)
        except (IndexError, ValueError, KeyError, OverflowError, ZeroDivisionError, struct.error):
            raise Malformed(f"its line table at {start:#x} is damaged") from None
        start += (12 if wide else 4) + length


class _LazyStrings:
    """.debug_str is large, often compressed, and seldom needed."""

    def __init__(self, elf: ElfFile, name: bytes) -> None:
        self._elf, self._name = elf, name

    @cached_property
    def at(self) -> Strings:
        return Strings(debug_section(self._elf, self._name))


class _Table:
    def __init__(self, start: int, body: Blob, word: int, strings: dict[int, _LazyStrings]) -> None:
        self._start, self._word, self._strings = start, word, strings
        version = body.number(0, 2)
        if not 2 <= version <= 5:
            raise Malformed(f"it has line tables of DWARF version {version}")
        fields_at = (4 if version == 5 else 2) + word
        header_size = body.number(fields_at - word, word)
        self._program = body.window(fields_at + header_size)
        header = _Reader(body.exactly(fields_at, header_size), 2 if version >= 4 else 1)
        self._statement, self._line_base, self._line_range, self._opcodes = struct.unpack_from(
            "<?bBB", header.data, header.at
        )
        self._operands = header.data[header.at + 3 :][: self._opcodes]
        header.at += 3 + self._opcodes
        self._folders, self._files = self._files_5(header) if version == 5 else _files_4(header)

    def _files_5(self, header: _Reader) -> tuple[list[bytes], list[tuple[bytes, int]]]:
        folders = [name for name, _ in self._entries(header)]
        folders[1:] = [os.path.join(folders[0], folder) for folder in folders[1:]]
        return folders, list(self._entries(header))

    def _entries(self, header: _Reader) -> Iterator[tuple[bytes, int]]:
        columns = [(header.leb128(), header.leb128()) for _ in range(header.number(1))]
        for _ in range(min(header.leb128(), len(header.data))):
            name, folder = b"", 0
            for content, form in columns:
                if form == _STRING or form in self._strings:
                    text = self._text(header, form)
                    name = text if content == _PATH else name
                else:
                    number = header.leb128() if form == _UDATA else header.number(_DATA_SIZES[form])
                    folder = number if content == _DIRECTORY else folder
            yield name, folder

    def _text(self, header: _Reader, form: int) -> bytes:
        if form == _STRING:
            return header.string()
        return self._strings[form].at(header.number(self._word))

    def runs(self, names: set[bytes], is_wanted: Callable[[str], bool]) -> Iterator[Run]:
        paths = {
            index: os.path.normpath(os.fsdecode(os.path.join(self._folders[folder], name)))
            for index, (name, folder) in enumerate(self._files)
            if name.rpartition(b"/")[2] in names
        }
        paths = {index: path for index, path in paths.items() if is_wanted(path)}
        reader = _Reader(self._program[:] if paths else b"")
        while reader.at < len(reader.data):
            run = self._run(reader, paths)
            if run.rows:
                yield run

    def _run(self, reader: _Reader, paths: dict[int, str]) -> Run:
        """The state machine, up to the end of a sequence. This loop is where the time goes."""
        data, at = reader.data, reader.at
        first_special, line_base, line_range = self._opcodes, self._line_base, self._line_range
        address, line, path, statement = 0, 1, paths.get(1), self._statement
        addresses, rows = array("Q"), list[Row]()
        while True:
            opcode = data[at]
            at += 1
            if opcode >= first_special:
                address += (opcode - first_special) // line_range
                line += line_base + (opcode - first_special) % line_range
            elif opcode == _NEGATE_STATEMENT:
                statement = not statement
                continue
            elif opcode == _SET_COLUMN and data[at] < 0x80:
                at += 1
                continue
            elif opcode != _COPY:
                reader.at = at
                if opcode == _ADVANCE_LINE:
                    line += reader.leb128(signed=True)
                elif opcode == _SET_FILE:
                    path = paths.get(reader.leb128())
                elif opcode == _ADVANCE_PC:
                    address += reader.leb128()
                elif opcode == _CONST_ADD_PC:
                    address += (255 - first_special) // line_range
                elif opcode == _FIXED_ADVANCE_PC:
                    address += reader.number(2)
                elif opcode:
                    for _ in range(self._operands[opcode]):
                        reader.leb128()
                else:
                    size, extended = reader.leb128(), reader.number(1)
                    operand = reader.number(max(size - 1, 0))
                    if extended == _END_SEQUENCE:
                        return Run(self._start, addresses, [r for r in rows if r.address < address])
                    address = operand if extended == _SET_ADDRESS else address
                at = reader.at
                continue
            addresses.append(address & _ADDRESS_MASK)
            if path and line:
                rows.append(Row(address, path, line, statement, len(addresses) - 1))


def _files_4(header: _Reader) -> tuple[list[bytes], list[tuple[bytes, int]]]:
    folders, files = [b"", *iter(header.string, b"")], [(b"", 0)]
    for name in iter(header.string, b""):
        folder, _time, _size = header.leb128(), header.leb128(), header.leb128()
        files.append((name, folder))
    return folders, files
