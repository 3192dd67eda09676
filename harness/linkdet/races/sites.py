"""The instructions inside a function before which a pause is most likely to lose a race.

A race on who wins reads shared memory, compares, and stores without a lock. A race on order takes a
number or a lock, with an atomic instruction or a call of the C library. None of these shows at the
entry of one of the linker's own functions.
"""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from weakref import WeakKeyDictionary

from linkdet.binary.blob import Malformed
from linkdet.binary.functions import Functions, function_entries
from linkdet.binary.plt import stubs_for
from linkdet.binary.program import opened_program

_LONGEST_FUNCTION = 1 << 16
_MEMORY = re.compile(r"(?<![fg]s:)\[(?!rsp)[^]]*\]")
_STORE = re.compile(r"v?mov\w* [^,]*\[(?!rsp)[^,]*,")
_LOCKING = re.compile(rb"pthread_(mutex_(try)?|rwlock_(rd|wr)|spin_)lock|mtx_lock|sem_wait")
# Stores this soon after a conditional jump count as depending on it.
_SOON = 3
# The sites of each function, for as long as the functions of that build are kept.
_known: "WeakKeyDictionary[Functions, dict[int, tuple[int, ...]]]" = WeakKeyDictionary()
_locks: "WeakKeyDictionary[Functions, set[int]]" = WeakKeyDictionary()


def race_sites(path: str, entries: Collection[int]) -> set[int]:
    """Return the sites of the functions that start at `entries`."""
    functions = function_entries(path)
    known = _known.setdefault(functions, {})
    if new := [entry for entry in entries if entry not in known]:
        known |= dict.fromkeys(new, ())
        with suppress(Malformed, OSError), opened_program(Path(path)) as program:
            if (locks := _locks.get(functions)) is None:
                locks = _locks[functions] = stubs_for(program.elf, _LOCKING)
            for entry in new:
                index = functions.index_at(entry)
                if index is not None and functions.addresses[index] == entry:
                    size = min(functions.sizes[index], _LONGEST_FUNCTION)
                    known[entry] = tuple(sites_in(program.at(entry).read(0, size), entry, locks))
    return {site for entry in entries for site in known[entry]}


def stores_around(path: str, address: int) -> Iterator[int]:
    """Every store, other than to the stack, of the function that holds the address."""
    functions = function_entries(path)
    if (index := functions.index_at(address)) is None:
        return
    entry, size = functions.addresses[index], min(functions.sizes[index], _LONGEST_FUNCTION)
    with suppress(Malformed, OSError), opened_program(Path(path)) as program:
        for at, name, operands in _instructions(program.at(entry).read(0, size), entry):
            if _STORE.match(f"{name} {operands}"):
                yield at


def _instructions(code: bytes, start: int) -> Iterator[tuple[int, str, str]]:
    """Decode up to the first doubt: a breakpoint inside an instruction would change the program."""
    import capstone

    decoder = capstone.Cs(capstone.CS_ARCH_X86, capstone.CS_MODE_64)
    for address, _, name, operands in decoder.disasm_lite(code, start):
        if code[address - start] == 0 and operands == "byte ptr [rax], al":
            return  # zeros, which may be padding of an odd length
        yield address, name, operands


def sites_in(code: bytes, start: int, locks: Collection[int] = ()) -> Iterator[int]:
    """The sites in one function's code. A call of an address in `locks` takes a lock."""
    decoded = list(_instructions(code, start))
    read = set()
    stores = []
    after_jump = {start}
    for index, (address, name, operands) in enumerate(decoded):
        memory = _MEMORY.search(operands) if "[" in operands else None
        if name.startswith("j") and name != "jmp":
            if index + 1 < len(decoded):
                after_jump.add(decoded[index + 1][0])
            if operands.startswith("0x"):
                after_jump.add(int(operands, 16))
        elif name == "call" and operands.startswith("0x") and int(operands, 16) in locks:
            yield address
        elif not memory or name in ("lea", "nop"):
            continue
        elif name.startswith("lock") or name == "xchg":
            yield address
        elif name.startswith(("mov", "vmov")) and memory.end() <= operands.find(","):
            stores.append((index, memory[0]))
        else:
            read.add(memory[0])
    for index, place in stores:
        recent = decoded[max(0, index - _SOON + 1) : index + 1]
        if place in read or "rip" in place or any(at in after_jump for at, _, _ in recent):
            yield decoded[index][0]
