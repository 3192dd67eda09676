"""Searching every part that differs for places: the `own` ones, and those that pass for echoes."""

from collections import Counter
from collections.abc import Iterator

from linkdet.explain.diagnose.diagnosis import Diagnosis
from linkdet.explain.diagnose.examine import Examination
from linkdet.explain.diagnose.fills import is_surely_unwritten
from linkdet.explain.diagnose.symbols import diagnose_symbols
from linkdet.explain.diagnose.tables import is_table
from linkdet.explain.pair.bytediff import first_difference
from linkdet.explain.pair.matching import Pair, View
from linkdet.explain.places.addresses import Addresses
from linkdet.explain.places.contents import Contents
from linkdet.explain.places.movement import Movement, is_debug
from linkdet.explain.places.padding import padding_places
from linkdet.explain.places.strings import string_places
from linkdet.explain.places.tables import Tables
from linkdet.explain.structure.layout import Part, Purpose

_MOST_CHECKED = 2000
_NOTHING_TO_SEARCH = (Purpose.TIME, Purpose.DIGEST, Purpose.VOLATILE)


class Search:
    def __init__(self, examined: Examination, own: list[Diagnosis]) -> None:
        namesakes = {
            found: order for found in own if (order := _namesakes_reordered(found, own[0]))
        }
        # The cause keeps its key, for the allowances that name it.
        renamed = {found: order for found, order in namesakes.items() if found is not own[0]}
        own = [*own, *_reordered_slots(examined, own)]
        self._examined, self._cause, self._own = examined, own[0], set(own)
        self._movement = movement = Movement(examined, [namesakes.get(each, each) for each in own])
        # Parts whose differences are, in some measure, only assumed to be echoes.
        self.unchecked: list[Part] = []
        addresses = Addresses(movement)
        self._contents = Contents(movement, addresses, self.unchecked)
        self._tables = Tables(movement, addresses, self.unchecked)
        others = [found for found in examined.diagnoses if found not in self._own]
        # Tables are judged by what the sections showed. A large section must not use up the limits.
        waiting = sorted(
            [*own, *others, *self._moved_alike()],
            key=lambda found: (found.part.purpose > Purpose.DATA, found.part.size),
        )
        checked = {found: self._guarded(found, n) for n, found in enumerate(waiting)}
        in_order = dict.fromkeys([*own, *waiting])
        places = [renamed.get(place, place) for found in in_order for place in checked[found]]
        self.places = [*places, *self._in_new_gaps()] or own[:1]

    def _moved_alike(self) -> Iterator[Diagnosis]:
        """Symbols can change places where all bytes are alike, as in .bss or unfilled pointers."""
        examined = self._examined
        if self._movement.elf and self._movement.addresses:
            seen = {found.part for found in examined.diagnoses}
            for part in examined.matched:
                is_loaded_data = part.purpose is Purpose.DATA and part.address is not None
                may_move = (is_loaded_data and not part.synthetic) or part.memory_size
                if may_move and part.pieces and part not in seen:
                    yield Diagnosis(examined.pair(part), "content", "", 0)

    def _in_new_gaps(self) -> Iterator[Diagnosis]:
        """Check the gaps that only one file has, which have been compared with nothing so far."""
        a, b, matched = self._examined.a, self._examined.b, self._examined.matched
        if not any(found.moves for found in self._own):
            return
        taken = set(matched.values())
        before = {(part.name, part.tag): part for part in a.parts if not part.is_gap}
        for layout, known in ((a, matched.keys()), (b, taken)):
            for gap in (part for part in layout.parts if part.is_gap and part not in known):
                at = last.offset + last.size if (last := before.get((gap.name, gap.tag))) else 0
                none = Part(name=gap.name, offset=at, size=0, purpose=Purpose.PADDING)
                has, lacks = View(layout, gap, layout.content(gap)), View(a, none, a.content(none))
                yield from padding_places(Pair(has, lacks) if layout is a else Pair(lacks, has))

    def _guarded(self, found: Diagnosis, number: int) -> list[Diagnosis]:
        own = found in self._own
        if number < _MOST_CHECKED:
            try:
                return self._check(found, own)
            except Exception:
                # The files are untrusted. What cannot be followed is not known to be an echo.
                return [found]
        self.unchecked.append(found.part)
        return [found] if own else []

    def _check(self, found: Diagnosis, own: bool) -> list[Diagnosis]:
        part, pair, movement = found.part, found.pair, self._movement
        kept = [found] if own else []
        if found.parts or found.inner or part.purpose in _NOTHING_TO_SEARCH:
            return kept
        if part.purpose is Purpose.PADDING:
            return kept or padding_places(pair)
        if movement.rewrites(part) and not part.separator:
            if own and (found is self._cause or not (movement.code or is_debug(part))):
                return kept
            self.unchecked.append(part)
            # An offset or two may equal linkdet's fill by chance.
            unwritten = found.unwritten and is_surely_unwritten(pair)
            return kept if unwritten or found.change == "timestamp" else []
        if part.unpack and found.packed_at is None:
            if not movement.addresses and not movement.debug:
                return [found]
        elif is_table(pair):
            return self._tables.places(found, own)
        elif part.separator:
            return string_places(found, own, movement, self.unchecked)
        elif part.purpose <= Purpose.DATA and not part.is_file and not part.unpack:
            return self._contents.places(found, own)
        elif not own and not movement.addresses and not self._is_rebuilt(part):
            return [] if first_difference(pair.a.data, pair.b.data) is None else [found]
        if not own:
            self.unchecked.append(part)
        return kept

    def _is_rebuilt(self, part: Part) -> bool:
        """Whether the part is built from something that has changed."""
        return any(
            (found.moves or found.reindexes) and (found.parts or found.part.name in part.follows)
            for found in self._own
        ) or (bool(part.follows) and self._movement.table_grew)


def _reordered_slots(examined: Examination, own: list[Diagnosis]) -> Iterator[Diagnosis]:
    """Where a GOT follows the order of the symbols, only the code shows that its slots moved."""
    renumbered = any(found.reindexes for found in own) and not any(found.moves for found in own)
    if renumbered and any(found.part.purpose is Purpose.CODE for found in own):
        for part in examined.matched:
            if part.synthetic and part.purpose is Purpose.DATA:
                found = diagnose_symbols(examined.pair(part))
                if found and found.change == "reordered":
                    yield found


def _namesakes_reordered(found: Diagnosis, cause: Diagnosis) -> Diagnosis | None:
    """Symbols of one name that change places seem, one by one, to change their sizes."""
    if found.change != "resized" or found.parts or found.part.purpose > Purpose.DATA or found.inner:
        return None
    sides = []
    for view in (found.pair.a, found.pair.b):
        # Only symbols that the diagnosis has read already.
        pieces = view.layout.pieces(view.part)
        if not pieces or not pieces.offsets or not pieces.complete:
            return None
        sides.append(Counter(zip(pieces.name_hashes(), pieces.sizes, strict=True)))
    names = Counter(name for name, _ in sides[0].elements())
    name = hash(found.subject.symbol) if found.subject else None
    repeats = max(names.values()) if cause.shuffles else names[name or 0]
    if sides[0] != sides[1] or repeats < 2:
        return None
    text = "symbols of one name are in another order"
    return Diagnosis(found.pair, "reordered", text, found.at, inferred=True, moves=True)
