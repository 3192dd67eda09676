"""Seeded generators: a few lines of `test.toml` become inputs that are full of ties.

Small inputs never race and real libraries seldom tie, so the cases describe their inputs instead
of shipping them. Each `[[generate]]` table writes objects, and `NAME.rsp`, which lists them.
"""

from pathlib import Path
from typing import Any

import msgspec

from linkdet.cases.generators.arrival.packing import packed
from linkdet.cases.generators.base import Generator
from linkdet.cases.generators.builder import Builder
from linkdet.cases.generators.builder import ToolFailed as ToolFailed
from linkdet.cases.generators.code import Branches, Calls, Errata, Twins
from linkdet.cases.generators.data import Bulk, Literals, Pointers
from linkdet.cases.generators.dynamic import Slots, Tls, Versions
from linkdet.cases.generators.libraries import SYSTEM_LIBRARY, Circles, Imports, Stubs
from linkdet.cases.generators.program import Program
from linkdet.cases.generators.sections import Crowds, Initializers, Notes, Sections
from linkdet.cases.generators.symbols import Archives, Names, Rivals
from linkdet.system.errors import LinkdetError

KINDS: dict[str, type[Generator]] = {
    generator.__name__.lower(): generator
    for generator in (
        *(Calls, Twins, Branches, Errata),
        *(Literals, Pointers, Bulk),
        *(Rivals, Archives, Names),
        *(Slots, Tls, Versions),
        *(Imports, Circles, Stubs),
        *(Sections, Crowds, Initializers, Notes),
        Program,
    )
}


def parse(table: dict[str, Any]) -> Generator:
    kind = table.get("kind")
    if not isinstance(kind, str) or kind not in KINDS:
        problem = "is missing" if kind is None else f"cannot be {kind!r}"
        raise LinkdetError(f"generate: `kind` {problem}; choose from {', '.join(sorted(KINDS))}")
    parameters = {"name": kind, **table}
    del parameters["kind"]
    keys = KINDS[kind].__struct_fields__
    if unknown := sorted(parameters.keys() - keys):
        raise LinkdetError(
            f"generate: {kind} has no key `{unknown[0]}`; it takes {', '.join(keys)}"
        )
    try:
        return msgspec.convert(parameters, KINDS[kind])
    except msgspec.ValidationError as error:
        raise LinkdetError(f"generate: {kind}: {str(error).replace('`$.', '`')}") from None


def validate(table: dict[str, Any]) -> None:
    """Raise LinkdetError, naming the key, unless the table describes a generator."""
    parse(table)


def generate(table: dict[str, Any], folder: Path, machine: str, format: str) -> None:
    """Write the table's inputs into `folder`. The same table and tools give the same bytes."""
    generator = parse(table)
    if format == "wasm":
        machine = "wasm32"
    if not generator.supports(machine, format):
        raise LinkdetError(
            f"generate: {table['kind']} cannot write {format} inputs for {machine};"
            " change `kind`, `format` or `machine`"
        )
    builder = Builder(folder, generator.name, generator.seed, machine, format, generator.ties)
    builder.arrives = generator.arrives
    builder.write_lines(".rsp", packed(builder, generator.write(builder)))
    if format == "macho":
        (folder / "libSystem.tbd").write_text(SYSTEM_LIBRARY)
