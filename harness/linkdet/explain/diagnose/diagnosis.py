"""How one part differs."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from msgspec import Struct

from linkdet.explain.pair.matching import Pair
from linkdet.explain.structure.layout import Part, Purpose
from linkdet.report.explanation import Change, Explanation
from linkdet.system.text import plural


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
    # Each file's items, from where their orders first differ. A function, as few are ever shown.
    orders: Callable[[], tuple[list[Item], list[Item]]] | None = None
    show_bytes: bool = False

    # What it could be an echo of: any shift of addresses, or any renumbering of a table.
    echo_of: Literal["addresses", "indexes"] | None = None
    # Whether it holds the bytes that linkdet fills memory and old outputs with. That is no echo.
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
        from_inputs = self.part.purpose <= Purpose.DATA and not self.echo_of
        return self.change == "reordered" and self.moves and bool(self.parts or from_inputs)

    def reaches(self, part: Part) -> bool:
        """Whether this could move the part. What is not loaded cannot move what is."""
        return bool(self.parts) or self.part.address is not None or part.address is None


def longer(growth: int) -> str:
    direction = "longer" if growth > 0 else "shorter"
    return f"{plural(abs(growth), 'byte')} {direction} in the divergent file"


def both(reference: str, divergent: str) -> list[str]:
    return [f"  reference  {reference}", f"  divergent  {divergent}"]
