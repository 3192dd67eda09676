"""Generators of code: graphs to collect, twins to fold, and branches to extend or patch."""

from typing import Annotated

from msgspec import Meta

from linkdet.cases.generators.base import Count, ElfGenerator, Generator, Objects, Share
from linkdet.cases.generators.builder import Builder
from linkdet.cases.generators.units import UNWIND_STYLES, Binding

BINDINGS: tuple[Binding, ...] = ("global", "global", "hidden", "protected", "weak", "local")
PAGE = 4096


class Calls(Generator, kw_only=True):
    """A random call graph across objects, with aliases, and local names that every object uses.

    `NAME.symbols` lists half of the functions, and `NAME.edges` has calls of equal weight.
    """

    # Functions that nothing live calls.
    dead: Share = 0.3
    # Functions with no code: each has the address of the next.
    empty: Share = 0.0
    # Calls to functions that nothing defines.
    undefined: Share = 0.0
    # Give the functions unwind tables.
    unwind: bool = False
    # Call counts, with many equal weights, for linkers that lay out code by profile.
    profile: bool = False
    # Put each function in a section of its own.
    split: bool = True

    def write(self, builder: Builder) -> list[str]:
        plans = [self._plan(builder, number) for number in range(self.objects)]
        visible = [item for plan in plans for item in plan if item[1] != "local"]
        every = [name for name, _, _ in visible]
        live = [name for name, _, is_live in visible if is_live]
        objects = []
        for number, unit in builder.units(self.objects, self.split):
            unit.needs_clang = self.profile
            for name, binding, is_live in plans[number]:
                callees = self._callees(builder, live if is_live else every)
                body = [builder.code.call.format(callee) for callee in callees]
                unwind = builder.random.randint(1, UNWIND_STYLES) if self.unwind else 0
                if builder.chance(self.empty):
                    unit.define(name, "text", [], binding, unwind=min(unwind, 1))
                    continue
                aliases = [f"{name}_{letter}" for letter in "ba"] if builder.chance(0.1) else []
                align = builder.random.choice((0, 0, 2, 4, 5))
                unit.function(name, body, binding, align=align, unwind=unwind, aliases=aliases)
                if self.profile:
                    unit.emit(*(f".cg_profile {name}, {callee}, 100" for callee in callees))
                if builder.machine.startswith("riscv") and not self.split and builder.tied():
                    # Out of order, so the linker sorts a table in which relocations come in pairs.
                    unit.emit(f".reloc {name}, R_RISCV_NONE, {name}")
                if self.profile and builder.tied():
                    # An island in the graph, as large and as hot as every other island.
                    caller, callee = (f"{name}_island{end}" for end in range(2))
                    unit.function(callee, (), "local")
                    unit.function(caller, [builder.code.call.format(callee)], "local")
                    unit.emit(f".cg_profile {caller}, {callee}, 100")
            own = [name for name, _, is_live in plans[number] if is_live]
            unit.root(f"{self.name}_root", map(builder.code.call.format, own[::4]))
            objects.append(builder.assemble(unit))
        listed = builder.shuffled(live)
        builder.write_lines(".symbols", listed[::2])
        edges = [f"{a} {b} 10" for a, b in zip(listed, listed[1::3], strict=False)]
        # Callees that compete for the place after one caller.
        edges += (f"{listed[0]} {callee} 20" for callee in listed[1:] if builder.tied())
        builder.write_lines(".edges", edges)
        return objects

    def _plan(self, builder: Builder, number: int) -> list[tuple[str, Binding, bool]]:
        """Return each function's name and binding, and whether live code may call it."""
        plan = []
        for index in range(self.count):
            binding = builder.random.choice(BINDINGS)
            owner = "local" if binding == "local" else number
            plan.append((f"{self.name}_{owner}_{index}", binding, not builder.chance(self.dead)))
        return plan

    def _callees(self, builder: Builder, candidates: list[str]) -> list[str]:
        callees = (
            builder.random.choices(candidates, k=builder.random.randint(1, 3)) if candidates else []
        )
        if builder.chance(self.undefined):
            callees.append(f"{self.name}_missing{builder.random.randrange(self.count)}")
        return callees


class Twins(Generator, kw_only=True):
    """The same functions in every object, each object in its own order: the survivor shows."""

    objects: Objects = 8
    count: Count = 500
    # Functions that call another twin, so that equality takes several rounds and has cycles.
    calling: Share = 0.3
    # Twins that are read-only data.
    data: Share = 0.1
    # Twins that a root refers to.
    rooted: Share = 1.0
    # Give the functions unwind tables.
    unwind: bool = False
    # Whether copies differ in binding and alignment, which the survivor must reconcile.
    varied: bool = True
    # Functions that call a twin do nothing else, so all of them start in one class.
    wrappers: bool = False

    def write(self, builder: Builder) -> list[str]:
        indices = range(self.count)
        data = {index for index in indices if builder.chance(self.data)}
        functions = [index for index in indices if index not in data]
        callee = {
            i: builder.random.choice(functions) for i in functions if builder.chance(self.calling)
        }
        called = set(callee.values())
        objects = []
        for number, unit in builder.units(self.objects):
            prefix = f"{self.name}_{number}_"
            roots = []
            for index in builder.shuffled(indices):
                name = f"{prefix}{index}"
                binding: Binding = "local"
                align = 0
                if self.varied:
                    # A call to a local symbol has another relocation, and would not be a twin.
                    binding = "hidden" if index in called or builder.chance(0.7) else "local"
                    align = builder.random.choice((0, 0, 0, 3, 4))
                if index in data:
                    unit.define(name, "rodata", [f".long {index}, 1"], binding, align=align)
                else:
                    body = [
                        builder.code.constant(0 if self.wrappers and index in callee else index)
                    ]
                    if index in callee:
                        body.append(builder.code.call.format(f"{prefix}{callee[index]}"))
                    unwind = builder.random.choice((1, 2, 4)) if self.unwind else 0
                    unit.function(name, body, binding, align=align, unwind=unwind)
                if builder.chance(self.rooted):
                    use = builder.code.address if index in data else builder.code.call
                    roots.append(use.format(name))
            unit.root(f"{self.name}_root", roots)
            objects.append(builder.assemble(unit))
        return objects


class Branches(ElfGenerator, kw_only=True):
    """Branches that need thunks: to and from the section `.far`, and between Arm and Thumb."""

    objects: Objects = 8
    count: Count = 100
    # Filler after each object's code, to put branches within `.text` out of range.
    gap_kib: Annotated[int, Meta(ge=0, le=65536)] = 0
    # Executable space that takes no room in any file, for linkers that add thunks only to
    # programs of a certain size. Another 8 MiB come with it, which nothing keeps.
    reserved_mib: Annotated[int, Meta(ge=0, le=1024)] = 0

    def items(self) -> int:
        return self.objects * (self.count + self.gap_kib)

    def write(self, builder: Builder) -> list[str]:
        objects = []
        for number, unit in builder.units(self.objects, split=False):
            for index in range(self.count):
                # Writable, so that it gets its own segment and the distance is not in the file.
                unit.emit('.section .far,"awx",%progbits' if builder.chance(0.3) else ".text")
                if builder.machine.startswith("arm"):
                    unit.emit(builder.random.choice((".arm", ".thumb")))
                body = [
                    branch.format(self._other(builder, number))
                    for branch in (builder.code.call, builder.code.call, builder.code.jump)
                ]
                name = f"{self.name}_{number}_{index}"
                unit.place(name, "text", body, "hidden", aliases=[f"{name}_also"] * bool(self.ties))
            unit.emit(".text", f".fill {self.gap_kib * 1024}, 1, 0")
            if number == 0 and self.reserved_mib:
                unit.emit('.section .reserved,"awxR",%nobits', f".zero {self.reserved_mib << 20}")
                unit.emit('.section .unused,"awx",%nobits', f".zero {8 << 20}")
            callees = [f"{self.name}_{number}_{index}" for index in range(0, self.count, 8)]
            unit.root(f"{self.name}_root", map(builder.code.call.format, callees))
            objects.append(builder.assemble(unit))
        return objects

    def _other(self, builder: Builder, number: int) -> str:
        # Few targets, so that callers share thunks; in another object, so that a relocation stays.
        other = (number + builder.random.randint(1, max(self.objects - 1, 1))) % self.objects
        name = f"{self.name}_{other}_{builder.random.randrange(self.count // 4 + 1)}"
        return f"{name}_also" if builder.tied() else name


class Errata(ElfGenerator, kw_only=True):
    """Sequences at page ends that Cortex-A53 and Cortex-A8 get wrong, for the linker to patch."""

    machines = ("aarch64", "arm")

    objects: Objects = 6
    count: Count = 12

    def items(self) -> int:
        return self.objects * self.count * PAGE // 1024

    def write(self, builder: Builder) -> list[str]:
        objects = []
        for number, unit in builder.units(self.objects):
            datum = f"{self.name}_datum{number}"
            unit.define(datum, "bss", [f".zero {PAGE * 300}"], "hidden", align=3)
            names = [f"{self.name}_{number}_{index}" for index in range(self.count)]
            if builder.machine == "arm":
                unit.emit(".thumb")
            for name in names:
                if builder.machine == "arm":
                    # A wide branch that straddles two pages, aimed at the first.
                    body = [f".rept {PAGE // 2 - 3}\nnop\n.endr", "nop.w", f"b.w {name}"]
                else:
                    body = [
                        f".rept {PAGE // 4 - builder.random.choice((1, 2))}\nnop\n.endr",
                        f"adrp x0, {datum}\nldr x1, [x1]\nldr x0, [x0, :lo12:{datum}]",
                        "ldr x2, [x3]\nmadd x4, x5, x6, x7",
                    ]
                if builder.tied():
                    # Data among the code, which mapping symbols set apart.
                    body.append(".word 0")
                unit.function(name, body, "hidden", align=12)
            unit.root(f"{self.name}_root", map(builder.code.call.format, names))
            objects.append(builder.assemble(unit))
        return objects
