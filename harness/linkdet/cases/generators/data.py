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

    def write(self, shop: Builder) -> list[str]:
        pool = [self._literal(shop) for _ in range(self.count * 3)]
        objects = []
        for _, unit in shop.units(self.objects):
            chosen = shop.random.sample(pool, self.count)
            labels = [
                unit.literal(*literal, align=shop.random.choice((1, 1, 1, 8, 16)))
                for literal in chosen
            ]
            table = f"{self.name}_table"
            # Some stay unused, for linkers that collect single literals.
            used = labels[: len(labels) * 7 // 8]
            unit.define(table, "relro", map(unit.pointer, used), "local", align=3)
            unit.root(f"{self.name}_root", map(shop.code.address.format, [table, *used[::16]]))
            if self.debug and shop.format == "elf":
                self._add_unloaded(unit, [data for data, width, _ in chosen if width == 1])
            objects.append(shop.assemble(unit))
        return objects

    def _literal(self, shop: Builder) -> tuple[str, int, bool]:
        if shop.chance(self.constants):
            width = shop.random.choice((4, 8, 16, 32))
            return f".fill {width // 4}, 4, {shop.random.randrange(self.count)}", width, False
        text = "".join(shop.random.choices(SYLLABLES, k=shop.random.randint(0, 9)))
        if shop.chance(self.wide):
            directive, width = shop.random.choice(((".short", 2), (".long", 4)))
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

    def write(self, shop: Builder) -> list[str]:
        bindings: tuple[Binding, ...] = ("local", "hidden", "global", "weak")
        areas: tuple[Area, ...] = ("data", "relro")
        objects = []
        for number, unit in shop.units(self.objects):
            for binding in bindings:
                unit.define(f"{self.name}_{binding}{number}", "data", [".zero 64"], binding)
            tables = []
            for start in range(0, self.count, 100):
                body = [".byte 1"] if shop.chance(self.unaligned) else []
                for _ in range(min(100, self.count - start)):
                    binding = shop.random.choice(("local", *bindings))
                    owner = number if binding == "local" else shop.random.randrange(self.objects)
                    addend = shop.random.choice((0, 0, 8, 24))
                    body.append(unit.pointer(f"{self.name}_{binding}{owner}+{addend}"))
                    if shop.chance(0.05):
                        body.append(f".zero {8 * shop.random.randint(1, 80)}")
                tables.append(f"{self.name}_table{start}")
                unit.define(tables[-1], shop.random.choice(areas), body, "local", align=3)
            unit.root(f"{self.name}_root", map(shop.code.address.format, tables))
            objects.append(shop.assemble(unit))
        return objects


class Bulk(Generator, kw_only=True):
    """Large sections of odd sizes, for hashing, compressing and copying in blocks."""

    objects: Objects = 5
    # KiB in each object.
    count: Count = 1000
    # ELF: put the bytes in a debug section.
    debug: bool = False

    def write(self, shop: Builder) -> list[str]:
        objects = []
        for number, unit in shop.units(self.objects):
            blob = shop.folder / f"{self.name}.bin"
            size = self.count * 1024 + shop.random.randrange(1024)
            # Repeats give a compressor choices to make, and spare it the slow path.
            phrases = [shop.random.randbytes(256) for _ in range(200)]
            blob.write_bytes(b"".join(shop.random.choices(phrases, k=size // 256 + 1))[:size])
            name, body = f"{self.name}_{number}", [f'.incbin "{blob.name}"']
            if self.debug and shop.format == "elf":
                unit.emit(f'.section .debug_{self.name},"",%progbits', *body)
            else:
                area: Area = "data" if number % 2 else "rodata"
                unit.define(name, area, body, "local", align=shop.random.choice((0, 6, 12)))
                unit.root(f"{self.name}_root", [shop.code.address.format(name)])
            objects.append(shop.assemble(unit))
            blob.unlink()
        return objects
