"""The stubs through which an x86-64 program calls the functions of its libraries."""

import re
import struct

from linkdet.binary.elf import DYNSYM, ElfFile
from linkdet.binary.elf_symbols import SymbolTable

_STUB_SIZE = 16
_JUMP_THROUGH_SLOT = re.compile(rb"\xff\x25(....)", re.DOTALL)


def stubs_for(elf: ElfFile, names: re.Pattern[bytes]) -> set[int]:
    """The addresses of the stubs for the functions whose names match."""
    symbols = SymbolTable(elf, elf.find(DYNSYM))
    wanted = {at for at, (name, *_) in enumerate(symbols) if names.fullmatch(symbols.strings(name))}
    relocations = elf.record("r_offset:Q type:I symbol:I r_addend:Q")
    rows = relocations.rows(elf.data(elf.named(b".rela.plt")))
    slots = {slot for slot, _, symbol, _ in rows if symbol in wanted}
    found = set()
    for index in filter(None, map(elf.named, (b".plt", b".plt.sec"))):
        start, code = elf.sections[index].address, elf.data(index)
        for jump in _JUMP_THROUGH_SLOT.finditer(code[:]):
            if start + jump.end() + struct.unpack("<i", jump[1])[0] in slots:
                found.add(start + jump.start() // _STUB_SIZE * _STUB_SIZE)
    return found
