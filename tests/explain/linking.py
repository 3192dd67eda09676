"""Real programs, linked in ways that stand for the faults of linkers."""

import subprocess

from linkdet.binary.blob import Blob
from linkdet.binary.elf import SYMTAB, ElfFile
from linkdet.binary.elf_symbols import SymbolTable
from linkdet.explain import explain
from support import need

# Calls, a jump table, strings, pointers, thread-local and zeroed data: all that gets relocated.
UNIT = r"""
extern int next_{next}(int), data_{next}[];
int data_{name}[6] = {{{n}1, {n}2, {n}3, {n}4, {n}5, {n}6}};
const int table_{name}[4] = {{{n}10, {n}20, {n}30, {n}40}};
int zeroed_{name}[{n} * 4];
__thread int local_{name} = {n};
int next_{name}(int);
int (*pointer_{name})(int) = next_{name};
const char *text_{name}(int x) {{ return x ? "a message of unit {name}" : "nothing in {name}"; }}
static __attribute__((noinline)) int hidden(int x) {{ return x * {n}7 + zeroed_{name}[x]; }}
int constant_{name}(void) {{ return 0x1234560{n}; }}
int next_{name}(int x) {{
    switch (x) {{
    case 0: return next_{next}(x + 1) + {n};
    case 1: return hidden(x) + local_{name};
    case 2: return data_{next}[x] * table_{name}[x];
    case 3: return *text_{name}(x);
    case 4: return pointer_{name}(x - 1) - 3;
    case 5: return {more};
    }}
    return {n};
}}
"""
NAMES = ["one", "two", "three"]


def tool(folder, program, *args, input=None):
    subprocess.run([need(program), *map(str, args)], cwd=folder, input=input, check=True)


def compile_units(folder, target="x86_64-linux-gnu", flags=("-fPIC",)):
    """one.o, two.o and three.o, and longer.o, which is one.o with more code in one function."""
    units = [(name, n, name, "x") for n, name in enumerate(NAMES, 1)]
    for name, n, file, more in [*units, ("one", 1, "longer", "hidden(x) * hidden(x + 9) / x")]:
        source = UNIT.format(name=name, n=n, next=NAMES[n % 3], more=more)
        compile = [f"--target={target}", "-O1", "-g", *flags, "-c", "-xc", "-", "-o", f"{file}.o"]
        tool(folder, "clang", *compile, input=source.encode())
    return folder


def assemble(folder, name, source):
    tool(folder, "as", "-o", name, input=source.encode())
    return name


def link(folder, name, linker, *args):
    tool(folder, linker, *args, "-o", name)
    return folder / name


def extent(path, name):
    """The offset and size of a section, or of a symbol, in an ELF file."""
    file = ElfFile(Blob.of(path.read_bytes()))
    if index := file.named(name.encode()):
        return file.sections[index].offset, file.sections[index].size
    symbols = SymbolTable(file, file.find(SYMTAB))
    (found,) = (row for row in symbols if symbols.strings(row[0]) == name.encode())
    section = file.sections[found[2]]
    return found[3] - section.address + section.offset, found[4]


def changed(path, changes):
    """A copy with bytes replaced, or, for a number, with those bits flipped."""
    content = bytearray(path.read_bytes())
    for offset, new in changes.items():
        new = bytes([content[offset] ^ new]) if isinstance(new, int) else new
        content[offset : offset + len(new)] = new
    copy = path.with_name(path.name + "-changed")
    copy.write_bytes(content)
    return copy


def keys(a, b):
    return {place.key for place in explain(a, b, brief=True).places}
