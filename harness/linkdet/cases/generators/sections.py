"""Generators for layout: sections whose names, ranks or priorities tie, and gaps between them."""

from typing import Annotated

from msgspec import Meta

from linkdet.cases.generators.base import Count, ElfGenerator, Generator, Objects, Share
from linkdet.cases.generators.builder import Builder
from linkdet.cases.generators.units import Unit

# ELF (flags, type). Neighbours are near enough that linkers let them share a name.
ATTRIBUTES = (
    ("ax", "progbits"),
    ("a", "progbits"),
    ("aw", "progbits"),
    ("aw", "nobits"),
    ("", "progbits"),
)
_TEXT_PREFIXES = (".text.", ".text.hot.", ".text.", ".text.unlikely.", ".text.startup.", ".text.")


class Sections(Generator, kw_only=True):
    """Sections of odd sizes and alignments, under names that every object brings in its own order.

    Code ends in stray bytes, so there is padding that whole instructions cannot fill.
    """

    count: Count = 60
    # Sections that go to `.text`, `.data` and the like; the rest make output sections of their own.
    standard: Share = 0.5
    # ELF: sections whose flags or type disagree with others of the same name.
    clashing: Share = 0.0
    # ELF: sections with a companion that must follow their order (SHF_LINK_ORDER).
    companions: Share = 0.0
    # ELF: refer to the `__start_` and `__stop_` symbols of the output sections.
    bounds: bool = False

    def write(self, builder: Builder) -> list[str]:
        standard = [builder.chance(self.standard) for _ in range(self.count)]
        objects = []
        for _, unit in builder.units(self.objects):
            labels, table = [], f"{self.name}_table"
            for index in builder.shuffled(range(self.count)):
                labels += self._section(builder, unit, index, standard[index])
                if builder.tied():
                    labels += self._empty(builder, unit, self.count + index, standard[index])
            unit.define(table, "data", map(unit.pointer, labels), "local", align=3)
            unit.root(f"{self.name}_root", [builder.code.address.format(table)])
            objects.append(builder.assemble(unit))
        return objects

    def _section(self, builder: Builder, unit: Unit, index: int, standard: bool) -> list[str]:
        """Add one section, and return the symbols to refer to."""
        name, rank = f"{self.name}_{index}", index % len(ATTRIBUTES)
        if not standard and rank < 4 and builder.chance(self.clashing):
            rank ^= 1
        flags, kind = ATTRIBUTES[rank]
        label = f"{name}_here"
        unit.emit(self._directive(builder.format, index, rank, standard))
        align = builder.random.choice((0, 0, 1, 2, 3, 4, 4, 6, 8))
        size = builder.random.choice((0, 1, 2, 3, 5, 7, 17, 63))
        if "x" in flags:
            unit.emit(
                f".p2align {max(align, builder.code.code_align)}", f"{label}:", builder.code.ret
            )
        else:
            unit.emit(f".p2align {align}", f"{label}:")
        unit.emit(f".fill {size}, 1, {0 if kind == 'nobits' else builder.random.randint(1, 254)}")
        if builder.format != "elf":
            return [label]
        if "x" in flags and builder.chance(self.companions):
            unit.emit(f'.section {self.name}_companion,"ao",%progbits,{label}')
            unit.emit(f".long {label}-.")
        if self.bounds and flags and not standard:
            return [label, f"__start_{name}", f"__stop_{name}"]
        return [label] if flags else []

    def _empty(self, builder: Builder, unit: Unit, index: int, standard: bool) -> list[str]:
        """Add a section that is empty in every object, and so has the address of the next."""
        label, rank = f"{self.name}_{index}_here", index % (len(ATTRIBUTES) - 1)
        directive = self._directive(builder.format, index, rank, standard)
        if builder.format == "macho" and rank == 3:
            directive = f".section __OWN{index % 3},__empty"
        unit.emit(directive, f"{label}:")
        # Each has other bytes, or their order would not show.
        mark = f".long {len(unit.lines)}"
        if builder.format == "elf" and rank == 0:
            unit.emit(f'.section {self.name}_follower,"ao",%progbits,{label}', mark)
        # Sorted by name without any option. gold crashes on the ties, but it has no RISC-V.
        if builder.machine.startswith("riscv"):
            unit.emit(f'.section .text.sorted.{index % 3},"ax",%progbits', mark)
        # PE drops an empty output section, and refuses a reference to it.
        return [label] if standard or builder.format in ("elf", "macho") else []

    def _directive(self, format: str, index: int, rank: int, standard: bool) -> str:
        if format == "elf":
            flags, kind = ATTRIBUTES[rank]
            text = _TEXT_PREFIXES[index % len(_TEXT_PREFIXES)]
            prefix = (text, ".rodata.", ".data.", ".bss.", ".")[rank] if standard else ""
            return f'.section {prefix}{self.name}_{index},"{flags}",%{kind}'
        # PE and Mach-O allow few output sections, with short names.
        group = index % 40
        if format == "macho":
            segment = ("__TEXT", "__TEXT", "__DATA", "__DATA", "__OTHER")[rank]
            code = ",regular,pure_instructions" if rank == 0 else ""
            return f".section {segment},__part{group}_{rank}{code}"
        usual = (".text", ".rdata", ".data", ".data", ".rdata")[rank]
        section = usual if standard else f".p{group}_{rank}"
        return f'.section {section}${index % 7},"{("xr", "dr", "dw", "dw", "dr")[rank]}"'


class Crowds(ElfGenerator, kw_only=True):
    """Sections of one byte, each with its own name and symbols.

    From 65,280 sections on, an index no longer fits into a header or a symbol. Some linkers sort
    and number symbols in parallel only when there are more than a hundred thousand.
    """

    objects: Objects = 2
    count: Count = 500
    # Global symbols in each section. Every other object defines them too, weakly.
    symbols: Annotated[int, Meta(ge=1, le=8)] = 1
    # Whether all objects after the first have only a sample of the sections.
    sampled: bool = False

    def write(self, builder: Builder) -> list[str]:
        objects = []
        for number, unit in builder.units(self.objects):
            indices = builder.shuffled(range(self.count))
            for index in indices[:: 200 if self.sampled and number else 1]:
                unit.emit(f'.section {self.name}{index:x},"a",%progbits')
                for symbol in (f"{self.name}{index:x}_{each}" for each in range(self.symbols)):
                    unit.emit(f"{'.weak' if number else '.globl'} {symbol}", f"{symbol}:")
                unit.emit(f".byte {number % 256}")
            objects.append(builder.assemble(unit))
        return objects


class Initializers(ElfGenerator, kw_only=True):
    """Constructors and destructors with only a few priorities between them."""

    count: Count = 100
    # Entries in `.ctors` and `.dtors`, which some linkers move into the arrays, reversed.
    legacy: Share = 0.3

    def write(self, builder: Builder) -> list[str]:
        # One priority has two spellings, and 65535 is what no suffix means.
        suffixes = ("", ".101", ".00101", ".200", ".1000", ".65434", ".65535")
        objects = []
        for _, unit in builder.units(self.objects, split=False):
            for index in range(self.count):
                name = f"{self.name}_{index}"
                unit.function(name, [builder.code.constant(index)], "local")
                if builder.chance(self.legacy):
                    table, kind = builder.random.choice(("ctors", "dtors")), "progbits"
                else:
                    table = kind = builder.random.choice(("init_array", "fini_array"))
                unit.emit(f'.section .{table}{builder.random.choice(suffixes)},"aw",%{kind}')
                unit.emit(f".balign {builder.code.word_size}", unit.pointer(name))
            objects.append(builder.assemble(unit))
        return objects


class Notes(ElfGenerator, kw_only=True):
    """Notes of both alignments; GNU properties and build attributes, for the linker to combine."""

    count: Count = 12

    def write(self, builder: Builder) -> list[str]:
        objects = []
        for number, unit in builder.units(self.objects):
            for index in builder.shuffled(range(self.count)):
                payload = [f".fill {builder.random.randint(1, 21)}, 1, {number % 256}"]
                self._note(
                    unit, f"{self.name}{index}", "XYZ", index, payload, 8 if index % 2 else 4
                )
            properties = [
                f".long {kind}, 4, {always | builder.random.choice(sometimes)}\n"
                f".balign {builder.code.word_size}"
                for kind, always, sometimes in _PROPERTIES.get(builder.machine, ())
            ]
            if properties:
                self._note(unit, "gnu.property", "GNU", 5, properties, builder.code.word_size)
            unit.emit(*self._attributes(builder))
            objects.append(builder.assemble(unit))
        return objects

    def _attributes(self, builder: Builder) -> list[str]:
        if builder.machine.startswith("riscv"):
            extensions = [name for name in _RISCV_EXTENSIONS if builder.chance(0.3)]
            base = f"rv{8 * builder.code.word_size}imafdc"
            return [
                f'.attribute arch, "{"_".join([base, *extensions])}"',
                f".attribute unaligned_access, {builder.random.randrange(2)}",
                ".attribute stack_align, 16",
            ]
        if builder.machine.startswith("arm"):
            return [f".eabi_attribute {tag}, {builder.random.randint(1, 2)}" for tag in _ARM_TAGS]
        return []

    def _note(
        self, unit: Unit, section: str, owner: str, kind: int, payload: list[str], align: int
    ) -> None:
        unit.emit(f'.section .note.{section},"a",%note', f".balign {align}")
        unit.emit(f".long 4, 2f-1f, {kind}", f'.asciz "{owner}"', "1:", *payload, "2:")
        unit.emit(f".balign {align}")


# (property, bits that every object sets, bits that some do): features, then ISA levels needed and
# used on x86; branch protection on AArch64.
_X86_PROPERTIES = ((0xC0000002, 1, (0, 2)), (0xC0008002, 1, (0, 2, 4)), (0xC0010002, 1, (0, 2)))
_PROPERTIES = {
    "x86_64": _X86_PROPERTIES,
    "i686": _X86_PROPERTIES,
    "aarch64": ((0xC0000000, 1, (0, 2)),),
}
_RISCV_EXTENSIONS = (
    "zfh",
    "zba",
    "zbb",
    "zbc",
    "zbkb",
    "zbkx",
    "zbs",
    "zknd",
    "zkne",
    "zksh",
    "zkt",
)
# The floating-point unit, Neon, denormal numbers, the number model and the goal of optimisation.
_ARM_TAGS = (10, 12, 20, 23, 30)
