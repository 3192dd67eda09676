"""Why two files differ, as data. `linkdet.explain` makes these; findings carry them."""

from typing import Literal

from msgspec import Struct

Change = Literal["content", "reordered", "resized", "padding", "timestamp", "unknown"]


class Cause(Struct, kw_only=True):
    """The bytes that changed first. Offsets and addresses are the reference's."""

    change: Change = "unknown"
    offset: int | None = None
    section: str | None = None
    symbol: str | None = None
    summary: str = ""
    details: list[str] = []
    # The way to `section` through containers: an archive's member, a fatbin's entry, a file.
    member: str | None = None
    field: str | None = None
    segment: str | None = None
    address: int | None = None
    input: str | None = None
    # Whether `change` is the likeliest reading, and not a fact that the file states.
    inferred: bool = False
    bytes: int = 0
    # Every input that is known to be involved, `input` first.
    inputs: list[str] = []


class Echo(Struct, kw_only=True):
    """Differing bytes besides the cause's. With the cause's they add up to all that differ."""

    what: str = ""
    bytes: int = 0
    why: str = ""
    inferred: bool = False
    # True for bytes that the cause does not explain: they differ in their own right.
    independent: bool = False


class Band(Struct, array_like=True):
    """One structure on the map of a file."""

    name: str
    offset: int
    size: int
    state: Literal["cause", "independent", "echo", "equal"]


class Side(Struct, kw_only=True):
    bands: list[Band] = []
    # The bytes around the cause, and where they start.
    window_offset: int = 0
    window_hex: str = ""


class Picture(Struct, kw_only=True):
    """What the HTML report draws for a pair of files."""

    sides: list[Side] = []
    # (offset, size), widened to the resolution of the map.
    ranges: list[tuple[int, int]] = []


class Place(Struct, kw_only=True):
    """One part of a file that differs in its own right, and not as an echo of another."""

    # The kind of difference, then "@" and a symbol or section where one narrows it down.
    key: str
    # As in `Explanation.changed`.
    structure: str = ""
    cause: Cause
    # (offset, size) in the reference and in the divergent file; empty if it is not in one piece.
    spans: list[tuple[int, int]] = []


class Explanation(Struct, kw_only=True):
    identical: bool
    sizes: tuple[int, int]
    offset: int | None = None
    cause: Cause | None = None
    echoes: list[Echo] = []
    notes: list[str] = []
    # Names the kind of difference without offsets, counts or symbols: "elf:.rela.dyn:reordered".
    key: str = ""
    # Every structure that differs in its own right, the cause's included.
    changed: list[str] = []
    picture: Picture | None = None
    # The offsets at which the files differ, plus the difference of their sizes.
    differing_bytes: int = 0
    # Never empty for files that differ. The cause's place comes first.
    places: list[Place] = []
    # Structures in which a further place could hide, as not every changed byte could be checked.
    unchecked: list[str] = []
