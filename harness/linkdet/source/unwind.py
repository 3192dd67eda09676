"""From a snapshot of a thread to the addresses on its stack.

Unwind tables are used where a function has them. Release builds of mold have none. A stack also
holds return addresses that are left from earlier calls, so there one is believed only if it follows
a call of the right function, or lies where the function's prologue says that it must.
"""

import re
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from linkdet.binary.blob import Malformed
from linkdet.binary.call_frames import CallFrames, FrameRule
from linkdet.binary.functions import Functions, function_entries
from linkdet.binary.program import Program, opened_program
from linkdet.source.frames import Address
from linkdet.source.snapshots import Snapshot

_MOST_FRAMES = 128
_DWARF_REGISTERS = "rax rdx rcx rbx rsi rdi rbp rsp r8 r9 r10 r11 r12 r13 r14 r15 rip"
_RSP, _RIP = 7, 16
_SUB_RSP = re.compile(rb"\x48\x83\xec([\x00-\x7f])|\x48\x81\xec(...\x00)", re.DOTALL)
_PROLOGUE_BYTES = 64
# Six saved registers, and a few arguments of the call that is under way.
_MOST_PUSHED_WORDS = 10
_INDIRECT_CALL = re.compile(
    rb"\xff(?:[\x10-\x13\x16\x17\xd0-\xd7]|[\x14\x50-\x53\x55-\x57].|\x54.."
    rb"|[\x15\x90-\x93\x95-\x97]....|[\x14\x94].....)\Z",
    re.DOTALL,
)

Registers = dict[int, int]


class _Module(NamedTuple):
    path: str
    program: Program
    functions: Functions
    call_frames: CallFrames


class _Place(NamedTuple):
    module: _Module
    address: int


def unwind(snapshot: Snapshot) -> list[tuple[Address, int]]:
    """The instruction, and then each return address that is certain, with its stack pointer."""
    registers: Registers | None = {
        number: snapshot.registers[name] for number, name in enumerate(_DWARF_REGISTERS.split())
    }
    stack: list[tuple[Address, int]] = []
    with ExitStack() as files:
        unwinder = _Unwinder(snapshot, files)
        while registers and len(stack) < _MOST_FRAMES:
            try:
                if not (place := unwinder.place(registers[_RIP])):
                    break
                stack.append(((place.module.path, place.address), registers[_RSP]))
                registers = unwinder.caller(place, registers, innermost=len(stack) == 1)
            except (Malformed, OSError):
                break
    return stack


class _Unwinder:
    def __init__(self, snapshot: Snapshot, files: ExitStack) -> None:
        self._snapshot, self._files = snapshot, files
        self._modules: dict[str, _Module] = {}

    def place(self, address: int) -> _Place | None:
        mapping = self._snapshot.mapping_at(address)
        if not mapping or not (path := Path(mapping.path)).is_file():
            return None
        if mapping.path not in self._modules:
            program = self._files.enter_context(opened_program(path))
            self._modules[mapping.path] = _Module(
                mapping.path, program, function_entries(path), CallFrames(path, program)
            )
        module = self._modules[mapping.path]
        own = module.program.address_of(address - mapping.addresses.start + mapping.file_offset)
        return None if own is None else _Place(module, own)

    def caller(self, place: _Place, registers: Registers, *, innermost: bool) -> Registers | None:
        # A return address may lie just past the end of the function that made the call.
        address = place.address if innermost else place.address - 1
        functions = place.module.functions
        if (index := functions.index_at(address)) is None:
            return None
        entry = functions.addresses[index]
        rule = place.module.call_frames.rule_at(entry, address)
        if rule and rule.register in registers:
            return self._by_rule(rule, registers)
        # The cold part of a function runs in a frame that was set up elsewhere.
        if b".cold" in functions.symbol(index):
            return None
        return self._by_search(_Place(place.module, entry), place.address, registers[_RSP])

    def _by_rule(self, rule: FrameRule, registers: Registers) -> Registers | None:
        top = registers[rule.register] + rule.offset
        restored = {
            register: value
            for register, offset in rule.saved.items()
            if (value := self._snapshot.word(top + offset)) is not None
        }
        return registers | restored | {_RSP: top} if _RIP in restored else None

    def _by_search(self, function: _Place, address: int, bottom: int) -> Registers | None:
        """Find the return address of a function that has no unwind table, from `bottom` up."""
        code = function.module.program.at(function.address).read(0, address - function.address)
        pushed_from = bottom + _room_for_locals(code)
        near = range(bottom, pushed_from + 8 * _MOST_PUSHED_WORDS, 8)
        calls = [(slot, before) for slot in near if (before := self._call_before(slot))]
        slots = [slot for slot, before in calls if _calls(before, function)]
        # Called through a pointer or a table, or jumped to by the function that was called.
        slots = slots or [slot for slot, _ in calls if slot >= pushed_from]
        return {_RIP: self._snapshot.word(slots[0]) or 0, _RSP: slots[0] + 8} if slots else None

    def _call_before(self, slot: int) -> _Place | None:
        """Where the word in a slot points, if that is just after a call."""
        if not (place := self.place(self._snapshot.word(slot) or 0)):
            return None
        code = place.module.program.at(place.address - 7).read(0, 7)
        return place if code[2:3] == b"\xe8" or _INDIRECT_CALL.search(code) else None


def _room_for_locals(code: bytes) -> int:
    """What the prologue takes from the stack pointer; a large frame is taken a page at a time."""
    first = _SUB_RSP.search(code)
    steps = _SUB_RSP.findall(code, first.start(), first.start() + _PROLOGUE_BYTES) if first else []
    sizes = [int.from_bytes(small or large, "little") for small, large in steps]
    pages = next((count for count, size in enumerate(sizes) if size != 4096), len(sizes))
    return sum(sizes[: pages + 1])


def _calls(after: _Place, function: _Place) -> bool:
    """Whether the instruction before `after` is a direct call of the function."""
    call = after.module.program.at(after.address - 5).read(0, 5)
    target = after.address + int.from_bytes(call[1:], "little", signed=True)
    return call[:1] == b"\xe8" and after.module is function.module and target == function.address
