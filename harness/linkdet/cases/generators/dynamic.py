"""Generators for dynamic linking: every object asks for the same slots, each in its own order."""

from typing import Annotated, Literal

from msgspec import Meta, field

from linkdet.cases.generators.base import Count, ElfGenerator, Objects, Share
from linkdet.cases.generators.builder import Builder
from linkdet.cases.generators.units import Area, Binding, Unit

TlsModel = Literal["global-dynamic", "local-dynamic", "initial-exec", "local-exec", "descriptor"]


class Slots(ElfGenerator, kw_only=True):
    """Functions reached through the GOT, the PLT or both, from every object."""

    count: Count = 500
    # Functions that a resolver chooses at load time.
    ifunc: Share = 0.0
    # Weak references that nothing satisfies.
    undefined: Share = 0.2

    def write(self, builder: Builder) -> list[str]:
        names = [f"{self.name}_{index}" for index in range(self.count)]
        missing = {name for name in names if builder.chance(self.undefined)}
        ways = (builder.code.got, builder.code.call)
        uses = {name: builder.random.choice((ways, ways[:1], ways[1:])) for name in names}
        objects = []
        for number, unit in builder.units(self.objects, split=False):
            unit.emit(*(f".weak {name}" for name in names if name in missing))
            for name in names[number :: self.objects]:
                if name not in missing:
                    unit.function(name, (), builder.random.choice(("global", "global", "hidden")))
                    if builder.chance(self.ifunc):
                        unit.emit(f".type {name},%gnu_indirect_function")
            body = [
                builder.random.choice(uses[name]).format(name) for name in builder.shuffled(names)
            ]
            if builder.machine.startswith("powerpc"):
                # A slot in the table of contents whose address is taken cannot be optimised away.
                pinned = f"{builder.code.got}\naddi 3, 3, 1b@toc@l"
                body += (pinned.format(name) for name in names if builder.tied())
            unit.root(f"{self.name}_root", body)
            objects.append(builder.assemble(unit))
        return objects


class Tls(ElfGenerator, kw_only=True):
    """Thread-local variables of odd sizes, each reached by several access models."""

    count: Count = 200
    # "local-exec" is for executables only. A model that the machine lacks becomes initial-exec.
    models: Annotated[list[TlsModel], Meta(min_length=1)] = field(
        default_factory=lambda: ["global-dynamic", "local-dynamic", "initial-exec"]
    )

    def write(self, builder: Builder) -> list[str]:
        names = [f"{self.name}_{index}" for index in range(self.count)]
        objects = []
        for number, unit in builder.units(self.objects):
            own = f"{self.name}_own"
            self._define(builder, unit, own, "local")
            for name in names[number :: self.objects]:
                self._define(builder, unit, name, builder.random.choice(("global", "hidden")))
            body = []
            for name in builder.shuffled(names):
                model = builder.random.choice(self.models)
                sequence = builder.code.tls.get(model, builder.code.tls["initial-exec"])
                body.append(sequence.format(own if model == "local-dynamic" else name))
            unit.root(f"{self.name}_root", body)
            objects.append(builder.assemble(unit))
        return objects

    def _define(self, builder: Builder, unit: Unit, name: str, binding: Binding) -> None:
        area: Area = builder.random.choice(("tdata", "tbss"))
        body = [f".fill {builder.random.randint(1, 13)}, 1, {int(area == 'tdata')}"]
        unit.define(name, area, body, binding, align=builder.random.choice((0, 0, 2, 3, 6)))


class Versions(ElfGenerator, kw_only=True):
    """Names exported in several versions at once, and `NAME.map`, whose patterns overlap."""

    objects: Objects = 6
    count: Count = 600
    # The versions that the script defines.
    versions: Annotated[int, Meta(ge=1, le=200)] = 4
    # Objects that use each name in several of its versions, listed in `NAME-users.rsp`.
    users: Annotated[int, Meta(ge=0, le=50)] = 0

    def items(self) -> int:
        return self.objects * self.count * (1 + self.users)

    def write(self, builder: Builder) -> list[str]:
        nodes = [f"{self.name.upper()}_{number}" for number in range(self.versions)]
        objects, exported = [], []
        for number, unit in builder.units(self.objects, split=False):
            for index in range(self.count):
                name = f"{self.name}_api{number}_{index}"
                if index % 8 == 0:
                    unit.function(f"{self.name}_plain{index}_{number}")
                    continue
                chosen = builder.random.sample(
                    nodes, min(self.versions, builder.random.randint(2, 3))
                )
                exported += [f"{name}@{node}" for node in chosen]
                for node in chosen:
                    body = f"{self.name}_body{number}_{index}_{node}"
                    unit.function(body)
                    unit.emit(f".symver {body}, {name}{'@@' if node == chosen[0] else '@'}{node}")
                if builder.tied():
                    # Unchanged from one version to the next, so the addresses tie as well.
                    first, *others = (f"{self.name}_body{number}_{index}{node}" for node in chosen)
                    unit.function(first, aliases=others)
                    for body, node in zip((first, *others), chosen, strict=True):
                        unit.emit(f".symver {body}, {name}_same@{node}")
            objects.append(builder.assemble(unit))
        script = [f"{nodes[0]} {{ global: {self.name}_plain*; local: {self.name}_body*; }};"]
        script += [
            f"{node} {{ global: {self.name}_plain{number}*; }} {nodes[number - 1]};"
            for number, node in enumerate(nodes[1:], 1)
        ]
        if self.ties:
            # Two versions claim these, each by their whole name.
            claimed = "".join(f"{self.name}_plain0_{each}; " for each in range(self.objects))
            script += [f"{self.name.upper()}_{end} {{ {claimed}}};" for end in "AB"]
        builder.write_lines(".map", script)
        if self.users:
            users = (self._user(builder, unit, exported) for _, unit in builder.units(self.users))
            builder.write_lines("-users.rsp", users)
        return objects

    def _user(self, builder: Builder, unit: Unit, exported: list[str]) -> str:
        body = []
        for symbol in builder.shuffled(exported)[: len(exported) * 2 // 3]:
            own = symbol.replace("@", "_in_")
            unit.emit(f".symver {own}, {symbol}")
            body.append(builder.random.choice((builder.code.call, builder.code.got)).format(own))
        unit.root(f"{self.name}_root", body)
        return builder.assemble(unit)
