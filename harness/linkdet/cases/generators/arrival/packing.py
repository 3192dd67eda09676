"""Putting a table's objects into an archive or a shared library, with objects that use them."""

import re
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from linkdet.cases.generators.arrival.outline import Kind
from linkdet.cases.generators.builder import Builder
from linkdet.cases.generators.units import Unit

_USERS = 3


class _Offer(NamedTuple):
    """A symbol that another object may use."""

    name: str
    kind: Kind
    # Whether a program may take its address for a constant, and so needs a copy or a PLT entry.
    can_move: bool = False


def packed(builder: Builder, inputs: list[str]) -> list[str]:
    """Return the inputs of the link that the table's objects arrive in."""
    if builder.lto and builder.format in ("elf", "mingw"):
        (builder.folder / "lto.rsp").write_text(_plugin(builder))
    objects = [name for name in inputs if name in builder.outlines]
    others = [name for name in inputs if name not in objects]
    if builder.arrives in ("object", "bitcode") or not objects:
        return inputs
    offers = list({offer.name: offer for offer in _offers(builder, objects)}.values())
    if builder.arrives != "library":
        archive = builder.archive("-all", objects)
        return [*_users(builder, offers), archive, *others]
    if builder.format in ("coff", "mingw"):
        objects.append(_exports(builder, offers))
    builder.write_lines("-library.rsp", [*objects, *others])
    if builder.format == "elf":
        movable = [offer.name for offer in offers if offer.can_move]
        unit = builder.unit()
        unit.root(f"{builder.name}_root", map(unit.code.absolute.format, builder.shuffled(movable)))
        builder.write_lines("-direct.rsp", [builder.assemble(unit, as_is=True)])
    return _users(builder, offers)


def _plugin(builder: Builder) -> str:
    """The arguments that most linkers need to read bitcode."""
    resources = Path(builder.run([*builder.clang(), "-print-resource-dir"]).strip())
    plugin = resources.parents[1] / "LLVMgold.so"
    # The plugin does not read RISC-V's calling convention from the module.
    abi = re.findall(r'"target-abi", !"(\w+)"', builder.preamble)
    options = [f"-plugin-opt={each}" for each in ("O0", *(f"-target-abi={name}" for name in abi))]
    return shlex.join(["-plugin", str(plugin), *options]) if plugin.exists() else ""


def _offers(builder: Builder, objects: list[str]) -> Iterator[_Offer]:
    is_shared = builder.arrives == "library"
    for outline in map(builder.outlines.__getitem__, objects):
        yield from (_Offer(name, "variable") for name in outline.commons)
        for versioned in outline.versions:
            if "@@" in versioned or is_shared:
                yield _Offer(re.sub("@@.*", "", versioned), "function")
        # Where there are versions, their script may hide all else.
        for item in [] if outline.versions and is_shared else outline.items:
            for name in item.names:
                if builder.name not in name or not outline.is_global(name):
                    continue
                if not (is_shared and outline.is_hidden(name)):
                    marks, kind = outline.marks[name], item.section.kind
                    is_plain = kind != "thread-local" and not marks & {".protected", ".ifunc"}
                    yield _Offer(name, kind, is_plain and ".size" in marks)


def _exports(builder: Builder, offers: list[_Offer]) -> str:
    unit = builder.unit()
    unit.emit('.section .drectve,"yn"')
    for name, kind, _ in offers:
        unit.emit(f'.ascii " -export:{name}{"" if kind == "function" else ",data"}"')
    return builder.assemble(unit, as_is=True)


def _users(builder: Builder, offers: list[_Offer]) -> list[str]:
    """Between them they use every symbol, most of them twice, and each in its own order."""
    users = []
    for number, unit in builder.units(_USERS):
        chosen = [offer for at, offer in enumerate(offers) if at % _USERS != number]
        body = [_use(builder, unit, offer) for offer in builder.shuffled(chosen)]
        unit.root(f"{builder.name}_root", body)
        users.append(builder.assemble(unit, as_is=True))
    return users


def _use(builder: Builder, unit: Unit, offer: _Offer) -> str:
    name, code = offer.name, unit.code
    if "@" in name:
        name = name.replace("@", "_of_")
        unit.emit(f".symver {name}, {offer.name}")
    if offer.kind == "thread-local":
        ways = [way for model, way in code.tls.items() if not model.startswith("local")]
    elif builder.format in ("coff", "mingw"):
        ways = [code.address.replace("{0}", "__imp_{0}" if builder.arrives == "library" else "{0}")]
    else:
        ways = [code.got]
    return builder.random.choice(ways + [code.call] * 2 * (offer.kind == "function")).format(name)
