"""Generators of data: literals to merge, pointers to relocate, and sheer size."""

from linkdet.cases.generators.base import Count, Generator, Objects, Share
from linkdet.cases.generators.builder import Builder
from linkdet.cases.generators.units import Area, Binding, Unit

SYLLABLES = ("an", "bel", "cor", "du", "esh", "fi", "gon", "hu")


class Literals(Generator, kw_only=True):
    """Strings and constants that recur across objects, as tails of each other and realigned."""

    count: Count = 1000
    # Literals that are numbers, and not strings.
    constants: Share = 0.25
    # Strings of 2-byte and 4-byte characters.
    wide: Share = 0.1
    # ELF: also put the strings in `.debug_str`, and some in `.comment`.
    debug: bool = False

    def write(self, builder: Builder) -> list[str]:
        pool = [self._literal(builder) for _ in range(self.count * 3)]
        objects = []
        for _, unit in builder.units(self.objects):
            chosen = builder.random.sample(pool, self.count)
            labels = [
                unit.literal(*literal, align=builder.random.choice((1, 1, 1, 8, 16)))
                for literal in chosen
            ]
            labels[:0] = (unit.literal(*each, align=1) for each in chosen if builder.tied())
            table = f"{self.name}_table"
            # Some stay unused, for linkers that collect single literals.
            used = labels[: len(labels) * 7 // 8]
            unit.define(table, "relro", map(unit.pointer, used), "local", align=3)
            unit.root(f"{self.name}_root", map(builder.code.address.format, [table, *used[::16]]))
            if self.debug and builder.format == "elf":
                self._add_unloaded(unit, [data for data, width, _ in chosen if width == 1])
            objects.append(builder.assemble(unit))
        return objects

    def _literal(self, builder: Builder) -> tuple[str, int, bool]:
        if builder.chance(self.constants):
            width = builder.random.choice((4, 8, 16, 32))
            return f".fill {width // 4}, 4, {builder.random.randrange(self.count)}", width, False
        text = "".join(builder.random.choices(SYLLABLES, k=builder.random.randint(0, 9)))
        if builder.chance(self.wide):
            directive, width = builder.random.choice(((".short", 2), (".long", 4)))
            return f"{directive} {','.join(map(str, [*text.encode(), 0]))}", width, True
        return f'.asciz "{text}"', 1, True

    def _add_unloaded(self, unit: Unit, strings: list[str]) -> None:
        unit.emit('.section .debug_str,"MS",%progbits,1')
        unit.emit(*(f".Ldebug{index}: {data}" for index, data in enumerate(strings)))
        unit.emit(f'.section .debug_{self.name},"",%progbits')
        unit.emit(*(f".long .Ldebug{index}" for index in range(len(strings))))
        unit.emit('.section .comment,"MS",%progbits,1', *strings[:20])


class Pointers(Generator, kw_only=True):
    """Tables of addresses, each a dynamic or base relocation. Many share a symbol."""

    objects: Objects = 24
    count: Count = 600
    # Tables that start at an odd address, which packed relocations cannot describe.
    unaligned: Share = 0.0

    def write(self, builder: Builder) -> list[str]:
        bindings: tuple[Binding, ...] = ("local", "hidden", "global", "weak")
        areas: tuple[Area, ...] = ("data", "relro")
        objects = []
        for number, unit in builder.units(self.objects):
            for binding in bindings:
                unit.define(f"{self.name}_{binding}{number}", "data", [".zero 64"], binding)
            tables = []
            for start in range(0, self.count, 100):
                body = [".byte 1"] if builder.chance(self.unaligned) else []
                for _ in range(min(100, self.count - start)):
                    binding = builder.random.choice(("local", *bindings))
                    owner = number if binding == "local" else builder.random.randrange(self.objects)
                    # Mach-O keeps a large addend in a table of its own.
                    addend = builder.random.choice((0, 0, 8, 24)) + 4096 * builder.tied()
                    body.append(unit.pointer(f"{self.name}_{binding}{owner}+{addend}"))
                    if builder.chance(0.05):
                        body.append(f".zero {8 * builder.random.randint(1, 80)}")
                tables.append(f"{self.name}_table{start}")
                unit.define(tables[-1], builder.random.choice(areas), body, "local", align=3)
            unit.root(f"{self.name}_root", map(builder.code.address.format, tables))
            objects.append(builder.assemble(unit))
        return objects


class Bulk(Generator, kw_only=True):
    """Large sections of odd sizes, for hashing, compressing and copying in blocks."""

    objects: Objects = 5
    # KiB in each object.
    count: Count = 1000
    # ELF: put the bytes in a debug section.
    debug: bool = False

    def write(self, builder: Builder) -> list[str]:
        objects = []
        for number, unit in builder.units(self.objects):
            blob = builder.folder / f"{self.name}.bin"
            size = self.count * 1024 + builder.random.randrange(1024)
            # Repeats give a compressor choices to make, and spare it the slow path.
            phrases = [builder.random.randbytes(256) for _ in range(200)]
            blob.write_bytes(b"".join(builder.random.choices(phrases, k=size // 256 + 1))[:size])
            name, body = f"{self.name}_{number}", [f'.incbin "{blob.name}"']
            if self.debug and builder.format == "elf":
                unit.emit(f'.section .debug_{self.name},"",%progbits', *body)
            else:
                area: Area = "data" if number % 2 else "rodata"
                unit.define(name, area, body, "local", align=builder.random.choice((0, 6, 12)))
                unit.root(f"{self.name}_root", [builder.code.address.format(name)])
            objects.append(builder.assemble(unit))
            blob.unlink()
        return objects
