"""An object's outline as LLVM's IR: the same symbols, bindings, groups, versions and references.

Items with equal contents stay equal. Pointers are spelt `i8*`, which old and new releases read.
An ifunc becomes a plain function, as clang 14 writes a summary for it that crashes every linker.
"""

import re
import zlib
from collections.abc import Iterator
from dataclasses import replace

from linkdet.cases.generators.arrival.outline import Item, Kind, Outline

# Compiled to IR, it begins each module with the target's layout, its flags and the attributes #0.
PREAMBLE_SOURCE = "static void preamble(void) {}"
_FUNCTION = "i32 ()"
_STRING = re.compile(r'\.asciz "(\w*)"')
_ENTRY_OF_A_TABLE = "{ i32, void ()*, i8* }"


class Module:
    def __init__(self, outline: Outline, format: str) -> None:
        self._outline, self._format = outline, format
        self._items = outline.items if format == "elf" else [*_without_aliases(outline.items)]
        self._types = {name: _type(item) for item in self._items for name in item.names}
        self._types |= {name: f"[{size} x i8]" for name, (size, _) in outline.commons.items()}
        self._undefined: dict[str, Kind] = {}
        for target, kind in (use for item in outline.items for use in item.uses):
            if target not in self._types and self._undefined.get(target) in (None, "variable"):
                self._undefined[target] = kind
        for name, kind in self._undefined.items():
            self._types[name] = _FUNCTION if kind == "function" else "i8"

    def lines(self) -> Iterator[str]:
        outline = self._outline
        for versioned, name in outline.versions.items():
            yield f'module asm ".symver {name}, {versioned}"'
        for group in dict.fromkeys(item.section.group for item in self._items):
            if group:
                yield f"${self._name(group)[1:]} = comdat any"
        for name, kind in self._undefined.items():
            yield self._declaration(name, kind)
        for name, (size, align) in outline.commons.items():
            align = align if self._format == "elf" else 1 << align
            yield f"{self._name(name)} = common global [{size} x i8] zeroinitializer, align {align}"
        for item in self._items:
            yield from self._definition(item)
        yield from self._tables()

    def _name(self, name: str) -> str:
        # The 01 keeps a compiler from adding an underscore.
        name = name.strip('"')
        return f'@"\\01{name}"' if self._format == "macho" else f'@"{name}"'

    def _pointer(self, name: str, to: str = "i8") -> str:
        return f"{to}* bitcast ({self._types[name]}* {self._name(name)} to {to}*)"

    def _declaration(self, name: str, kind: Kind) -> str:
        is_weak = self._outline.marks[name] & {".weak", ".weak_reference"}
        linkage = "extern_weak" if is_weak else "external"
        if kind == "function":
            return f"declare {linkage} i32 {self._name(name)}()"
        return f"{self._name(name)} = {linkage} {_storage(kind)} global i8"

    def _binding(self, name: str, item: Item) -> str:
        outline, marks = self._outline, self._outline.marks[name]
        if not outline.is_global(name):
            return "internal"
        linkage = "weak" if marks & {".weak", ".weak_definition"} else ""
        visibility = "hidden" if outline.is_hidden(name) else "protected" * (".protected" in marks)
        return f"{'weak_odr' if item.section.group else linkage} {visibility}"

    def _definition(self, item: Item) -> Iterator[str]:
        *aliases, name = item.names
        section, own, binding = item.section, self._name(name), self._binding(name, item)
        traits = [f"align {item.alignment}"]
        if section.group:
            traits.insert(0, f"comdat(${self._name(section.group)[1:]})")
        # Only under such a name does a section have bounds, which LTO must respect.
        if self._format == "elf" and section.name.isidentifier():
            traits.insert(0, f'section "{section.name}"')
        if section.kind == "function":
            yield f"define {binding} i32 {own}() #0 {' '.join(traits)} {{"
            yield from self._code(item)
            yield "}"
        else:
            storage = "unnamed_addr constant" if section.kind == "constant" else "global"
            start = f"{own} = {binding} {_storage(section.kind)} {storage}"
            yield ", ".join([f"{start} {_type(item)} {self._value(item)}", *traits])
        for alias in aliases:
            start = f"{self._name(alias)} = {self._binding(alias, item)} {_storage(section.kind)}"
            yield f"{start} alias {_type(item)}, {_type(item)}* {own}"

    def _code(self, item: Item) -> Iterator[str]:
        # Without a side effect, the optimiser would run the constructors and drop all the code.
        yield "%slot = alloca i8*\nstore volatile i8* null, i8** %slot"
        for target, kind in item.uses:
            if kind == "function" and self._types[target] == _FUNCTION:
                yield f"call i32 {self._name(target)}()"
            else:
                yield f"store volatile {self._pointer(target)}, i8** %slot"
        yield f"ret i32 {_digest(item) >> 1}"

    def _value(self, item: Item) -> str:
        if item.uses:
            return f"[{', '.join(self._pointer(use.target) for use in item.uses)}]"
        return f'c"{_text(item)}\\00"' if item.content else "zeroinitializer"

    def _tables(self) -> Iterator[str]:
        outline = self._outline
        for table, is_at_exit in (("global_ctors", False), ("global_dtors", True)):
            entries = [
                f"{{ i32 {each.priority}, {self._pointer(each.function, 'void ()')}, i8* null }}"
                for each in outline.initializers
                if each.is_at_exit == is_at_exit
            ]
            yield from _table(
                table, _ENTRY_OF_A_TABLE, [f"{_ENTRY_OF_A_TABLE} {e}" for e in entries]
            )
        # The optimiser does not see that a `.symver` needs its symbol.
        kept = [name for name, marks in outline.marks.items() if ".no_dead_strip" in marks]
        kept += (name for name in outline.versions.values() if name in self._types)
        yield from _table("used", "i8*", [*map(self._pointer, kept)])


def _without_aliases(items: list[Item]) -> Iterator[Item]:
    """LLVM's aliases keep their bindings and groups only in ELF."""
    for item in items:
        for name in item.names:
            section = item.section._replace(group=item.section.group and name)
            yield replace(item, names=[name], section=section)


def _table(name: str, type: str, entries: list[str]) -> Iterator[str]:
    if entries:
        yield f"@llvm.{name} = appending global [{len(entries)} x {type}] [{', '.join(entries)}]"


def _storage(kind: Kind) -> str:
    return "thread_local" if kind == "thread-local" else ""


def _digest(item: Item) -> int:
    return zlib.crc32("\n".join(item.content).encode())


def _text(item: Item) -> str:
    """A string keeps its text, and so its tails. Other contents vary in length as well."""
    string = _STRING.fullmatch("\n".join(item.content))
    return string[1] if string else f"{_digest(item):x}" + "_" * (_digest(item) % 8)


def _type(item: Item) -> str:
    if item.section.kind == "function":
        return _FUNCTION
    if item.uses:
        return f"[{len(item.uses)} x i8*]"
    return f"[{len(_text(item)) + 1 if item.content else 0} x i8]"
