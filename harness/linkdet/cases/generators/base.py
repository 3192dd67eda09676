"""The keys that every generator takes, and the limits that keep a typo from filling a disk."""

from typing import Annotated, ClassVar, get_args

from msgspec import Meta, Struct

from linkdet.cases.generators.builder import Arrival, Builder
from linkdet.cases.generators.machines import INSTRUCTIONS

Objects = Annotated[int, Meta(ge=1, le=2000)]
Count = Annotated[int, Meta(ge=1, le=200_000)]
Share = Annotated[float, Meta(ge=0, le=1)]

MOST_ITEMS = 2_000_000


class Generator(Struct, kw_only=True):
    formats: ClassVar[tuple[str, ...]] = ("elf", "coff", "mingw", "macho")
    # Empty for every machine that the format has.
    machines: ClassVar[tuple[str, ...]] = ()
    arrivals: ClassVar[tuple[Arrival, ...]] = get_args(Arrival)

    # Begins each file and symbol, so that the inputs of several tables link together.
    name: Annotated[str, Meta(pattern=r"\A[a-z][a-z0-9_]{0,39}\Z")]
    seed: int = 0
    objects: Objects = 12
    # Items in each object.
    count: Count = 200
    ties: Share = 0.0
    arrives: Arrival = "object"

    def __post_init__(self) -> None:
        if self.arrives not in self.arrivals:
            raise ValueError(f"`arrives` must be one of {', '.join(self.arrivals)}")
        if self.items() > MOST_ITEMS:
            raise ValueError(
                f"{self.items():,} items are over the limit of {MOST_ITEMS:,};"
                " lower `objects` or `count`"
            )

    def items(self) -> int:
        """Return how much the table asks for. A KiB of filler counts as one item."""
        return self.objects * self.count

    @classmethod
    def supports(cls, machine: str, format: str) -> bool:
        return (
            format in cls.formats
            and (format, machine) in INSTRUCTIONS
            and (not cls.machines or machine in cls.machines)
        )

    def write(self, builder: Builder) -> list[str]:
        """Write the inputs, and return those for the response file."""
        raise NotImplementedError


class ElfGenerator(Generator, kw_only=True):
    formats = ("elf",)
