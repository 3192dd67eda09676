"""Splitting the changed bytes of one section into places: by symbol, padding, and the rest."""

from bisect import bisect_right
from collections.abc import Iterator
from typing import NamedTuple

from linkdet.binary.blob import Blob
from linkdet.explain.diagnose.content import diagnose_bytes, is_alignment
from linkdet.explain.diagnose.diagnosis import Diagnosis
from linkdet.explain.diagnose.fills import FILLS
from linkdet.explain.pair.matching import Pair, View
from linkdet.explain.structure.pieces import Piece, Pieces

MOST_SYMBOLS = 8
# The changed characters of one date lie closer together than this.
_NEAR = 24
_MOST_CLUSTERS = 4


class Stretch(NamedTuple):
    """A run of bytes, by its offset in the part of each file."""

    offset: int
    size: int
    other_offset: int


class Groups:
    def __init__(self, pair: Pair, pieces: Pieces | None) -> None:
        self._pair, self._pieces = pair, pieces
        self._symbols: dict[bytes, list[Stretch]] = {}
        self._padding: list[Stretch] = []
        # Single bytes that equal a fill. They count as padding only if there is other padding.
        self._lone_fills: list[Stretch] = []
        self._others: list[Stretch] = []

    def add(self, change: Stretch) -> int:
        """Put a change in its group. Return the offset up to which more would tell nothing new."""
        pair, pieces = self._pair, self._pieces
        piece = pieces.before(change.offset) if pieces else None
        end = change.offset + change.size
        if pieces and piece and change.offset < piece.offset + piece.size:
            if pieces.are_symbols:
                end = min(end, piece.offset + piece.size)
                changes = self._symbols.setdefault(pieces.first_alias(piece), [])
                changes.append(change._replace(size=end - change.offset))
                return end if len(changes) < 64 else piece.offset + piece.size
            piece = None
        fill = any(
            set(view.data.read(at, min(change.size, 64))) <= FILLS.keys()
            for view, at in ((pair.a, change.offset), (pair.b, change.other_offset))
        )
        if pieces and (following := pieces.next_start(change.offset + 1)):
            end = min(end, following)
        change = change._replace(size=end - change.offset)
        if (fill and change.size > 1) or self._in_gap(change, piece):
            self._padding.append(change)
        elif fill and end % 2 == 0:
            self._lone_fills.append(change)
        else:
            self._others.append(change)
        return end

    def _in_gap(self, change: Stretch, piece: Piece | None) -> bool:
        pair = Pair(self._pair.a, self._pair.b, change.offset)
        return bool(self._pieces and piece and is_alignment(pair, self._pieces, piece))

    @property
    def symbol_count(self) -> int:
        return len(self._symbols)

    def places(self, whole: Diagnosis | None = None) -> Iterator[Diagnosis]:
        """Diagnose each group. `whole` is the diagnosis of all the changes, if that is known."""
        (self._padding if self._padding else self._others).extend(self._lone_fills)
        groups = [*self._symbols.items(), (b"", self._padding), (b"", self._others)]
        groups = [(name, sorted(changes)) for name, changes in groups if changes]
        many = len(self._symbols) > MOST_SYMBOLS
        for name, changes in sorted(groups, key=lambda group: group[1][0])[:200]:
            found = whole if whole and len(groups) == 1 else self._alone(changes)
            if name and not many and found.change != "reordered":
                found.narrowed_to = name
            if not name and found.change in ("content", "unknown"):
                yield from self._stamps_apart(changes) or [found]
            else:
                yield found

    def _stamps_apart(self, changes: list[Stretch]) -> list[Diagnosis]:
        """Diagnose each cluster of changes alone, if that shows one of them to be a timestamp."""
        clusters = [[changes[0]]]
        for change in changes[1:]:
            if change.offset - clusters[-1][-1].offset - clusters[-1][-1].size > _NEAR:
                clusters.append([])
            clusters[-1].append(change)
        if not 1 < len(clusters) <= _MOST_CLUSTERS:
            return []
        found = [self._alone(cluster) for cluster in clusters]
        return found if any(each.change == "timestamp" for each in found) else []

    def _alone(self, changes: list[Stretch]) -> Diagnosis:
        """Diagnose the reference against itself with only these changes made."""
        ours, theirs = self._pair.a, self._pair.b
        offsets = [change.offset for change in changes]

        def read(size: int, offset: int) -> bytes:
            data = bytearray(ours.data.read(offset, size))
            first = max(bisect_right(offsets, offset) - 1, 0)
            for change in changes[first : bisect_right(offsets, offset + size)]:
                start = max(change.offset, offset)
                length = min(change.offset + change.size, offset + size) - start
                new = theirs.data.read(change.other_offset + start - change.offset, length)
                data[start - offset : start - offset + len(new)] = new
            return bytes(data)

        changed = View(ours.layout, ours.part, Blob(read, ours.data.size))
        return diagnose_bytes(Pair(ours, changed, offsets[0]), self._pieces)
