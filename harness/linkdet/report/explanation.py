"""Why two files differ, as data. `linkdet.explain` makes these; findings carry them."""

from typing import Literal

from msgspec import Struct

Change = Literal["content", "reordered", "resized", "padding", "timestamp", "unknown"]


class Cause(Struct, kw_only=True):
    """The bytes that changed first."""

    change: Change = "unknown"
    offset: int | None = None
    section: str | None = None
    symbol: str | None = None
    summary: str = ""
    details: list[str] = []


class Echo(Struct, kw_only=True):
    """Bytes that differ only because the cause does."""

    what: str = ""
    bytes: int = 0


class Picture(Struct, kw_only=True):
    """What the HTML report draws for a pair of files."""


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
