"""Generators for symbol resolution: several definitions compete, and each leaves its own mark."""

from typing import Annotated, Literal

from msgspec import Meta, field

from linkdet.cases.generators.base import Count, Generator, Objects, Share
from linkdet.cases.generators.builder import Builder
from linkdet.cases.generators.units import Area, Binding, Unit

Rivalry = Literal["weak", "comdat", "common", "unique", "linkonce", "global"]


class Rivals(Generator, kw_only=True):
    """The same symbols defined in most objects, with other contents, sizes and alignments."""

    count: Count = 400
    # "global" needs a flag that allows multiple definitions.
    bindings: Annotated[list[Rivalry], Meta(min_length=1)] = field(
        default_factory=lambda: ["weak", "comdat", "common"]
    )
    # Give the functions unwind tables.
    unwind: bool = False
    # If false, all groups hold sections of one name, and only their signatures tell them apart.
    split: bool = True

    def write(self, builder: Builder) -> list[str]:
        rivalries = builder.random.choices(self.bindings, k=self.count)
        objects = []
        for number, unit in builder.units(self.objects, self.split):
            used = []
            for index in builder.shuffled(range(self.count)):
                # One object is sure to define it; the first definer varies.
                if index % self.objects == number or builder.chance(0.6):
                    used.append(self._define(builder, unit, index, rivalries[index], number))
            table = f"{self.name}_table"
            unit.define(table, "data", map(unit.pointer, used), "local", align=3)
            unit.root(f"{self.name}_root", [builder.code.address.format(table)])
            objects.append(builder.assemble(unit))
        return objects

    def _define(self, builder: Builder, unit: Unit, index: int, rivalry: Rivalry, mark: int) -> str:
        name = f"{self.name}_{index}"
        align = builder.random.choice((0, 2, 3, 4))
        if rivalry == "common":
            alignment = 1 << align if builder.format == "elf" else align
            unit.emit(f".comm {name}, {builder.random.choice((4, 8, 8, 24))}, {alignment}")
        elif rivalry == "unique" or index % 3 == 0:
            area: Area = "data" if index % 2 else "rodata"
            body = [f".fill {builder.random.randint(1, 9)}, 1, {mark % 256}"]
            unit.define(name, area, body, rivalry, align=align)
        else:
            body = [builder.code.constant(mark)] * builder.random.randint(1, 3)
            unit.function(name, body, rivalry, align=align, unwind=int(self.unwind))
            if builder.format == "elf" and rivalry == "comdat":
                # A second member, not loaded, as debug types and macros are.
                unit.emit(f'.section .debug_{self.name},"G",%progbits,{name},comdat')
                unit.emit(f".long {index}, {mark}")
        return name


class Archives(Generator, kw_only=True):
    """Libraries that offer the same symbols, whose members pull in more members."""

    # Members in each library.
    objects: Objects = 12
    count: Count = 30
    # The number of archives.
    libraries: Annotated[int, Meta(ge=1, le=50)] = 3
    # "loose" leaves the members as objects, and lists them in `NAME-members.rsp` alone.
    packing: Literal["archive", "thin", "loose"] = "archive"
    # References that are weak, and must not pull a member in.
    weak: Share = 0.1

    def items(self) -> int:
        return self.objects * self.count * self.libraries

    def write(self, builder: Builder) -> list[str]:
        offered = [f"{self.name}_{index}" for index in range(self.objects * self.count)]
        inputs = []
        for _, unit in builder.units(2):
            wanted = builder.random.sample(offered, max(1, self.objects // 4))
            unit.root(f"{self.name}_root", map(builder.code.call.format, wanted))
            inputs.append(builder.assemble(unit))
        loose = []
        for library in range(self.libraries):
            # Each library groups the symbols differently, so one choice leads to other members.
            order = builder.shuffled(offered)
            members = [
                self._member(builder, order[start : start + self.count], offered, library)
                for start in range(0, len(order), self.count)
            ]
            if self.packing == "loose":
                loose += members
            else:
                inputs.append(builder.archive(f"-{library}", members, self.packing == "thin"))
        if loose:
            builder.write_lines("-members.rsp", loose)
        return inputs

    def _member(self, builder: Builder, names: list[str], offered: list[str], library: int) -> str:
        unit = builder.unit()
        for name in names:
            body = [builder.code.constant(library)]
            if builder.chance(1.5 / self.count):
                callee = builder.random.choice(offered)
                body.append(builder.code.call.format(callee))
                if builder.format == "elf" and builder.chance(self.weak):
                    unit.emit(f".weak {callee}")
            unit.function(name, body, "weak")
        return builder.assemble(unit)


class Names(Generator, kw_only=True):
    """Symbols whose names tie: equal hashes, long equal prefixes, shared tails, case alone."""

    objects: Objects = 8
    count: Count = 1000

    def write(self, builder: Builder) -> list[str]:
        names = builder.shuffled(map(self._name, range(self.objects * self.count)))
        bindings: tuple[Binding, ...] = ("global", "global", "global", "hidden", "local")
        objects = []
        for number, unit in builder.units(self.objects, split=False):
            own = names[number :: self.objects]
            # Four to an address, so that sorting by value ties as well.
            for start in range(0, len(own), 4):
                first, *aliases = own[start : start + 4]
                unit.function(first, (), builder.random.choice(bindings), aliases=aliases)
            unit.root(f"{self.name}_root", [builder.code.call.format(own[0])])
            objects.append(builder.assemble(unit))
        return objects

    def _name(self, index: int) -> str:
        serial, style = divmod(index, 5)
        family, member = divmod(serial, 64)
        if style == len(_ALIKE):
            return f"{'x' * member}{self.name}_tail{family}"
        blocks = "".join(_ALIKE[style][member >> bit & 1] for bit in range(6))
        return f"{self.name}_{style}_{family}_{blocks}"


# Either block of a pair gives the same GNU hash; the same System V hash; the same name but for
# case; the same first hundred bytes or so.
_ALIKE = (("ab", "bA"), ("aq", "ba"), ("n", "N"), ("same_" * 4, "same_" * 4 + "x"))
