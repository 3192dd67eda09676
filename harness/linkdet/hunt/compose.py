"""One random case: a few generators with drawn parameters, a mode, and options that suit them.

A case depends only on its seed, its number and what the linker accepts. An option that the linker
lacks is dropped after all is drawn, so two linkers with the same machines get the same inputs.
"""

import math
import random
from collections.abc import Callable, Sequence
from typing import Any

from msgspec import inspect

from linkdet.cases.generators import KINDS
from linkdet.hunt.dialects import Dialect, Input, dialects

# Whether the linker takes these arguments, on this machine and in this mode.
Accepts = Callable[[str, str, str], bool]

# Most code in a linker is the same for all machines, and the first needs no clang.
FIRST_MACHINE_SHARE = 0.55
SUITED_OPTION_CHANCE = 0.6
OTHER_OPTION_CHANCE = 0.07
# Sizes, as multiples of a generator's default. Parallel paths begin at thresholds that we do not
# know, so they spread over orders of magnitude.
SIZE_RANGE = (0.1, 4.0)
OBJECTS_RANGE = (0.25, 2.5)


def compose(
    seed: int, number: int, format: str, machines: Sequence[str], accepts: Accepts
) -> dict[str, Any]:
    """Return the keys of a `test.toml`."""
    draw = random.Random(f"{seed}:{number}")
    dialect = dialects()[format]
    machine = machines[0] if draw.random() < FIRST_MACHINE_SHARE else draw.choice(machines)
    mode = draw.choice(list(dialect.modes))
    kinds = _kinds(draw, dialect, format, machine, mode)
    tables = [_table(draw, kind, dialect.inputs[kind], mode) for kind in kinds]
    options = [
        text for text in _options(draw, dialect, kinds, mode) if accepts(machine, mode, text)
    ]

    libraries = range(sum(table["libraries"] for table in tables if table["kind"] == "imports"))
    build_library, library = dialect.library
    words = [
        dialect.modes[mode],
        *(dialect.inputs[kind].needs for kind in kinds),
        *options,
        *(f"@{kind}.rsp" for kind in kinds),
        *map(library.format, libraries),
    ]
    links = [*map(build_library.format, libraries), " ".join(filter(None, words))]
    return {
        "description": f"Case {number} of the hunt with seed {seed}",
        "format": format,
        **({} if format == "wasm" else {"machine": machine}),
        "link": [f"{dialect.machines[machine]} {link}".strip() for link in links],
        "generate": tables,
    }


def _allows(modes: list[str], mode: str) -> bool:
    return not modes or mode in modes


def _kinds(
    draw: random.Random, dialect: Dialect, format: str, machine: str, mode: str
) -> list[str]:
    weights = {
        kind: entry.weight
        for kind, entry in dialect.inputs.items()
        if _allows(entry.modes, mode) and KINDS[kind].supports(machine, format)
    }
    drawn = draw.choices(list(weights), list(weights.values()), k=draw.choice((1, 2, 2, 3, 4)))
    return list(dict.fromkeys(drawn))


def _table(draw: random.Random, kind: str, entry: Input, mode: str) -> dict[str, Any]:
    """Draw each key from its type, so that a generator's new key is hunted with no change here."""
    description = inspect.type_info(KINDS[kind])
    assert isinstance(description, inspect.StructType)
    defaults = {field.name: field.default for field in description.fields}
    spread = _scale(draw, OBJECTS_RANGE)
    table = {
        "kind": kind,
        "seed": draw.randrange(1_000_000),
        "objects": max(2, round(defaults["objects"] * spread)),
        "count": max(2, round(defaults["count"] * _scale(draw, SIZE_RANGE) / spread)),
    }
    for field in description.fields:
        if field.name in entry.values:
            table[field.name] = draw.choice(entry.values[field.name])
        elif (value := _value(draw, field.type, field.default)) is not None:
            table[field.name] = value
    return {**table, **entry.only.get(mode, {})}


def _scale(draw: random.Random, limits: tuple[float, float]) -> float:
    return math.exp(draw.uniform(*map(math.log, limits)))


def _value(draw: random.Random, kind: inspect.Type, default: object) -> object:
    match kind:
        case inspect.BoolType():
            return draw.random() < 0.5
        case inspect.FloatType():
            return draw.choice((default, default, 0.0, round(draw.random(), 2)))
        case inspect.LiteralType(values=values):
            return draw.choice(values)
        case inspect.ListType(item_type=inspect.LiteralType(values=values)):
            return draw.sample(values, draw.randint(1, len(values)))
    return None


def _options(draw: random.Random, dialect: Dialect, kinds: list[str], mode: str) -> list[str]:
    chosen = []
    for option in dialect.options:
        if any(kind in option.suits for kind in kinds):
            chance = SUITED_OPTION_CHANCE
        else:
            chance = 0 if option.exclusive else OTHER_OPTION_CHANCE
        if _allows(option.modes, mode) and draw.random() < chance:
            chosen.append(draw.choice(option.choices))
    return chosen
