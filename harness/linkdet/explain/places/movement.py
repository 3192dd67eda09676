"""What the causes have moved, and so what else may differ as their echo."""

import re

from linkdet.binary import elf
from linkdet.explain.diagnose.diagnosis import Diagnosis
from linkdet.explain.diagnose.examine import Examination
from linkdet.explain.structure.layout import Part, Purpose

# Sections that describe the code, in encodings of their own.
_DESCRIBES_CODE = re.compile(
    r"\.(?:eh_frame|gcc_except_table|ARM\.ex|sframe|stack_sizes|llvm_|BTF|gnu\.build\.attr"
    r"|note\.stapsdt)"
)
_DEBUG = re.compile(r"\.(?:z?debug|stab|gdb_index|ctf)")
# Names that a linker makes up for the layout that it has chosen.
_MADE_BY_LINKER = re.compile(
    rb"^\$|^\.L|^$|Thunk_|\$(?:thunk|plt|got)|_veneer$|_from_(?:arm|thumb)$|^__Cortex|^e84\d+"
    rb"|erratum|long_branch|plt_(?:call|branch|pic32)|^__plt_"
)


def made_by_linker(name: bytes) -> bool:
    return bool(_MADE_BY_LINKER.search(name))


def is_debug(part: Part) -> bool:
    return bool(_DEBUG.match(part.name))


class Movement:
    def __init__(self, examined: Examination, own: list[Diagnosis]) -> None:
        a, matched = examined.a, examined.matched
        self.a, self.b, self.matched = a, examined.b, matched
        self.elf = elf.ElfFile(a.blob) if a.format == "elf" else None
        self.relocatable = bool(self.elf and self.elf.relocatable)
        movers = [found for found in own if found.moves]
        in_memory = [found for found in movers if not self.elf or self._moves_memory(found)]
        # In an object, what is merged into one section may have taken the sections' new order.
        if self.relocatable and any(f.part.allocated and not f.parts for f in examined.diagnoses):
            in_memory += [found for found in movers if found.parts]
        # A table that is built from a cause may grow with it, and shift what follows.
        shifted = any(found.reindexes and found.part.address is not None for found in own) and any(
            ours.address is not None and ours.size != theirs.size
            for ours, theirs in matched.items()
        )
        # Whether anything that is loaded has another address.
        self.addresses = bool(in_memory) or shifted
        self.reordered = any(found.change == "reordered" for found in in_memory)
        whole_parts = [found for found in own if found.parts]
        # Whether symbols and relocations may have come or gone with some content.
        self.resized = any(found.change == "resized" for found in in_memory + whole_parts)
        self.code = any(found.part.purpose is Purpose.CODE for found in in_memory)
        self.debug = any(is_debug(found.part) and not found.parts for found in movers)
        # Whether sections have other numbers, as some came, went or changed places.
        self.section_numbers = bool(whole_parts)
        self.table_grew = any(
            ours.purpose is Purpose.TABLE and ours.size != theirs.size
            for ours, theirs in matched.items()
        )
        # Filled in as the sections are checked.
        self.resized_symbols: set[bytes] = set()

    def _moves_memory(self, found: Diagnosis) -> bool:
        part = found.part
        if found.parts:
            return any(each.address is not None for each in [*found.parts, found.pair.b.part])
        if found.change == "reordered" and part.purpose > Purpose.DATA:
            return bool(part.table and part.table.slots)
        return part.allocated or part.address is not None

    def rewrites(self, part: Part) -> bool:
        """Whether the part describes what has moved, in a way that is not checked here."""
        if is_debug(part):
            return self.addresses or self.debug
        return bool(_DESCRIBES_CODE.match(part.name)) and (
            self.code or self.reordered or (self.addresses and part.address is None)
        )
