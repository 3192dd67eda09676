"""Diagnosing each part that differs, as deeply as is worth it."""

from collections.abc import Callable, Iterable

from linkdet.binary.blob import Blob
from linkdet.explain.diagnose.content import diagnose_content, diagnose_padding
from linkdet.explain.diagnose.diagnosis import Diagnosis, both, longer
from linkdet.explain.diagnose.fills import fill_of
from linkdet.explain.diagnose.placement import diagnose_placement
from linkdet.explain.diagnose.strings import diagnose_strings
from linkdet.explain.diagnose.symbols import diagnose_symbols
from linkdet.explain.diagnose.tables import diagnose_table, is_table
from linkdet.explain.diagnose.timestamps import guessed_time, stated_time
from linkdet.explain.pair.byte_counts import ByteCounts
from linkdet.explain.pair.bytediff import first_difference
from linkdet.explain.pair.matching import Pair, View, counterparts, pair_of
from linkdet.explain.structure.layout import Layout, Part, Purpose
from linkdet.report.explanation import Explanation

_MOST_EXAMINED = 200
# Each costs a pass over both symbol tables.
_MOST_WITH_SYMBOLS = 16


class Examination:
    """The diagnoses of two files' parts. `nested` explains a part that is a file of its own."""

    def __init__(
        self, a: Layout, b: Layout, counted: ByteCounts, nested: Callable[[Blob, Blob], Explanation]
    ) -> None:
        self.a, self.b, self._nested = a, b, nested
        self.matched = counterparts(a, b)
        self.notes: list[str] = []
        self.diagnoses: list[Diagnosis] = []
        self._symbol_passes = 0
        dirty = [
            part for part in counted.counts if part.purpose not in (Purpose.DIGEST, Purpose.TIME)
        ]
        if len(dirty) <= 1 and a.blob.size == b.blob.size:
            # Nothing has moved, whatever a changed header may claim.
            self._look_for_silent_renames(self._examine(map(self._in_place, counted.counts)))
            return
        self.diagnoses += diagnose_placement(a, b, self.matched)
        differing = self._examine(
            self.pair(ours)
            for ours, theirs in self.matched.items()
            if ours in counted.counts or _extent(ours) != _extent(theirs)
        )
        self._look_for_silent_renames(differing)
        self._look_for_silent_moves(differing)

    def pair(self, part: Part) -> Pair:
        return pair_of(self.a, part, self.b, self.matched[part])

    def _in_place(self, part: Part) -> Pair:
        """Pair a part with the bytes at the same offsets of the divergent file."""
        twin = self.matched.get(part)
        same = twin and _extent(twin) == _extent(part)
        theirs = View(self.b, twin if twin and same else part, self.a.content(part, self.b.blob))
        return Pair(View(self.a, part, self.a.content(part)), theirs)

    def _shuffled(self, part: Part) -> bool:
        """Whether so much has changed places that this part was bound to differ."""
        return any(
            found.shuffles and found.reaches(part) for found in self.diagnoses[:_MOST_EXAMINED]
        )

    def _examine(self, pairs: Iterable[Pair]) -> set[Part]:
        """Diagnose the pairs that differ, and return their parts in the reference."""
        differing = set()
        for pair in sorted(pairs, key=lambda pair: pair.a.part.precedence):
            first = first_difference(pair.a.data, pair.b.data)
            if first is None and not pair.growth:
                continue
            pair.first = first or 0
            differing.add(pair.a.part)
            if len(differing) > _MOST_EXAMINED and pair.a.part.purpose <= Purpose.HEADER:
                self.diagnoses.append(_unexamined(pair))
            else:
                self.diagnoses.append(self._guarded(pair))
        return differing

    def _guarded(self, pair: Pair) -> Diagnosis:
        try:
            return self._diagnose(pair)
        except Exception as error:
            # The files are untrusted, and the comparison stands whatever is inside a part.
            self.notes.append(f"{pair.a.part.title} could not be read: {error}")
            return Diagnosis(pair, "content", "the bytes differ", pair.first, show_bytes=True)

    def _diagnose(self, pair: Pair) -> Diagnosis:
        part = pair.a.part
        if part.purpose is Purpose.PADDING:
            return diagnose_padding(pair)
        if part.purpose is Purpose.TIME:
            return stated_time(pair)
        if part.purpose is Purpose.DIGEST:
            shown = both(*(view.data.read(0, 32).hex() for view in (pair.a, pair.b)))
            text = "it differs though all else is equal, so it is not made from the content alone"
            return Diagnosis(pair, "content", text, pair.first, details=shown)
        if part.purpose is Purpose.VOLATILE:
            text = "it differs by design, whatever the linker does"
            return Diagnosis(pair, "content", text, pair.first, moves=bool(pair.growth))
        shuffled = self._shuffled(part) and not part.is_file and not fill_of(pair)
        if shuffled and (part.holds_addresses or part.purpose is Purpose.INDEX or part.unpack):
            return _unexamined(pair)
        if part.unpack or pair.b.part.unpack:
            return self._unpacked(pair)
        found = self._read(pair)
        # Strings and notes may follow the new order, but no order changes what they say.
        return _unexamined(pair) if shuffled and found.change == "reordered" else found

    def _read(self, pair: Pair) -> Diagnosis:
        part = pair.a.part
        if part.is_file:
            inner = self._nested(pair.a.data, pair.b.data)
            assert inner.cause
            at, moves = inner.cause.offset or 0, bool(pair.growth)
            return Diagnosis(
                pair, inner.cause.change, "", at, inner=inner, moves=moves, reindexes=True
            )
        if is_table(pair):
            return diagnose_table(pair)
        byte, filled = fill_of(pair) or (0, 0)
        # One of linkdet's fill bytes is the letter Z, which text may hold by chance.
        if part.separator and filled < (8 if byte == ord("Z") else 2):
            found = diagnose_strings(pair, part.separator)
            return found if found.change == "reordered" else guessed_time(pair) or found
        self._symbol_passes += bool(part.pieces)
        return diagnose_content(pair, self._symbol_passes <= _MOST_WITH_SYMBOLS)

    def _unpacked(self, pair: Pair) -> Diagnosis:
        a, b = (
            View(view.layout, view.part, view.part.unpack(view.data)) if view.part.unpack else view
            for view in (pair.a, pair.b)
        )
        first = first_difference(a.data, b.data)
        if first is None:
            text = "the same content, compressed differently"
            return Diagnosis(pair, "content", text, pair.first, moves=bool(pair.growth))
        found = self._read(Pair(a, b, first))
        found.moves = found.moves or bool(pair.growth)
        found.packed_at = pair.first
        return found

    def _look_for_silent_renames(self, differing: set[Part]) -> None:
        """Entries whose names are equally long change places in the string table alone."""
        users = {
            name
            for found in self.diagnoses
            if found.part.separator and found.change == "reordered"
            for name in found.part.follows
        }
        quiet = [part for part in self.matched if part.name in users and part not in differing]
        quiet = [part for part in quiet if part.table]
        for part in quiet[:_MOST_WITH_SYMBOLS]:
            pair = self.pair(part)
            if is_table(pair) and (found := self._guarded(pair)).change == "reordered":
                self.diagnoses.append(found)

    def _look_for_silent_moves(self, differing: set[Part]) -> None:
        """Symbols of .bss and slots of a GOT can change places without a byte there changing."""
        if any(found.moves and found.part.purpose <= Purpose.DATA for found in self.diagnoses):
            return
        if not any(
            found.part.purpose is Purpose.TABLE and (found.moves or found.echo_of == "addresses")
            for found in self.diagnoses
        ):
            return
        quiet = [part for part in self.matched if part.pieces and part not in differing]
        quiet = [part for part in quiet if part.purpose <= Purpose.DATA]
        for part in sorted(quiet, key=lambda part: part.precedence)[:_MOST_WITH_SYMBOLS]:
            found = diagnose_symbols(self.pair(part))
            if found and found.change == "reordered":
                for other in self.diagnoses:
                    if other.change == "reordered" and other.moves:
                        other.echo_of = "addresses"
                self.diagnoses.append(found)
                return


def _extent(part: Part) -> tuple[int, int, int | None]:
    return part.offset, part.size, part.memory_size


def _unexamined(pair: Pair) -> Diagnosis:
    text = longer(pair.growth) if pair.growth else "the content differs"
    return Diagnosis(pair, "content", text, pair.first, echo_of="addresses", show_bytes=True)
