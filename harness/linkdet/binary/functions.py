"""The functions of a program: where each starts, how long it is, and its symbol if it has one.

Breakpoints are put on these addresses. One in the middle of an instruction would change what the
program does, so an entry that is in doubt is left out.
"""

import re
import struct
from array import array
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from linkdet.binary.blob import Malformed
from linkdet.binary.debug_files import split_debug_file
from linkdet.binary.elf import DYNSYM, EM_X86_64, EXECUTE, RELA, SYMTAB, ElfFile
from linkdet.binary.elf_symbols import SymbolTable
from linkdet.binary.program import Program, opened_program

_FUNCTION_TYPES = (2, 10)  # STT_FUNC and STT_GNU_IFUNC
_R_X86_64_RELATIVE = 8
_CALL = re.compile(rb"\xe8(?=(...[\x00-\x07\xf8-\xff]))", re.DOTALL)
# A return, a trap, a jump or one of the assemblers' no-ops.
_FUNCTION_END = re.compile(
    rb"(?:[\xc3\xcc\x90]|\x0f\x0b|[\xe8\xe9]....|\xeb."
    rb"|\x0f\x1f(?:\x00|\x40\x00|\x44\x00\x00|\x80\x00{4}|\x84\x00{5}))\Z",
    re.DOTALL,
)
# endbr64, a push, or making room on the stack.
_PROLOGUE = re.compile(rb"\xf3\x0f\x1e\xfa|[\x53\x55]|\x41[\x54-\x57]|\x48[\x81\x83]\xec")


@dataclass(frozen=True, eq=False)
class Functions:
    """Sorted by address. Addresses are the file's own, before any load bias."""

    addresses: "array[int]" = field(default_factory=lambda: array("Q"))
    sizes: "array[int]" = field(default_factory=lambda: array("Q"))
    _name_offsets: "array[int]" = field(default_factory=lambda: array("Q"))
    _names: bytes = b""

    def __len__(self) -> int:
        return len(self.addresses)

    def index_at(self, address: int) -> int | None:
        index = bisect_right(self.addresses, address) - 1
        inside = index >= 0 and address < self.addresses[index] + self.sizes[index]
        return index if inside else None

    def symbol(self, index: int) -> bytes:
        """The mangled name, or nothing."""
        start = self._name_offsets[index]
        return self._names[start : max(start, self._names.find(0, start))] if start else b""

    def symbol_at(self, address: int) -> bytes:
        index = self.index_at(address)
        return b"" if index is None else self.symbol(index)


def function_entries(path: Path | str) -> Functions:
    """Nothing is listed for a file that is missing, damaged or no x86-64 program."""
    try:
        status = Path(path).stat()
        return _read(Path(path), status.st_ino, status.st_size, status.st_mtime_ns)
    except (Malformed, OSError):
        return Functions()


@lru_cache(maxsize=32)
def _read(path: Path, *_version: int) -> Functions:
    """`_version` keeps the cache from answering for a file that has changed."""
    if not path.is_file():
        return Functions()
    with opened_program(path) as program:
        if program.elf.machine != EM_X86_64 or not program.elf.wide:
            return Functions()
        code = program.code()
        symbols, names = _symbols(program.elf, SYMTAB)
        if not symbols and (split := split_debug_file(path)):
            with opened_program(split) as debug:
                symbols, names = _symbols(debug.elf, SYMTAB)
        complete = bool(symbols)
        if not complete:
            symbols, names = _symbols(program.elf, DYNSYM)
        sizes = {} if complete else dict(_unwound(program))
        sizes |= {address: size for address, (size, _) in symbols.items()}
        if not complete and sum(sizes.values()) < sum(map(len, code)) // 2:
            sizes = dict.fromkeys(_likely_entries(program, code), 0) | sizes
    entries = sorted(sizes)
    functions = Functions(_names=names)
    for part in sorted(code, key=lambda part: part.start):
        inside = entries[bisect_left(entries, part.start) : bisect_left(entries, part.stop)]
        for address, following in zip(inside, [*inside[1:], part.stop], strict=False):
            room = following - address
            functions.addresses.append(address)
            functions.sizes.append(min(sizes[address] or room, room))
            functions._name_offsets.append(symbols.get(address, (0, 0))[1])
    return functions


def _symbols(elf: ElfFile, table_type: int) -> tuple[dict[int, tuple[int, int]], bytes]:
    """Each function's address with its size and the offset of its name; and the names."""
    table = elf.find(table_type)
    if not table:
        return {}, b""
    code = {index for index, section in enumerate(elf.sections) if section.flags & EXECUTE}
    symbols = {
        value: (size, name)
        for name, info, section, value, size in SymbolTable(elf, table)
        if info & 15 in _FUNCTION_TYPES and section in code
    }
    return symbols, elf.data(elf.sections[table].link)[:]


def _unwound(program: Program) -> Iterator[tuple[int, int]]:
    """The address and size of each function that has an unwind entry."""
    index = program.unwind_index()
    if not index:
        return
    first = min(entry for _, entry in index)
    entries = program.at(first).exactly(0, max(entry for _, entry in index) + 16 - first)
    for address, entry in index:
        yield address, struct.unpack_from("<I", entries, entry - first + 12)[0]


def _likely_entries(program: Program, code: list[range]) -> Iterator[int]:
    """Guess the functions of a stripped program from the targets of calls and pointers.

    Bytes can look like a call by chance, so the target must look like a function too.
    """
    calls: Counter[int] = Counter()
    for part in code:
        for call in _CALL.finditer(program.at(part.start).read(0, len(part))):
            distance = int.from_bytes(call[1], "little", signed=True)
            calls[part.start + call.start() + 5 + distance] += 1
    pointers = set(_pointers(program.elf))
    for target in {*calls, *pointers}:
        if target % 16 == 0:
            around = program.at(target - 8).read(0, 12)
            is_used = calls[target] > 2 or target in pointers
            if _FUNCTION_END.search(around[:8]) and (is_used or _PROLOGUE.match(around[8:])):
                yield target


def _pointers(elf: ElfFile) -> Iterator[int]:
    """What a position-independent program's data points to. Virtual functions have no call."""
    relocation = elf.record("offset:Q info:Q addend:q")
    for index, section in enumerate(elf.sections):
        if section.type == RELA:
            rows = relocation.rows(elf.data(index))
            yield from (addend for _, info, addend in rows if info == _R_X86_64_RELATIVE)
