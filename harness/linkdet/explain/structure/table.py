"""How to read a part that is a run of records."""

from collections.abc import Callable

from msgspec import Struct

from linkdet.binary.blob import Blob
from linkdet.binary.records import Record, Row


class Table(Struct, kw_only=True):
    """A part's record, and how to name and compare its rows. A header is a table of one row."""

    record: Record
    # Replaces indexes into other tables by what they refer to, so that rows of two files compare.
    resolve: Callable[[Row], Row] | None = None
    # The name of an entry, from its index and its resolved row.
    label: Callable[[int, Row], bytes] | None = None
    # Whether that name is a symbol's.
    symbolic: bool = False
    # The address that a row is about.
    target: Callable[[Row], int] | None = None
    # The name of a field's value, such as a relocation's type.
    spell: Callable[[str, int], str | None] | None = None
    # Whether code refers to the entries by their place.
    slots: bool = False

    def entry(self, blob: Blob, index: int) -> Row:
        row = self.record.row(blob, index * self.record.size)
        return self.resolve(row) if self.resolve else row
