"""Telling the bytes that a relocation wrote from all others, in an ELF file that lists none.

A changed field is an echo if it reads as an address, or as the distance to one, that moved as its
symbol did. Where no symbol tells, the field must at least stand where a relocation can.
"""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import Literal

from linkdet.binary import elf
from linkdet.binary.blob import Span
from linkdet.binary.elf import EM_386, EM_AARCH64, EM_X86_64
from linkdet.explain.pair.bytediff import mask
from linkdet.explain.places.addresses import Addresses
from linkdet.explain.places.movement import Movement
from linkdet.explain.structure.layout import Part, Purpose

# Each field takes some microseconds to check.
_MOST_FIELDS = 100_000
_CHANGED = re.compile(rb"[^\0]")
# Below this, a number is more often a number than an address.
_LOWEST_ADDRESS = 1 << 16
# For the alignment of thread-local storage, and the block that comes before it.
_SLACK = 256
# Instructions that a relocation fills in: a mask, the opcode under it, and the bits to fill.
_AARCH64_FIELDS = (
    (0x7C000000, 0x14000000, 0x03FFFFFF),  # B, BL
    (0x1F000000, 0x10000000, 0xE0FFFFE0),  # ADR, ADRP
    (0x7F800000, 0x11000000, 0x003FFC00),  # ADD
    (0x3B000000, 0x39000000, 0x003FFC00),  # LDR, STR
    (0x3B000000, 0x18000000, 0x00FFFFE0),  # LDR of a literal
    (0xFF000010, 0x54000000, 0x00FFFFE0),  # B.cond
    (0x7C000000, 0x34000000, 0x00FFFFE0),  # CBZ, TBZ
    (0x1F800000, 0x12800000, 0x401FFFE0),  # MOVZ, MOVN, MOVK
    (0xFFFFFFFF, 0xD503201F, 0),  # NOP
)


class TooManyFields(Exception):
    pass


class Relocations:
    def __init__(self, file: elf.ElfFile, movement: Movement, addresses: Addresses) -> None:
        self._machine, self._word = file.machine, file.word_size
        self._order: Literal["little", "big"] = "little" if file.order == "<" else "big"
        self._movement, self._addresses = movement, addresses
        self._left = _MOST_FIELDS
        self._gots = [s for s in addresses.sections if s.part.name in (".got", ".got.plt")]
        self._addends_in_place = bool(file.find(elf.REL))

    def _is_tls_offset(self, old: int, new: int) -> bool:
        size, shifts = self._tls
        return max(abs(old), abs(new)) < size and (shifts is None or new - old in shifts)

    @cached_property
    def _tls(self) -> tuple[int, set[int] | None]:
        """The size of thread-local storage, and how far its variables moved, if that is known."""
        movement, size = self._movement, 0
        shifts: set[int] | None = set()
        for ours, theirs in movement.matched.items():
            if ours.name in (".tdata", ".tbss") and ours.kind:
                sizes = ours.loaded_size, theirs.loaded_size
                size += max(sizes) + _SLACK
                symbols = self._addresses.symbols(ours).both
                named = sum(symbol.size for symbol in symbols) * 2 >= sizes[0]
                if sizes[0] != sizes[1] or (movement.reordered and not named):
                    shifts = None
                elif shifts is not None:
                    shifts |= {symbol.other_offset - symbol.offset for symbol in symbols}
        return size, shifts

    def can_check(self, part: Part) -> bool:
        if self._movement.relocatable:
            return not self._addends_in_place
        return part.purpose is not Purpose.CODE or self._machine in (EM_386, EM_X86_64, EM_AARCH64)

    def unexplained(
        self, part: Part, ours: bytes, theirs: bytes, sites: tuple[int, int], named: bool
    ) -> Iterator[Span]:
        """The differing bytes of two stretches, at the addresses `sites`, that no move explains."""
        bits, at = mask(ours, theirs), 0
        relocated = (
            self._movement.addresses and part.holds_addresses and not self._movement.relocatable
        )
        while changed := _CHANGED.search(bits, at):
            self._left -= 1
            if self._left < 0:
                raise TooManyFields
            start = changed.start()
            at = self._field_end(part, ours, theirs, start, sites, named) if relocated else 0
            if not at:
                at = start + 1
                yield start, at

    def _field_end(
        self, part: Part, ours: bytes, theirs: bytes, at: int, sites: tuple[int, int], named: bool
    ) -> int:
        """The end of the relocated field that holds `at`, or 0."""
        is_code = part.purpose is Purpose.CODE
        if is_code and self._machine == EM_AARCH64:
            start = at - (sites[0] + at) % 4
            words = (int.from_bytes(side[start : start + 4], "little") for side in (ours, theirs))
            if start >= 0 and _is_aarch64_field(*words):
                return start + 4
        for size in dict.fromkeys((4, self._word)):
            for start in range(min(at, len(ours) - size), max(at - size, -1), -1):
                old, new = (
                    int.from_bytes(side[start : start + size], self._order, signed=True)
                    for side in (ours, theirs)
                )
                site = sites[0] + start, sites[1] + start
                if is_code and size == 4 and self._machine != EM_AARCH64:
                    found = self._is_x86_field(ours[max(start - 2, 0) : start], old, new, site)
                else:
                    found = self._is_data_field(part, size, old, new, site, named)
                if found:
                    return start + size
        return 0

    def _is_x86_field(self, before: bytes, old: int, new: int, site: tuple[int, int]) -> bool:
        first, last = before.rjust(2, b"\0")
        # A call or a jump, a conditional jump, or an operand that is relative to %rip.
        relative = last in (0xE8, 0xE9) or (first, last >> 4) == (0x0F, 8) or last & 0xC7 == 5
        if self._moved(site[0] + 4 + old, site[1] + 4 + new, relative):
            return True
        if self._moved(old % (1 << 32), new % (1 << 32), abs(old) >= _LOWEST_ADDRESS):
            return True
        if self._is_tls_offset(old, new):
            return True
        # i386 code finds its data through a register that holds the GOT's address, or its own.
        if self._machine == EM_386 and (0x80 in (first & 0xC0, last & 0xC0) or last & 7 == 5):
            return self._moved(site[0] + old, site[1] + new, True) or self._from_got(old, new)
        return False

    def _is_data_field(
        self, part: Part, size: int, old: int, new: int, site: tuple[int, int], named: bool
    ) -> bool:
        is_code = part.purpose is Purpose.CODE
        aligned = site[0] % size == 0 or is_code
        pointers = old % (1 << 8 * size), new % (1 << 8 * size)
        is_pointer = aligned and (size == self._word or pointers[0] >= _LOWEST_ADDRESS)
        if self._moved(*pointers, is_pointer):
            return True
        # Unnamed pointers, such as a GOT's, may have changed places themselves.
        unknown = self._movement.reordered and not named and aligned
        if unknown and is_pointer and all(map(self._addresses.section_at, pointers)):
            return True
        if part.address is None:
            return False
        target = self._addresses.section_at(site[0] + old)
        if target and (target.part is not part or is_code):
            far = target.part.purpose is Purpose.CODE or abs(old) >= 4096
            if self._moved(site[0] + old, site[1] + new, aligned and far, strict=False):
                return True
        if part.synthetic and self._is_tls_offset(old, new):
            return True
        # Large code models, and the jump tables of i386.
        return size == self._word and (is_code or size == 4) and self._from_got(old, new)

    def _from_got(self, old: int, new: int) -> bool:
        return any(
            self._moved(got.start + old, got.other_start + new, True, strict=False)
            for got in self._gots
            if abs(old) >= 256 or self._machine == EM_386
        )

    def _moved(self, old: int, new: int, plausible: bool, strict: bool = True) -> bool:
        """Whether the address `old` went to `new`.

        Where no symbol proves it, the field must be `plausible` as one that a relocation fills.
        """
        addresses = self._addresses
        section = addresses.section_at(old)
        if not section:
            # A weak symbol that is not defined, or the file's own header.
            return plausible and old == new
        if addresses.shifts_with_its_symbol(section, old, new):
            return True
        # A jump table counts from its own start, so an entry only seems to point at a function.
        if plausible and not strict and addresses.is_function(section, old):
            return addresses.may_shift(section, old - 1, new - 1)
        return plausible and addresses.may_shift(section, old, new)


def _is_aarch64_field(old: int, new: int) -> bool:
    kinds = [
        next((kind for kind in _AARCH64_FIELDS if word & kind[0] == kind[1]), None)
        for word in (old, new)
    ]
    if not kinds[0] or not kinds[1]:
        return False
    # Relaxation and the fixes for errata put one such instruction in the place of another.
    return kinds[0] is not kinds[1] or not (old ^ new) & ~kinds[0][2]
