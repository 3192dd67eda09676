"""Tables and headers: which entry and field differ, or whether only the order does."""

from collections.abc import Iterable, Iterator
from operator import itemgetter, ne

from linkdet.binary.blob import Blob
from linkdet.binary.records import Row
from linkdet.explain.diagnose import sequences
from linkdet.explain.diagnose.diagnosis import Diagnosis, Item, both
from linkdet.explain.diagnose.fills import fill_of
from linkdet.explain.pair.bytediff import common_suffix, first_difference
from linkdet.explain.pair.matching import Pair, View
from linkdet.explain.structure.layout import Purpose
from linkdet.explain.structure.names import decoded, demangled, short
from linkdet.explain.structure.table import Table


def is_table(pair: Pair) -> bool:
    ours, theirs = pair.a.part.table, pair.b.part.table
    if not ours or not theirs or ours.record.size != theirs.record.size:
        return False
    return not any(view.data.size % ours.record.size for view in (pair.a, pair.b))


def diagnose_table(pair: Pair) -> Diagnosis:
    """Look at the rows three ways: as stored, resolved, and without their addresses."""
    table, size = _table(pair.a), _table(pair.a).record.size
    a, b = pair.a.data, pair.b.data
    start = pair.first // size
    # The rows before `start`, and the last `spare` ones, are stored alike.
    spare = common_suffix(a, b, min(a.size, b.size) - start * size) // size

    def window(view: View) -> Blob:
        return view.data.window(start * size, view.data.size - (start + spare) * size)

    def resolved(view: View) -> Iterable[Row]:
        rows, resolve = table.record.rows(window(view)), _table(view).resolve
        return map(resolve, rows) if resolve else rows

    def identities(view: View) -> Iterable[object]:
        fixed = table.record.fixed
        # Without a fixed field all rows are alike, and `len` gives one value for all.
        return map(itemgetter(*fixed) if fixed else len, resolved(view))

    if not pair.growth:
        stored = sequences.compare(*(table.record.rows(window(view)) for view in (pair.a, pair.b)))
        if stored.permuted:
            return _reordered(pair, start, spare, stored, moves=table.slots, exact=True)
        if table.resolve:
            if stored.differing != 1:
                # Rows that are stored alike may still refer to different things.
                start = spare = 0
            whole = sequences.compare(resolved(pair.a), resolved(pair.b))
            if whole.permuted:
                return _reordered(pair, start, spare, whole, moves=table.slots, exact=True)
            if whole.first is None:
                diagnosis = diagnose_entry(pair, pair.first // size)
                diagnosis.echo_of, diagnosis.exact = "indexes", True
                return diagnosis
    named = sequences.compare(identities(pair.a), identities(pair.b))
    if named.permuted:
        return _reordered(pair, start, spare, named, moves=True)
    if pair.growth:
        return _resized(pair, start + (named.first or 0))
    if named.first is not None:
        return diagnose_entry(pair, start + named.first)
    diagnosis = diagnose_entry(pair, pair.first // size)
    diagnosis.echo_of = "addresses"
    return diagnosis


def _table(view: View) -> Table:
    assert view.part.table
    return view.part.table


def _reordered(
    pair: Pair,
    start: int,
    spare: int,
    found: sequences.Comparison,
    moves: bool,
    exact: bool = False,
) -> Diagnosis:
    size = _table(pair.a).record.size
    total, first = pair.a.data.size // size, start + (found.first or 0)
    indexes = sequences.sample(first, total - spare)
    return Diagnosis(
        pair,
        "reordered",
        sequences.reordering(total, "entries", found.differing),
        first * size,
        orders=lambda: ([_item(pair.a, n) for n in indexes], [_item(pair.b, n) for n in indexes]),
        subject=_item(pair.a, first) if _table(pair.a).symbolic else None,
        moves=moves,
        exact=exact,
        reindexes=True,
    )


def _resized(pair: Pair, index: int) -> Diagnosis:
    size = _table(pair.a).record.size
    counts = [view.data.size // size for view in (pair.a, pair.b)]
    shown = [
        _item(view, index).label if index < count else "(no more)"
        for view, count in zip((pair.a, pair.b), counts, strict=True)
    ]
    return Diagnosis(
        pair,
        "resized",
        f"{counts[0]:,} entries became {counts[1]:,}, from entry {index:,} on",
        index * size,
        details=both(*shown),
        subject=_item(pair.a if pair.growth < 0 else pair.b, index)._replace(address=None),
        moves=True,
        reindexes=True,
        shifts=frozenset([pair.growth]),
    )


def diagnose_entry(pair: Pair, index: int, other_index: int | None = None) -> Diagnosis:
    table = _table(pair.a)
    record, start = table.record, index * table.record.size
    sides = (pair.a, index), (pair.b, index if other_index is None else other_index)
    within = first_difference(
        *(view.data.window(n * record.size, record.size) for view, n in sides)
    )
    stored = [record.row(view.data, n * record.size) for view, n in sides]
    rows = [_table(view).entry(view.data, n) for view, n in sides]
    columns = list(_differing(*rows)) or list(_differing(*stored)) or [0]
    # A field that stands for itself says more than an address beside it.
    columns.sort(key=lambda column: column not in record.fixed)
    shown = [
        ", ".join(_value(table, column, row, raw) for column in columns[:3])
        for row, raw in zip(rows, stored, strict=True)
    ]
    item, field = _item(pair.a, index), record.names[columns[0]]
    single = pair.a.data.size == record.size and pair.a.part.purpose is Purpose.HEADER
    place = field if single else f"{field} of entry {index:,}"
    place += f" ({item.label})" if not single and (table.label or table.target) else ""
    diagnosis = Diagnosis(
        pair,
        "content",
        f"{place} differs",
        start + (within or 0),
        details=both(*shown),
        subject=item,
        field=field,
        reindexes=any(isinstance(rows[0][column], bytes) for column in _differing(*rows)),
    )
    # A number that follows the layout may equal linkdet's fill by chance, but only in one byte.
    offset, width = record.span(field)
    fields = [view.data.read(n * record.size + offset, width) for view, n in sides]
    by_chance = columns[0] not in record.fixed and sum(map(ne, *fields)) < 2
    if (fill := fill_of(pair)) and fill.size > 1 and not by_chance:
        diagnosis.change, diagnosis.unwritten = "padding", True
        diagnosis.text = f"{place} was never written: {fill.text}"
    elif fill:
        diagnosis.details.append(f"  {fill.text}, so it may never have been written")
    return diagnosis


def _differing(ours: Row, theirs: Row) -> Iterator[int]:
    return (n for n, (a, b) in enumerate(zip(ours, theirs, strict=True)) if a != b)


def _value(table: Table, column: int, row: Row, stored: Row) -> str:
    field, value, raw = table.record.names[column], row[column], stored[column]
    if isinstance(value, int):
        return f"{field} {(table.spell and table.spell(field, value)) or hex(value)}"
    if value is not raw and isinstance(raw, int):
        return f"{field} {raw:#x} ({demangled(value, 60)})"
    text = value.rstrip(b"\0 ")
    readable = text and text.isascii() and text.decode().isprintable()
    return f"{field} {decoded(text) if readable else value[:24].hex()}"


def _item(view: View, index: int) -> Item:
    table = _table(view)
    row = table.entry(view.data, index)
    name = table.label(index, row) if table.label else b""
    symbol = name if table.symbolic else b""
    if not table.target:
        numbers = "/".join(f"{value:#x}" for value in row[:3] if isinstance(value, int))
        return Item(short(name) or numbers, symbol=symbol)
    address = table.target(row)
    found = view.layout.piece_at(address)
    if table.symbolic:
        source = found[0].source if found and not found[1] else b""
        return Item(short(name), address, symbol, source)
    if not found:
        return Item(_joined(f"{address:#x}", name), address)
    piece, within = found
    place = short(piece.name) + (f"+{within:#x}" if within else "")
    return Item(_joined(place, name), address, piece.name, piece.source)


def _joined(place: str, refers_to: bytes) -> str:
    return place if short(refers_to) in ("", place) else f"{place}→{short(refers_to)}"
