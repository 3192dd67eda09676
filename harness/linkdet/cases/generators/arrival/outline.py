"""What a generated object defines and uses, read back from its assembly source.

Generators emit directives freely, so only the source has the whole of an object.
"""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from linkdet.cases.generators.machines import Instructions

Kind = Literal["function", "constant", "variable", "thread-local"]

_LABEL = re.compile(r'("[^"]+"|[\w.$]+):\s*(.*)')
_WORD = re.compile(r'"[^"]+"|[A-Za-z_.][\w.]*\b(?!:)')
_LITERAL = re.compile(r"(\.L|l_)literal\d+")
_ACCESS_TO_TLS = re.compile(r"tls|tpoff|tprel", re.IGNORECASE)
_TABLE_OF_CALLS = re.compile(r"\.(init_array|ctors|fini_array|dtors)(?:\.(\d+))?")
_MARKS = {".globl", ".weak", ".weak_definition", ".weak_reference", ".no_dead_strip"}
_MARKS |= {".hidden", ".protected", ".private_extern"}
_PLAIN_SECTIONS = (".text", ".data", ".bss", ".const", ".const_data", ".cstring")
# These add no bytes, so two labels that only they divide have one address.
_WITHOUT_BYTES = re.compile(r"\.(p2align|balign|type|def|scl|endef|cfi_\w+|seh_\w+|fn\w+)\b")


class Section(NamedTuple):
    name: str
    kind: Kind
    # The signature of its COMDAT group.
    group: str = ""


class Use(NamedTuple):
    target: str
    # What the instruction takes the target for.
    kind: Kind


class Initializer(NamedTuple):
    function: str
    priority: int
    is_at_exit: bool


@dataclass
class Item:
    """A function or a datum, with all the names of its address."""

    names: list[str]
    section: Section
    alignment: int
    # Its lines that use no symbol.
    content: list[str] = field(default_factory=list)
    uses: list[Use] = field(default_factory=list)


class Outline:
    def __init__(self, source: str, prefix: str, code: Instructions) -> None:
        """Each symbol that the object leaves undefined has `prefix` in its name."""
        self.items: list[Item] = []
        # name: the directives that apply to it, such as ".weak"
        self.marks: dict[str, set[str]] = defaultdict(set)
        # name: its size, and its alignment as `.comm` has it
        self.commons: dict[str, tuple[int, int]] = {}
        # name@VERSION: the symbol that it stands for
        self.versions: dict[str, str] = {}
        self.initializers: list[Initializer] = []
        self._prefix, self._code = prefix, code
        self._section, self._alignment = Section(".text", "function"), 1
        self._item: Item | None = None
        lines = source.splitlines()
        self._labels = {found[1] for found in map(_LABEL.match, lines) if found}
        for line in lines:
            self._read(line)

    def is_global(self, name: str) -> bool:
        return bool(self.marks[name] & {".globl", ".weak", ".private_extern"})

    def is_hidden(self, name: str) -> bool:
        return bool(self.marks[name] & {".hidden", ".private_extern"})

    def _read(self, line: str) -> None:
        if label := _LABEL.match(line):
            self._label(label[1])
            line = label[2]
        directive, _, rest = line.partition(" ")
        operands = [each.strip() for each in rest.split(",")]
        if directive in _MARKS:
            self.marks[rest].add(directive)
        elif rest.endswith("%gnu_indirect_function"):
            self.marks[operands[0]].add(".ifunc")
        elif directive == ".size":
            if self._item and (self._item.content or self._item.uses):
                self.marks[operands[0]].add(".size")
        elif directive == ".comm":
            self.commons[operands[0]] = int(operands[1]), int(operands[2])
        elif directive == ".symver":
            self.versions[operands[1]] = operands[0]
        elif directive in (".p2align", ".balign"):
            self._alignment = 1 << int(rest) if directive == ".p2align" else int(rest)
        elif directive == ".section":
            self._enter(_section(operands))
        elif directive in _PLAIN_SECTIONS or directive.startswith(".literal"):
            self._enter(_section([directive]))
        elif line and not _WITHOUT_BYTES.match(line):
            self._body(directive, line)

    def _enter(self, section: Section) -> None:
        self._section, self._item, self._alignment = section, None, 1

    def _label(self, name: str) -> None:
        if not _is_symbol(name):
            return
        if self._item and not (self._item.content or self._item.uses):
            self._item.names.append(name)
        else:
            self._item = Item([name], self._section, self._alignment)
            self.items.append(self._item)
        self._alignment = 1

    def _body(self, mnemonic: str, line: str) -> None:
        targets = []
        if not mnemonic.startswith(".") or mnemonic in (".quad", ".long"):
            targets = [*filter(self._is_target, _WORD.findall(line))]
        if table := _TABLE_OF_CALLS.fullmatch(self._section.name):
            priority, is_at_exit = int(table[2] or 65535), table[1] in ("fini_array", "dtors")
            self.initializers += (Initializer(name, priority, is_at_exit) for name in targets)
        elif self._item and not targets:
            self._item.content.append(line)
        elif self._item:
            kind: Kind = "variable"
            if _ACCESS_TO_TLS.search(line.replace(targets[0], "")):
                kind = "thread-local"
            elif mnemonic in (self._code.call.split()[0], self._code.jump.split()[0]):
                kind = "function"
            self._item.uses.append(Use(targets[0], kind))

    def _is_target(self, word: str) -> bool:
        is_ours = word in self._labels or f"{self._prefix}_" in word
        return is_ours and _is_symbol(word) and not word.lstrip("_").startswith("tls_get_")


def _is_symbol(label: str) -> bool:
    return bool(_LITERAL.fullmatch(label)) or not (label.startswith(".") or label.isdigit())


def _section(operands: list[str]) -> Section:
    name, flags = operands[0], operands[1] if operands[1:] else ""
    flags = flags if flags.startswith('"') else ""
    group = ""
    if operands[-1] == "comdat":
        group = operands[-2]
    elif operands[-2:-1] == ["discard"]:
        group = operands[-1]
    if "x" in flags or name == ".text" or "pure_instructions" in operands:
        return Section(name, "function", group)
    if "T" in flags:
        return Section(name, "thread-local", group)
    is_writable = "w" in flags or name in (".data", ".bss", "__DATA")
    return Section(name, "variable" if is_writable else "constant", group)
