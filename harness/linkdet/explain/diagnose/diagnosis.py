"""How one part differs."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from msgspec import Struct

from linkdet.explain.pair.matching import Pair
from linkdet.explain.structure.layout import Part, Purpose
from linkdet.report.explanation import Change, Explanation


class Item(NamedTuple):
    """Something to name, with what leads to the input file that it came from."""

    label: str
    # Its address in the reference.
    address: int | None = None
    symbol: bytes = b""
    source: bytes = b""


class Diagnosis(Struct, eq=False):
    pair: Pair
    change: Change
    text: str
    # Where it starts in the reference's part, and in the divergent one if that is elsewhere.
    at: int
    other_at: int | None = None
    # For a compressed part `at` counts unpacked bytes, and this the stored ones.
    packed_at: int | None = None
    details: list[str] = []
    subject: Item | None = None
    field: str | None = None
    inferred: bool = False
    # Items from where the orders part, in each file. Late, because only the cause shows them.
    orders: Callable[[], tuple[list[Item], list[Item]]] | None = None
    show_bytes: bool = False

    # What would explain it away: any shift of addresses, or any renumbering of a table.
    excuse: Literal["addresses", "indexes"] | None = None
    # Whether it holds our fill, which nothing explains away.
    unwritten: bool = False
    # Whether it changes the address or offset of something.
    moves: bool = False
    # Whether the tables built from this part must change with it.
    reindexes: bool = False
    # By how much things within the part moved, where that is known.
    shifts: frozenset[int] | None = None
    # Set when it is about whole parts: their order, or which ones there are.
    parts: list[Part] = []
    # Set when the part is a file of its own.
    inner: Explanation | None = None
    # True if another order, or other numbers for the same things, account for every byte.
    exact: bool = False
    # The symbol that holds all of the difference.
    narrowed_to: bytes = b""

    @property
    def part(self) -> Part:
        return self.pair.a.part

    @property
    def shuffles(self) -> bool:
        """Whether pieces of the inputs changed places, which changes nearly all that follows."""
        from_inputs = self.part.purpose <= Purpose.DATA and not self.excuse
        return self.change == "reordered" and self.moves and bool(self.parts or from_inputs)

    def reaches(self, part: Part) -> bool:
        """What is not loaded cannot move what is."""
        return bool(self.parts) or self.part.address is not None or part.address is None


def longer(growth: int) -> str:
    unit = "byte" if abs(growth) == 1 else "bytes"
    return f"{abs(growth):,} {unit} {'longer' if growth > 0 else 'shorter'} in the divergent file"


def both(reference: str, divergent: str) -> list[str]:
    return [f"  reference  {reference}", f"  divergent  {divergent}"]
