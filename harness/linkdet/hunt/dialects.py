"""What a random link may say, for each format. The tables themselves are in `dialects.toml`."""

from functools import cache
from importlib.resources import files
from typing import Any

import msgspec
import tomli
from msgspec import Struct


class Option(Struct, forbid_unknown_fields=True):
    """Arguments of which a link takes at most one."""

    choices: list[str]
    # The modes that allow it; empty for all.
    modes: list[str] = []
    # The generators whose inputs give it work to do. With one of them it is far more likely.
    suits: list[str] = []
    # Whether it makes no sense without one of those.
    exclusive: bool = False


class Input(Struct, forbid_unknown_fields=True):
    """How one generator takes part in a link."""

    weight: float = 1.0
    modes: list[str] = []
    # For each key, the values to draw from, where its type allows more than the linker does.
    values: dict[str, list[Any]] = {}
    # mode: keys that must have these values in it
    only: dict[str, dict[str, Any]] = {}
    # Arguments that the inputs cannot do without.
    needs: str = ""


class Dialect(Struct, forbid_unknown_fields=True):
    # machine: the arguments that begin each link
    machines: dict[str, str]
    # mode: its arguments, the output's name among them
    modes: dict[str, str]
    inputs: dict[str, Input]
    options: list[Option]
    # The link that builds the library {0} of `imports`, and the file that later links name.
    library: tuple[str, str] = ("", "")


@cache
def dialects() -> dict[str, Dialect]:
    text = files(__package__).joinpath("dialects.toml").read_text(encoding="utf-8")
    return msgspec.convert(tomli.loads(text), dict[str, Dialect])
