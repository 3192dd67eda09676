"""DWARF line tables, versions 2 to 5: which instructions come from which source line.

pyelftools needs minutes for a linker's tables. Here only those are decoded whose header names a
file that is asked for.
"""

import os
import struct
from array import array
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from typing import NamedTuple

from linkdet.binary.blob import Blob, Malformed, Strings
from linkdet.binary.debug_files import debug_section
from linkdet.binary.dwarf import STRING, STRING_SECTIONS, Reader, units
from linkdet.binary.elf import ElfFile
from linkdet.binary.inlined_calls import Call, InlinedCalls
from linkdet.binary.split_dwarf import SplitFile

# DW_LNS_* and DW_LNE_*
_COPY, _ADVANCE_PC, _ADVANCE_LINE, _SET_FILE, _SET_COLUMN = 1, 2, 3, 4, 5
_NEGATE_STATEMENT, _CONST_ADD_PC, _FIXED_ADVANCE_PC = 6, 8, 9
_END_SEQUENCE, _SET_ADDRESS = 1, 2
# DW_LNCT_*
_PATH, _DIRECTORY, _MD5 = 1, 2, 5
# DW_FORM_udata, and the sizes of DW_FORM_data*
_UDATA = 0x0F
_DATA_SIZES = {0x0B: 1, 0x05: 2, 0x06: 4, 0x07: 8, 0x1E: 16}
# Linkers give discarded code the address -1, which then wraps around.
_ADDRESS_MASK = (1 << 64) - 1


class Row(NamedTuple):
    """An instruction of a line, or the first of some code that a call on that line became."""

    address: int
    path: str
    line: int
    # Whether a statement starts here. Other rows may be of code that was moved out of a branch.
    statement: bool


class Run(NamedTuple):
    """Instructions that lie together, which DWARF calls a sequence."""

    # The address of every row, whatever its file.
    addresses: "array[int]"
    # The rows of the files that were asked for.
    rows: list[Row]
    # Whether `rows` includes the inlined calls. Split DWARF has those in other files.
    has_calls: bool


class SourceFile(NamedTuple):
    # The offsets of the tables that name it: one for each compiled file.
    tables: list[int]
    # The digest of the text that was compiled, or 0. Clang and rustc record it from DWARF 5 on.
    md5: int = 0


class LineTables:
    def __init__(self, elf: ElfFile) -> None:
        self._bodies = {
            start: (body, word) for start, body, word in units(debug_section(elf, b".debug_line"))
        }
        # .debug_str is large, often compressed, and seldom needed, so it is read on first use.
        self._strings = cache(lambda form: Strings(debug_section(elf, STRING_SECTIONS[form])))
        self._calls = InlinedCalls(elf)

    def files(self) -> dict[str, SourceFile]:
        """Every file that went into the program, by its path."""
        found: dict[str, SourceFile] = {}
        for start in self._bodies:
            with self._table(start) as table:
                for path, md5 in table.files.values():
                    found.setdefault(path, SourceFile([], md5)).tables.append(start)
        return found

    def runs(self, files: Mapping[str, SourceFile]) -> Iterator[Run]:
        """The runs with code from any of these files."""
        for start in sorted({start for file in files.values() for start in file.tables}):
            with self._table(start) as table:
                paths = {index: path for index, (path, _) in table.files.items() if path in files}
                yield from table.runs(paths)

    def split_file(self, table: int) -> SplitFile | None:
        with _damage_reported(table):
            unit = self._calls.unit(table)
            return unit.split_file() if unit else None

    @contextmanager
    def _table(self, start: int) -> Iterator["_Table"]:
        with _damage_reported(start):
            yield _Table(start, *self._bodies[start], self._strings, self._calls)


@contextmanager
def _damage_reported(start: int) -> Iterator[None]:
    try:
        yield
    except (IndexError, ValueError, KeyError, OverflowError, ZeroDivisionError, struct.error):
        raise Malformed(f"its line table at {start:#x} is damaged") from None


@cache
def _path(folder: bytes, name: bytes) -> str:
    return os.path.normpath(os.fsdecode(os.path.join(folder, name)))


class _Table:
    def __init__(
        self,
        start: int,
        body: Blob,
        word: int,
        strings: Callable[[int], Strings],
        inlined: InlinedCalls,
    ) -> None:
        self._start, self._word, self._strings, self._inlined = start, word, strings, inlined
        version = body.number(0, 2)
        if not 2 <= version <= 5:
            raise Malformed(f"it has line tables of DWARF version {version}")
        fields_at = (4 if version == 5 else 2) + word
        header_size = body.number(fields_at - word, word)
        self._program = body.window(fields_at + header_size)
        header = Reader(body.exactly(fields_at, header_size), 2 if version >= 4 else 1)
        self._statement, self._line_base, self._line_range, self._opcodes = struct.unpack_from(
            "<?bBB", header.data, header.at
        )
        self._operands = header.data[header.at + 3 :][: self._opcodes]
        header.at += 3 + self._opcodes
        if version == 5:
            folders = [name for name, _, _ in self._entries(header)]
            files = list(self._entries(header))
        else:
            folders, files = _folders_and_files_4(header)
            if unit := inlined.unit(start):
                folders[0] = unit.folder()
        folders[1:] = [os.path.join(folders[0], folder) for folder in folders[1:]]
        self.files = {
            index: (_path(folders[folder], name), md5)
            for index, (name, folder, md5) in enumerate(files)
            if name
        }

    def _entries(self, header: Reader) -> Iterator[tuple[bytes, int, int]]:
        """One of DWARF 5's lists: the name, folder number and MD5 of each entry."""
        columns = [(header.leb128(), header.leb128()) for _ in range(header.number(1))]
        for _ in range(min(header.leb128(), len(header.data))):
            name, folder, md5 = b"", 0, 0
            for content, form in columns:
                if form == STRING or form in STRING_SECTIONS:
                    text = self._text(header, form)
                    name = text if content == _PATH else name
                else:
                    number = header.leb128() if form == _UDATA else header.number(_DATA_SIZES[form])
                    folder = number if content == _DIRECTORY else folder
                    md5 = number if content == _MD5 else md5
            yield name, folder, md5

    def _text(self, header: Reader, form: int) -> bytes:
        if form == STRING:
            return header.string()
        return self._strings(form)(header.number(self._word))

    def runs(self, paths: dict[int, str]) -> Iterator[Run]:
        reader, calls = Reader(self._program[:]), self._inlined.of_table(self._start, paths)
        while reader.at < len(reader.data):
            sequence = self._sequence(reader, paths)
            if rows := [*sequence.own_rows(), *sequence.rows_of_calls(calls or [], paths)]:
                yield Run(sequence.addresses, rows, calls is not None)

    def _sequence(self, reader: Reader, paths: dict[int, str]) -> "_Sequence":
        """The state machine, up to the end of a sequence. This loop is where the time goes."""
        data, at = reader.data, reader.at
        first_special, line_base, line_range = self._opcodes, self._line_base, self._line_range
        address, line, path, statement = 0, 1, paths.get(1), self._statement
        addresses, lines, wanted = array("Q"), array("q"), dict[int, str]()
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
                        return _Sequence(addresses, lines, wanted, address)
                    address = operand if extended == _SET_ADDRESS else address
                at = reader.at
                continue
            if path and line:
                wanted[len(addresses)] = path
            addresses.append(address & _ADDRESS_MASK)
            lines.append(line if statement else -line)


class _Sequence(NamedTuple):
    addresses: "array[int]"
    # Negative where no statement starts.
    lines: "array[int]"
    # The paths of the rows that were asked for, by position.
    wanted: dict[int, str]
    end: int

    def own_rows(self) -> Iterator[Row]:
        for at in filter(self._has_instruction, self.wanted):
            yield Row(self.addresses[at], self.wanted[at], abs(self.lines[at]), self._starts(at))

    def rows_of_calls(self, calls: list[Call], paths: dict[int, str]) -> Iterator[Row]:
        addresses = self.addresses
        start = addresses[0] if addresses else 0
        first, end = bisect_left(calls, (start,)), bisect_left(calls, (self.end,))
        for call in calls[first:end]:
            low, high = bisect_left(addresses, call.start), bisect_left(addresses, call.end)
            # The calls of discarded code lie anywhere. Code without a line has been moved.
            if call.start in addresses[low : low + 1]:
                own = [
                    at for at in range(low, high) if self.lines[at] and self._has_instruction(at)
                ]
                if own:
                    at = next(filter(self._starts, own), own[0])
                    yield Row(addresses[at], paths[call.file], call.line, self._starts(at))

    def _has_instruction(self, at: int) -> bool:
        """Of the rows at one address, only the last has one."""
        address = self.addresses[at]
        return address < self.end and address not in self.addresses[at + 1 : at + 2]

    def _starts(self, at: int) -> bool:
        """Whether this row, or an earlier one at its address, starts a statement on its line."""
        first = bisect_left(self.addresses, self.addresses[at], 0, at)
        return abs(self.lines[at]) in self.lines[first : at + 1]


def _folders_and_files_4(header: Reader) -> tuple[list[bytes], list[tuple[bytes, int, int]]]:
    folders, files = [b"", *iter(header.string, b"")], [(b"", 0, 0)]
    for name in iter(header.string, b""):
        folder, _time, _size = header.leb128(), header.leb128(), header.leb128()
        files.append((name, folder, 0))
    return folders, files
