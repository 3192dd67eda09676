"""One random case: a few generators with drawn parameters, an output, and options that suit them.

A case depends only on its seed, its number and what the linker accepts. An option that the linker
lacks is dropped after all is drawn, so two linkers with the same machines get the same inputs.
"""

import math
import random
from collections.abc import Callable, Sequence
from typing import Any

from msgspec import inspect

from linkdet.cases.generators import KINDS
from linkdet.hunt.table import Crossing, Dialect, Feature, case_keys, choices, dialects

# Whether the linker takes these arguments, on this machine and for this output.
Accepts = Callable[[str, str, str], bool]

# Most code in a linker is the same for all machines, and the first needs no clang.
FIRST_MACHINE_SHARE = 0.55
SUITED_OPTION_CHANCE = 0.6
OTHER_OPTION_CHANCE = 0.07
OTHER_INPUT_CHANCE = 0.4
# Sizes, as multiples of a generator's default. Parallel paths begin at thresholds that we do not
# know, so they spread over orders of magnitude.
SIZE_RANGE = (0.1, 4.0)
OBJECTS_RANGE = (0.25, 2.5)
# Each link compiles it anew.
SIZE_OF_BITCODE = 0.1


def compose(
    seed: int, number: int, format: str, machines: Sequence[str], accepts: Accepts
) -> dict[str, Any]:
    """Return the keys of a `test.toml`."""
    draw = random.Random(f"{seed}:{number}")
    dialect = dialects()[format]
    machine = machines[0] if draw.random() < FIRST_MACHINE_SHARE else draw.choice(machines)
    output = draw.choice(list(dialect.outputs))
    possible = choices(format, machine, output)
    weights = [dialect.features[kind].weight for kind in possible]
    kinds = draw.choices(list(possible), weights, k=draw.choice((1, 2, 2, 3, 4)))
    inputs = {
        kind: draw.choice(possible[kind][: None if draw.random() < OTHER_INPUT_CHANCE else 1])
        for kind in kinds
    }
    keys = {kind: _keys(draw, kind, dialect.features[kind], inputs[kind]) for kind in inputs}
    drawn = _options(draw, dialect, kinds, output)
    options = [text for text in drawn if accepts(machine, output, text)]
    return {
        "description": f"Case {number} of the hunt with seed {seed}",
        **case_keys(Crossing(format, machine, output, inputs), keys, options),
    }


def _keys(draw: random.Random, kind: str, feature: Feature, arrival: str) -> dict[str, Any]:
    """Draw each key from its type, so that a generator's new key is hunted with no change here."""
    description = inspect.type_info(KINDS[kind])
    assert isinstance(description, inspect.StructType)
    defaults = {field.name: field.default for field in description.fields}
    spread = _scale(draw, OBJECTS_RANGE)
    size = _scale(draw, SIZE_RANGE) * (SIZE_OF_BITCODE if "bitcode" in arrival else 1)
    table = {
        "seed": draw.randrange(1_000_000),
        "objects": max(2, round(defaults["objects"] * spread)),
        "count": max(2, round(defaults["count"] * size / spread)),
    }
    for field in description.fields:
        if field.name in feature.values:
            table[field.name] = draw.choice(feature.values[field.name])
        elif (
            field.name != "arrives"
            and (value := _value(draw, field.type, field.default)) is not None
        ):
            table[field.name] = value
    return table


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


def _options(draw: random.Random, dialect: Dialect, kinds: list[str], output: str) -> list[str]:
    chosen = []
    for option in dialect.options:
        if any(kind in option.suits for kind in kinds):
            chance = SUITED_OPTION_CHANCE
        else:
            chance = 0 if option.exclusive else OTHER_OPTION_CHANCE
        if option.is_for(output) and draw.random() < chance:
            chosen.append(draw.choice(option.choices))
    return chosen
