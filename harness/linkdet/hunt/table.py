"""What may meet in one link: features, kinds of input, kinds of output and processors.

The hunter draws from `table.toml`, and `scripts/crossings.py` covers it with bundled cases.
"""

from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import Any, Literal, NamedTuple

import msgspec
import tomli
from msgspec import Struct

from linkdet.cases.generators import KINDS
from linkdet.cases.generators.builder import Arrival

Dimension = Literal["feature", "input", "output", "machine"]


class Option(Struct, forbid_unknown_fields=True):
    """Arguments of which a link takes at most one."""

    choices: list[str]
    # The outputs that allow it; empty for all.
    outputs: list[str] = []
    # The features that give it work to do. With one of them it is far more likely.
    suits: list[str] = []
    # Whether it makes no sense without one of those.
    exclusive: bool = False
    # Whether the bundled cases that it suits pass its first choice.
    bundled: bool = False

    def is_for(self, output: str) -> bool:
        return output in (self.outputs or [output])


class Feature(Struct, forbid_unknown_fields=True):
    """How one generator takes part in a link."""

    weight: float = 1.0
    # The outputs that allow it; empty for all.
    outputs: list[str] = []
    # The kinds of input that it may not arrive in, since nothing of it would be left to see.
    never: list[Arrival] = []
    # For each key, the values to draw from, where its type allows more than the linker does.
    values: dict[str, list[Any]] = {}
    # output: keys that must have these values in it
    only: dict[str, dict[str, Any]] = {}
    # Arguments that the link with its objects cannot do without, unless that is partial.
    needs: str = ""
    # Its keys in the bundled cases. Without them it is left to the hunter.
    bundled: dict[str, Any] | None = None


class Bundled(Struct, forbid_unknown_fields=True):
    """What the bundled cases must cover."""

    machines: list[str] = []
    # Every two values of these that can meet must meet in some link.
    pairs: list[tuple[Dimension, Dimension]] = []


class Dialect(Struct, forbid_unknown_fields=True):
    # machine: the arguments that begin each link
    machines: dict[str, str]
    # output: its arguments, the file's name among them
    outputs: dict[str, str]
    features: dict[str, Feature]
    options: list[Option]
    bundled: Bundled = msgspec.field(default_factory=Bundled)
    # The link that builds the library {name} of {inputs}, and the file that later links name.
    library: tuple[str, str] = ("", "")
    # What a library of `imports` has beside its objects.
    exports: str = ""


class Crossing(NamedTuple):
    """One link."""

    format: str
    machine: str
    output: str
    # feature: the kind of input that it arrives in
    inputs: dict[str, Arrival]


@cache
def dialects() -> dict[str, Dialect]:
    text = files(__package__).joinpath("table.toml").read_text(encoding="utf-8")
    return msgspec.convert(tomli.loads(text), dict[str, Dialect])


def choices(format: str, machine: str, output: str) -> dict[str, list[Arrival]]:
    """Return the features that such a link can have, each with the inputs that can bring it."""
    dialect = dialects()[format]
    known = next(iter(dialect.machines)) if machine == "any" else machine

    def can_arrive(feature: Feature, arrival: Arrival) -> bool:
        if arrival == "library" and (output == "partial" or not dialect.library[0]):
            return False
        home = _home(arrival, output)
        return arrival not in feature.never and home in (feature.outputs or [home])

    found = {
        kind: [each for each in KINDS[kind].arrivals if can_arrive(feature, each)]
        for kind, feature in dialect.features.items()
        if KINDS[kind].supports(known, format)
    }
    return {kind: arrivals for kind, arrivals in found.items() if arrivals}


def case_keys(
    crossing: Crossing, keys: dict[str, dict[str, Any]], options: Sequence[str]
) -> dict[str, Any]:
    """Return the keys of a `test.toml`. `keys` has those of each feature's generator."""
    format, machine, output, inputs = crossing
    dialect = dialects()[format]
    tables = [
        {
            "kind": kind,
            **({} if arrival == "object" else {"arrives": arrival}),
            **keys[kind],
            **dialect.features[kind].only.get(_home(arrival, output), {}),
        }
        for kind, arrival in inputs.items()
    ]
    has_plugin = format in ("elf", "mingw") and any("bitcode" in each for each in inputs.values())
    shared = [kind for kind, arrival in inputs.items() if arrival == "library"]
    libraries = {
        f"lib{number}": f"{dialect.exports} @imports-lib{{0}}.rsp".format(number)
        for number in range(keys.get("imports", {}).get("libraries", 0))
    }
    if shared:
        words = (f"{dialect.features[kind].needs} @{kind}-library.rsp" for kind in shared)
        libraries["libarrived"] = " ".join(words)
    build, file = dialect.library
    words_of_last = [
        dialect.outputs[output],
        *(
            dialect.features[kind].needs
            for kind in inputs
            if kind not in shared and output != "partial"
        ),
        *options,
        *(f"@{kind}.rsp" for kind in inputs),
        *(f"@{kind}-direct.rsp" for kind in shared if (format, output) == ("elf", "fixed")),
        *(file.format(name=name) for name in libraries),
    ]
    links = [build.format(name=name, inputs=words) for name, words in libraries.items()]
    links.append(" ".join([*["@lto.rsp"] * has_plugin, *words_of_last]))
    start = dialect.machines.get(machine) or next(iter(dialect.machines.values()))
    return {
        **({} if format == "elf" else {"format": format}),
        **({} if format == "wasm" else {"machine": machine}),
        "link": [" ".join(f"{start} {link}".split()) for link in links],
        "generate": tables,
    }


def _home(arrival: Arrival, output: str) -> str:
    """The kind of output that a feature's own objects are linked into."""
    return "shared" if arrival == "library" else output
