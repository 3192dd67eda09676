"""The assembly source of one object, in the directives of ELF, COFF or Mach-O.

Generators say what they want (a weak function, a mergeable string, a root for the garbage
collector), and the unit spells it. Every unit assembles with clang, and an ELF unit with GNU as.
"""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence

from linkdet.cases.generators.machines import INSTRUCTIONS
from linkdet.cases.generators.ties import SHARED_BINDINGS, Definition, Ties
from linkdet.cases.generators.ties import Area as Area
from linkdet.cases.generators.ties import Binding as Binding

ENTRY = "_start"
UNWIND_STYLES = 6


class Unit(ABC):
    # What a compiler's runtime library would supply.
    runtime: tuple[str, ...] = ()

    def __init__(self, machine: str, format: str, split: bool, ties: Ties) -> None:
        self.machine = machine
        self.format = format
        self.code = INSTRUCTIONS[format, machine]
        # Whether each symbol gets its own section, as under -ffunction-sections.
        self.split = split
        self.ties = ties
        self.needs_clang = False
        self.lines: list[str] = []

    def emit(self, *lines: str) -> None:
        self.lines += lines

    def finish(self) -> str:
        """Return the source."""
        if live := self.ties.live:
            uses = [self.code.call.format(each.name) for each in live if each.area == "text"]
            if data := [self.pointer(each.name) for each in live if each.area != "text"]:
                self._write(Definition("tie_table", "data", data, "local", align=3))
                uses.append(self.code.address.format("tie_table"))
            self.root("tie_root", uses)
        # Such a record names its function by address, and a section's end may be the next's start.
        is_ambiguous = (self.format, self.machine) == ("macho", "x86_64")
        for empty in self.ties.last.values():
            self._write(empty._replace(unwind=0) if is_ambiguous else empty)
        return "\n".join([*self.lines, ""])

    def function(
        self,
        name: str,
        body: Iterable[str] = (),
        binding: Binding = "global",
        *,
        align: int = 0,
        unwind: int = 0,
        aliases: Sequence[str] = (),
    ) -> None:
        code = [*body, self.code.ret]
        self.define(name, "text", code, binding, align=align, unwind=unwind, aliases=aliases)

    def define(
        self,
        name: str,
        area: Area,
        body: Iterable[str],
        binding: Binding = "global",
        *,
        align: int = 0,
        unwind: int = 0,
        aliases: Sequence[str] = (),
    ) -> None:
        """`unwind` is 0 for no record, else one of UNWIND_STYLES."""
        item = Definition(name, area, list(body), binding, align, unwind, tuple(aliases))
        for each in self.ties.around(item):
            self._write(each)

    def _write(self, item: Definition) -> None:
        name, area, body, binding, align, unwind, aliases, labels = item
        self.open_section(name, area, binding)
        for label, own_binding in labels:
            self.place(label, area, (), own_binding, align=align)
        code = self.with_unwind(name, body, unwind) if unwind else body
        self.place(name, area, code, binding, align=align, aliases=aliases)

    def place(
        self,
        name: str,
        area: Area,
        body: Iterable[str],
        binding: Binding = "global",
        *,
        align: int = 0,
        aliases: Sequence[str] = (),
    ) -> None:
        """Define a symbol in the section that is open."""
        if align := max(align, self.code.code_align if area == "text" else 0):
            self.emit(f".p2align {align}")
        for symbol in (name, *aliases):
            self.declare(symbol, area, binding)
            self.emit(f"{symbol}:")
        self.emit(*body)
        if self.format == "elf":
            self.emit(*(f".size {symbol},.-{symbol}" for symbol in (name, *aliases)))

    def pointer(self, target: str) -> str:
        return f"{self.code.word} {target}"

    def root(self, name: str, body: Iterable[str]) -> None:
        """Define a function that garbage collection keeps, with all that it refers to."""
        self._write(Definition(name, "text", [*body, self.code.ret], "local"))
        self.keep(name)

    def add_entry(self) -> None:
        """Define the entry point, in a way that any number of objects may."""
        for name in (ENTRY, *self.runtime):
            self._write(Definition(name, "text", [self.code.ret], "weak"))

    @abstractmethod
    def open_section(self, name: str, area: Area, binding: Binding) -> None: ...

    @abstractmethod
    def declare(self, name: str, area: Area, binding: Binding) -> None: ...

    @abstractmethod
    def keep(self, name: str) -> None: ...

    @abstractmethod
    def with_unwind(self, name: str, code: list[str], style: int) -> list[str]: ...

    @abstractmethod
    def literal(self, data: str, width: int, is_string: bool, align: int) -> str:
        """Define data that the linker may merge with its equals, and return its label."""


class ElfUnit(Unit):
    runtime = (
        "__tls_get_addr",
        "___tls_get_addr",
        "__tls_get_offset",
        "__aeabi_unwind_cpp_pr0",
        "__aeabi_unwind_cpp_pr1",
    )

    def __init__(self, machine: str, format: str, split: bool, ties: Ties) -> None:
        super().__init__(machine, format, split, ties)
        self.emit('.file "generated.s"', '.section .note.GNU-stack,"",%progbits')
        self.emit(self.code.prologue)

    def open_section(self, name: str, area: Area, binding: Binding) -> None:
        base, flags, kind, letters = _ELF_AREAS[area]
        section = f"{base}.{name}" if self.split else base
        if binding == "linkonce":
            self.emit(f'.section .gnu.linkonce.{letters}.{name},"{flags}",%{kind}')
        elif binding in ("comdat", "unique"):
            self.emit(f'.section {section},"{flags}G",%{kind},{name},comdat')
        else:
            self.emit(f'.section {section},"{flags}",%{kind}')

    def declare(self, name: str, area: Area, binding: Binding) -> None:
        if binding != "local":
            self.emit(f"{'.weak' if binding in SHARED_BINDINGS else '.globl'} {name}")
        if binding in ("hidden", "protected"):
            self.emit(f".{binding} {name}")
        if area == "text":
            kind = "function"
        elif area in ("tdata", "tbss"):
            kind = "tls_object"
        else:
            kind = "gnu_unique_object" if binding == "unique" else "object"
        self.emit(f".type {name},%{kind}")

    def add_entry(self) -> None:
        super().add_entry()
        for name in _ELF_PERSONALITIES:
            code = [self.code.constant(len(name)), self.code.ret]
            self._write(Definition(name, "text", code, "weak"))
            self.emit(f".hidden {name}")

    def keep(self, name: str) -> None:
        self.emit('.section .init_array,"aw",%init_array')
        self.emit(f".balign {self.code.word_size}", self.pointer(name))

    def with_unwind(self, name: str, code: list[str], style: int) -> list[str]:
        if self.machine.startswith("arm"):
            frame = ".cantunwind" if style == 1 else f".pad #{8 * style}"
            table = [f".personality {_ELF_PERSONALITIES[0]}"] if style == UNWIND_STYLES else []
            return [".fnstart", frame, *code, *table, ".fnend"]
        # Personalities and signal frames each need a CIE of their own, which the linker merges.
        opening = [".cfi_signal_frame"] if style == 3 else []
        if style > UNWIND_STYLES - len(_ELF_PERSONALITIES):
            opening = [
                f".cfi_personality 0x1b, {_ELF_PERSONALITIES[UNWIND_STYLES - style]}",
                f".cfi_lsda 0x1b, .Lhandlers_{name}",
                f'.pushsection .gcc_except_table.{name},"a",%progbits',
                f".Lhandlers_{name}: .byte 0xff, 0xff, 1, 0",
                ".popsection",
            ]
        return _with_cfi([*opening, *code], style)

    def literal(self, data: str, width: int, is_string: bool, align: int) -> str:
        label = f".Lliteral{len(self.lines)}"
        if is_string:
            align = max(align, width)
            self.emit(f'.section .rodata.str{width}.{align},"aMS",%progbits,{width}')
        else:
            align = width
            self.emit(f'.section .rodata.cst{width},"aM",%progbits,{width}')
        self.emit(f".balign {align}", f"{label}: {data}")
        return label


class CoffUnit(Unit):
    runtime = ("_pei386_runtime_relocator", "__pei386_runtime_relocator", "__delayLoadHelper2")

    def __init__(self, machine: str, format: str, split: bool, ties: Ties) -> None:
        super().__init__(machine, format, split, ties)
        self.literals: set[str] = set()
        if machine == "i686":
            self.emit(".set @feat.00, 1")

    def open_section(self, name: str, area: Area, binding: Binding) -> None:
        section, flags = _COFF_AREAS[area]
        if binding in SHARED_BINDINGS or self.split:
            suffix = f"${name}" if self.format == "mingw" else ""
            selection = "discard" if binding in SHARED_BINDINGS else "one_only"
            self.emit(f'.section {section}{suffix},"{flags}",{selection},{name}')
        else:
            self.emit(f'.section {section},"{flags}"')

    def declare(self, name: str, area: Area, binding: Binding) -> None:
        if area == "text":
            self.emit(f".def {name}", f".scl {3 if binding == 'local' else 2}", ".type 32\n.endef")
        if binding != "local":
            self.emit(f".globl {name}")

    def keep(self, name: str) -> None:
        self.emit('.section .ctors,"dw"', f".balign {self.code.word_size}", self.pointer(name))

    def with_unwind(self, name: str, code: list[str], style: int) -> list[str]:
        if self.machine == "i686":
            # It has no unwind records, only a sorted table of handlers.
            return [*code, f".safeseh {name}"]
        if style % 2:
            reserve = "sub sp, sp, #{}" if self.machine == "aarch64" else "subq ${}, %rsp"
            prologue = [reserve.format(16 * style), f".seh_stackalloc {16 * style}"]
            return [f".seh_proc {name}", *prologue, ".seh_endprologue", *code, ".seh_endproc"]
        # Assemblers other than LLVM's keep one table for the object. Its records outlive a
        # function that is folded away.
        end = "" if self.machine == "aarch64" else f".Lend_{name}, "
        return [
            *code,
            f".Lend_{name}:",
            f'.section .xdata,"dr"\n.p2align 2\n.Lunwind_{name}: .byte 1, {style}, 0, 0',
            f'.section .pdata,"dr"\n.p2align 2\n.rva {name}, {end}.Lunwind_{name}',
        ]

    def literal(self, data: str, width: int, is_string: bool, align: int) -> str:
        # COFF merges by name, and knows a string by Microsoft's prefix.
        digest = hashlib.sha256(data.encode()).hexdigest()[:16]
        label = f'"??_C@_{digest}"' if is_string else f"__real_{digest}"
        if label not in self.literals:
            self.literals.add(label)
            self.emit(f'.section .rdata,"dr",discard,{label}', f".globl {label}")
            self.emit(f".balign {max(align, width)}", f"{label}: {data}")
        return label


class MachOUnit(Unit):
    def __init__(self, machine: str, format: str, split: bool, ties: Ties) -> None:
        super().__init__(machine, format, split, ties)
        if split:
            self.emit(".subsections_via_symbols")

    def open_section(self, name: str, area: Area, binding: Binding) -> None:
        self.emit(_MACHO_AREAS[area])

    def declare(self, name: str, area: Area, binding: Binding) -> None:
        if binding != "local":
            self.emit(f"{'.private_extern' if binding == 'hidden' else '.globl'} {name}")
        if binding in SHARED_BINDINGS:
            self.emit(f".weak_definition {name}")

    def keep(self, name: str) -> None:
        self.emit(f".no_dead_strip {name}")

    def with_unwind(self, name: str, code: list[str], style: int) -> list[str]:
        return _with_cfi(code, style)

    def literal(self, data: str, width: int, is_string: bool, align: int) -> str:
        label = f"l_literal{len(self.lines)}"
        if is_string:
            section = ".cstring" if width == 1 else ".section __TEXT,__ustring"
        else:
            section, align = f".literal{width}" if width <= 16 else ".const", width
        self.emit(section, f".balign {max(align, width)}", f"{label}: {data}")
        return label


def _with_cfi(code: list[str], style: int) -> list[str]:
    return [".cfi_startproc", f".cfi_def_cfa_offset {16 * style}", *code, ".cfi_endproc"]


_ELF_PERSONALITIES = ("personality", "other_personality")
# area: (section, flags, type, the letters in a .gnu.linkonce name)
_ELF_AREAS = {
    "text": (".text", "ax", "progbits", "t"),
    "rodata": (".rodata", "a", "progbits", "r"),
    "relro": (".data.rel.ro", "aw", "progbits", "d.rel.ro"),
    "data": (".data", "aw", "progbits", "d"),
    "bss": (".bss", "aw", "nobits", "b"),
    "tdata": (".tdata", "awT", "progbits", "td"),
    "tbss": (".tbss", "awT", "nobits", "tb"),
}
_COFF_AREAS = {
    "text": (".text", "xr"),
    "rodata": (".rdata", "dr"),
    "relro": (".rdata", "dr"),
    "data": (".data", "dw"),
    "bss": (".bss", "bw"),
}
_MACHO_AREAS = {
    "text": ".text",
    "rodata": ".const",
    "relro": ".const_data",
    "data": ".data",
    "bss": ".bss",
}

UNITS: dict[str, type[Unit]] = {
    "elf": ElfUnit,
    "coff": CoffUnit,
    "mingw": CoffUnit,
    "macho": MachOUnit,
}
