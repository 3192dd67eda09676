"""The places in tables and headers: entries that changed, apart from their order."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from linkdet.binary import elf
from linkdet.binary.elf_symbols import TLS
from linkdet.binary.records import Row
from linkdet.explain.diagnose.diagnosis import Diagnosis
from linkdet.explain.diagnose.sequences import lost_and_gained, order_differs
from linkdet.explain.diagnose.tables import diagnose_entry
from linkdet.explain.pair.matching import Pair, View
from linkdet.explain.places.addresses import Addresses
from linkdet.explain.places.movement import Movement, made_by_linker
from linkdet.explain.structure.layout import Part, Purpose

_MOST_ROWS = 100_000
_PAGE = 4096
_ABSOLUTE = 0xFFF1
_SECTION_NUMBERS = ("e_shnum", "e_shstrndx", "e_phnum", "sh_link")
# These say where the parts are, so a wrong one shows as a difference in a part.
_EXTENTS = ("sh_offset", "sh_size", "e_shoff", "e_phoff")
# Sections whose words change places with the dynamic symbols, and how many low bits to ignore.
# In .gnu.hash, the lowest ends a chain.
_PERMUTED_WORDS = {".hash": 0, ".gnu.hash": 1, ".gnu.version": 0}


class Tables:
    def __init__(self, movement: Movement, addresses: Addresses, unchecked: list[Part]) -> None:
        self._movement, self._addresses, self._unchecked = movement, addresses, unchecked

    def places(self, found: Diagnosis, own: bool) -> list[Diagnosis]:
        """The places in one table. `own` is false if it has passed for an echo so far."""
        pair, part, movement = found.pair, found.part, self._movement
        assert part.table
        kept = [found] if own else []
        if found.exact:
            return kept
        too_large = max(pair.a.data.size, pair.b.data.size) > _MOST_ROWS * part.table.record.size
        # The relocations that --emit-relocs keeps follow the code, and what relaxation made of it.
        kept_relocations = part.name.startswith(".rel") and part.address is None
        rewritten = kept_relocations and movement.addresses and not movement.relocatable
        opaque = part.purpose is Purpose.INDEX and (own or part.name not in _PERMUTED_WORDS)
        if too_large or rewritten or opaque:
            self._unchecked.append(part)
            return kept
        if part.purpose is Purpose.INDEX:
            return self._in_words(pair)
        ours, theirs = _rows(pair.a), _rows(pair.b)
        changed = next(self._changed(pair, ours, theirs, own), None)
        if own and found.change == "reordered":
            return [found, diagnose_entry(pair, *changed)] if changed else [found]
        if not own or (not changed and movement.addresses and found.change != "padding"):
            return [diagnose_entry(pair, *changed)] if changed else []
        if not movement.addresses and order_differs(ours, theirs):
            text = "the other entries are in another order"
            return [found, Diagnosis(pair, "reordered", text, pair.first)]
        return kept

    def _in_words(self, pair: Pair) -> list[Diagnosis]:
        """Find a word that only one file has, in a section whose words may change places."""
        movement = self._movement
        sources = [
            (each, twin)
            for each, twin in movement.matched.items()
            if each.kind and each.name.startswith(".gnu.version_")
        ]
        renumbered = pair.a.part.name == ".gnu.version" and any(
            movement.a.content(each)[:] != movement.b.content(twin)[:] for each, twin in sources
        )
        if pair.growth or movement.table_grew or renumbered:
            self._unchecked.append(pair.a.part)
            return []
        ignored = _PERMUTED_WORDS[pair.a.part.name]
        left, right = ([row[0] >> ignored for row in _stored(view)] for view in (pair.a, pair.b))
        lost, gained = lost_and_gained(left, right)
        if not lost:
            return []
        return [diagnose_entry(pair, left.index(min(lost)), right.index(min(gained)))]

    def _changed(
        self, pair: Pair, ours: list[Row], theirs: list[Row], own: bool
    ) -> Iterator[tuple[int, int]]:
        """The index, in each file, of entries that differ by more than the causes explain."""
        table, movement = pair.a.part.table, self._movement
        assert table and pair.b.part.table
        lost, gained = lost_and_gained(ours, theirs)
        # Entries are the same one if they agree in all that does not follow the layout.
        kinds: dict[Row, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
        for side, (rows, extra) in enumerate(((ours, lost), (theirs, gained))):
            for index, row in enumerate(rows):
                if extra.get(row):
                    extra[row] -= 1
                    kinds[tuple(row[n] for n in table.record.fixed)][side].append(index)
        shuffled = movement.reordered and pair.a.part.purpose is not Purpose.HEADER
        # The entries that only the reference has, and those that only the divergent file has.
        only_ours: list[int] = []
        only_theirs: list[int] = []
        for left, right in kinds.values():
            if len(left) != len(right):
                row = ours[left[0]] if left else theirs[right[0]]
                name = next((value for value in row if isinstance(value, bytes)), b"")
                made_up = movement.addresses and made_by_linker(name) and (name or pair.growth)
                if made_up:
                    continue
                if len(left) > len(right):
                    only_ours.append(left[0])
                else:
                    only_theirs.append(right[0])
            elif len(left) > 1 and movement.addresses and (shuffled or left != right):
                self._unchecked.append(pair.a.part)
            else:
                for index, other in zip(left, right, strict=True):
                    if not self._follows(pair.a.part, ours[index], theirs[other]):
                        yield index, other
        may_come_and_go = not own and movement.resized and (pair.growth or movement.reordered)
        if (only_ours or only_theirs) and not may_come_and_go and ours and theirs:
            index, other = min(only_ours or only_theirs), min(only_theirs or only_ours)
            yield min(index, len(ours) - 1), min(other, len(theirs) - 1)

    def _follows(self, part: Part, ours: Row, theirs: Row) -> bool:
        """Whether what has moved explains every field in which two rows differ."""
        assert part.table
        if not self._movement.elf:
            return self._movement.addresses
        names = part.table.record.names
        rows = [dict(zip(names, row, strict=True)) for row in (ours, theirs)]
        return all(
            old == new or (isinstance(old, int) and self._may_change(part, field, *rows))
            for field, old, new in zip(names, ours, theirs, strict=True)
        )

    def _may_change(
        self, part: Part, field: str, row: dict[str, Any], other: dict[str, Any]
    ) -> bool:
        movement, addresses = self._movement, self._addresses
        old, new = row[field], other[field]
        if field in _EXTENTS:
            return True
        if field in _SECTION_NUMBERS:
            return movement.section_numbers
        if field == "sh_info":
            return movement.section_numbers or movement.table_grew or movement.relocatable
        if field.startswith("st_") and row["st_name"] and made_by_linker(row["st_name"]):
            # Such a label may mark a string of a section that is not loaded.
            return True
        if field == "st_shndx":
            return movement.section_numbers or movement.resized
        if field == "st_size":
            unseen = movement.resized and bool(self._unchecked)
            return movement.addresses and (row["st_name"] in movement.resized_symbols or unseen)
        if field.startswith("p_"):
            # The end of RELRO, and the start of a segment, are rounded to a page.
            pages = range(-16, 17) if len(addresses.edge_shifts) > 1 else [0]
            return any(new - old + n * _PAGE in addresses.distance_changes for n in pages)
        if movement.relocatable or (movement.debug and field == "r_addend"):
            return movement.addresses or movement.debug
        return movement.addresses and self._may_move(part, field, row, other)

    def _may_move(self, part: Part, field: str, row: dict[str, Any], other: dict[str, Any]) -> bool:
        movement, addresses = self._movement, self._addresses
        old, new = row[field], other[field]
        if field == "sh_addr":
            assert movement.elf
            loaded = movement.elf.offset_of(old) == row["sh_offset"] and other["sh_size"]
            stored = loaded and row["sh_type"] != elf.NOBITS
            return not stored or elf.ElfFile(movement.b.blob).offset_of(new) == other["sh_offset"]
        if field == "st_value":
            if row["st_info"] & 15 == TLS or row["st_shndx"] == _ABSOLUTE:
                return True
            if not row["st_shndx"] and not old:
                return False
            return not addresses.contradicts(old, new, is_symbol=bool(row["st_size"]))
        if field == "r_addend":
            # Against a symbol it stays. Against a section, or in TLS, it may be any offset.
            if part.address is not None and row["r_sym"][:1] not in (b"", b"."):
                return False
            return part.address is None or old < _PAGE or not addresses.contradicts(old, new)
        if field == "d_val" and (new - old in addresses.distance_changes or movement.table_grew):
            return True
        if field == "r_offset":
            return part.address is None or not addresses.contradicts(old + 1, new + 1)
        return bool(addresses.section_at(old)) and not addresses.contradicts(old, new)


def _stored(view: View) -> Iterator[Row]:
    assert view.part.table
    return view.part.table.record.rows(view.data)


def _rows(view: View) -> list[Row]:
    resolve = view.part.table and view.part.table.resolve
    return list(map(resolve, _stored(view)) if resolve else _stored(view))
