"""One fault gives the same few places, and a second fault beside it is never taken for its echo."""

import functools
import time

import pytest

from explain.linking import NAMES, assemble, changed, compile_units, extent, keys, link, tool
from linkdet.explain import explain

LAYOUT = {
    f"elf:layout:reordered@{name}" for name in (".text", ".rodata", ".data", ".tdata", ".bss")
}
OBJECTS = [f"{name}.o" for name in NAMES]
SHARED = ["-shared", "--build-id", "--eh-frame-hdr"]
EXTRA = """
.section .note.GNU-stack,"",@progbits
.ident "{comment}"
.section .command,"a"
.asciz "{command}"
.data
.globl stamp
stamp: .long {time}
.size stamp, 4
"""
NOW = int(time.time())
USUAL = {"comment": "-j1", "command": "-j1", "time": NOW - 70_000}
# name: (the divergent link's objects, what its last object holds, the places)
FIRST_FAULTS = {
    "stamp": (OBJECTS, {"time": NOW}, {"elf:.data:timestamp@stamp"}),
    "order": (["two.o", "one.o", "three.o"], {}, LAYOUT),
    "growth": (["longer.o", *OBJECTS[1:]], {}, {"elf:.text:content@next_one"}),
    "comment": (OBJECTS, {"comment": "-j16 --and-much-more"}, {"elf:.comment:content"}),
    "command": (OBJECTS, {"command": "-j16" + " --more" * 9}, {"elf:.command:content"}),
    "build-id": (OBJECTS, {}, {"elf:.note.gnu.build-id:content"}),
}
# name: (a section, a symbol or the file, an offset in it, the place)
SECOND_FAULTS = {
    "code": ("constant_two", 2, "elf:.text:content@constant_two"),
    "opcode": ("next_three", 0, "elf:.text:content@next_three"),
    "data": ("data_one", 4, "elf:.data:content@data_one"),
    "constant": ("table_two", 8, "elf:.rodata:content@table_two"),
    "symbol": (".symtab", -19, "elf:.symtab:content"),
    "dynamic symbol": (".dynsym", -19, "elf:.dynsym:content"),
    "header": (None, 48, "elf:ELF-header:content"),
    "program header": (None, 68, "elf:program-headers:content"),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return compile_units(tmp_path_factory.mktemp("units"))


@pytest.fixture(scope="module")
def pair(folder):
    @functools.cache
    def linked(linker, fault):
        objects, settings, _ = FIRST_FAULTS.get(fault, (OBJECTS, {}, None))
        extra = assemble(folder, "extra.o", EXTRA.format(**USUAL | settings))
        flags = [*SHARED, *["--build-id=0x" + "ab" * 20] * (fault == "build-id")]
        flags += ["--build-id=sha1"] * (fault != "build-id")
        return link(folder, f"{linker}-{fault}", linker, *flags, *objects, extra)

    return lambda fault, linker="ld.lld": (linked(linker, None), linked(linker, fault))


@pytest.mark.parametrize("linker", ["ld.lld", "ld.bfd", "ld.gold", "mold"])
@pytest.mark.parametrize("fault", FIRST_FAULTS)
def test_one_fault_has_no_stray_place(pair, fault, linker):
    a, b = pair(fault, linker)
    assert keys(a, b) == keys(b, a) == FIRST_FAULTS[fault][2]
    found = explain(a, b)
    assert found.places[0].key.partition("@")[0] == found.key


@pytest.mark.parametrize("second", SECOND_FAULTS)
@pytest.mark.parametrize("first", FIRST_FAULTS)
def test_a_second_fault_is_a_place_of_its_own(pair, first, second):
    a, b = pair(first)
    name, offset, key = SECOND_FAULTS[second]
    start, size = extent(b, name) if name else (0, 1 << 20)
    # Any other change accounts for a new build-id.
    expected = set() if first == "build-id" else FIRST_FAULTS[first][2]
    assert keys(a, changed(b, {start + offset % size: 1})) == {key, *expected}


@pytest.mark.parametrize("first", ["stamp", "order", "growth", "comment", "command"])
def test_padding_strings_and_names_beside_another_fault(pair, first):
    a, b = pair(first, "ld.bfd")
    content, expected = b.read_bytes(), FIRST_FAULTS[first][2]
    after_text, after_function = (sum(extent(b, name)) for name in (".text", "constant_two"))
    for changes, key in [
        ({after_text + 9: 0x41}, "elf:padding@.text"),
        ({after_function: b"\xff\xff"}, "elf:.text:padding"),
        ({content.index(b"message of unit two"): 1}, "elf:.rodata:content"),
        ({len(content) - 1: content[-1:] + b"more"}, "elf:the-end-of-the-file:"),
        ({content.rindex(b"hidden\0"): 1}, "tab:content"),
    ]:
        found = keys(a, changed(b, changes))
        assert found > expected
        assert all(key in each for each in found - expected), found


def test_a_call_that_goes_astray_is_no_echo_of_a_new_order(folder):
    function = ".globl {0}\n.hidden {0}\n{0}: {1}\nret\n.size {0}, .-{0}\n"
    one = assemble(folder, "f.o", function.format("f", "call h"))
    two = assemble(folder, "g.o", function.format("g", ".fill 64, 1, 0x90"))
    last = assemble(folder, "h.o", function.format("h", ".fill 300, 1, 0x90"))
    a = link(folder, "a", "ld.lld", "-shared", one, two, last)
    b = link(folder, "b", "ld.lld", "-shared", two, one, last)
    assert keys(a, b) == {"elf:layout:reordered@.text"}
    assert "elf:.text:content@f" in keys(a, changed(b, {extent(b, "f")[0] + 1: 8}))


@pytest.mark.parametrize(
    ("target", "flags", "options"),
    [
        ("x86_64", ["-fno-pic"], ["-e", "next_one"]),
        ("x86_64", ["-fPIC"], ["-shared", "--strip-all"]),
        ("i686", ["-fPIC"], ["-shared"]),
        ("aarch64", ["-fPIC"], ["-shared"]),
        ("riscv64", ["-fPIC", "-mno-relax"], ["-shared"]),
    ],
)
def test_swapped_inputs_on_other_targets(tmp_path, target, flags, options):
    compile_units(tmp_path, f"{target}-linux-gnu", flags)
    a = link(tmp_path, "a", "ld.lld", *options, *OBJECTS)
    b = link(tmp_path, "b", "ld.lld", *options, "two.o", "one.o", "three.o")
    assert keys(a, b) == LAYOUT
    if target == "riscv64":
        assert ".text" in explain(a, b).unchecked
    elif "--strip-all" not in options:
        planted = changed(b, {extent(b, "constant_two")[0]: 1})
        assert keys(a, planted) == {*LAYOUT, "elf:.text:content@constant_two"}


def test_more_than_eight_symbols_are_one_place(folder):
    source = "".join(f".data\n.globl s{n}\ns{n}: .long 0\n.size s{n}, 4\n" for n in range(12))
    a = link(folder, "a", "ld.lld", "-shared", assemble(folder, "s.o", source))
    start, size = extent(a, ".data")
    eight = changed(a, {start + 4 * n: 1 for n in range(8)})
    assert keys(a, eight) == {f"elf:.data:content@s{n}" for n in range(8)}
    (place,) = explain(a, changed(a, {start + 4 * n: 1 for n in range(9)})).places
    assert (place.key, place.spans) == ("elf:.data:content", [(start, size)] * 2)


def swapped(folder, one, two, rest, *options):
    objects = [assemble(folder, f"{n}.o", source) for n, source in enumerate([one, two, rest])]
    a = link(folder, "a", "ld.lld", *options, *objects)
    return a, link(folder, "b", "ld.lld", *options, objects[1], objects[0], objects[2])


def test_slots_in_another_order(folder):
    code = "f: call x@PLT\ncall y@PLT\nmov x@GOTPCREL(%rip),%rax\nmov y@GOTPCREL(%rip),%rax\n"
    a, b = swapped(folder, ".globl x\n", ".globl y\n", code + ".size f, .-f\n", *SHARED, "-s")
    expected = {"elf:.dynsym:reordered", "elf:.got:reordered", "elf:.got.plt:reordered"}
    assert keys(a, b) == keys(b, a) == expected
    assert keys(a, changed(b, {extent(b, ".text")[0] + 10: 8})) == {*expected, "elf:.text:content"}


def test_merged_strings_in_another_order(folder):
    strings = (
        '.section .rodata.str1.1,"aMS",@progbits,1\n.globl {0}\n.hidden {0}\n{0}: .asciz "{1}"\n'
    )
    one, two = strings.format("x", "the first of two"), strings.format("y", "quite another text")
    code = "f: lea x(%rip),%rax\nlea y(%rip),%rdx\n.size f, .-f\n"
    a, b = swapped(folder, one, two, code, *SHARED, "-O0", "--strip-all")
    assert keys(a, b) == {"elf:layout:reordered@.rodata"}
    assert "elf:.rodata:content" in keys(a, changed(b, {b.read_bytes().index(b"another"): 1}))


def test_another_leader_of_folded_functions(folder):
    function = '.section .text.{0},"ax"\n.globl {0}\n{0}: mov ${1},%eax\nret\n.size {0}, .-{0}\n'
    one = function.format("a1", 1) + function.format("a2", 2)
    two = function.format("b2", 2) + function.format("b1", 1)
    code = '.section .text.z,"ax"\n.globl _start\n_start: call a1\ncall b2\n.size _start, 10\n'
    assert keys(*swapped(folder, one, two, code, "--icf=all")) == {"elf:layout:reordered@.text"}


def test_thunks_that_come_with_another_order(tmp_path):
    function = (
        '.section .text.{0},"ax"\n.globl {0}\n.type {0},@function\n{0}: {1}\n.size {0}, .-{0}\n'
    )
    sources = [function.format("near", "bl far"), function.format("_start", "bl near\nbl far")]
    for name, source in zip("xy", sources, strict=True):
        compile = ["--target=aarch64-linux-gnu", "-c", "-xassembler", "-", "-o", f"{name}.o"]
        tool(tmp_path, "clang", *compile, input=source.encode())
    # Only the first instruction of the section is too far from its target.
    options = ["-Ttext=0x100000", f"--defsym=far={0x100000 + (1 << 27)}"]
    a = link(tmp_path, "a", "ld.lld", *options, "x.o", "y.o")
    b = link(tmp_path, "b", "ld.lld", *options, "y.o", "x.o")
    assert b"Thunk" in a.read_bytes()
    assert b"Thunk" not in b.read_bytes()
    assert keys(a, b) == keys(b, a) == {"elf:layout:reordered@.text"}


def test_an_entry_that_changed_among_reordered_ones(pair):
    a, _ = pair("stamp")
    content, (start, _) = a.read_bytes(), extent(a, ".rela.dyn")
    order = {start: content[start + 24 : start + 48] + content[start : start + 24]}
    assert keys(a, changed(a, order)) == {"elf:.rela.dyn:reordered"}
    for field in (8, 16):
        found = keys(a, changed(a, order | {start + 72 + field: 1}))
        assert found == {"elf:.rela.dyn:reordered", "elf:.rela.dyn:content"}


def test_inputs_are_named_unless_the_explanation_is_brief(pair, folder):
    inputs = [folder / name for name in OBJECTS]
    found = explain(*pair("order"), inputs=inputs)
    assert (found.cause.input, found.cause.inputs) == ("one.o", ["one.o", "two.o"])
    assert found.picture
    brief = explain(*pair("order"), inputs=inputs, brief=True)
    assert (brief.cause.inputs, brief.picture) == ([], None)
    assert [place.key for place in brief.places] == [place.key for place in found.places]


def test_a_section_number_that_equals_our_fill_is_not_padding(folder):
    group = '.section .text.f{0},"axG",@progbits,f{0},comdat\n.globl f{0}\nf{0}: .byte {0}\n'
    # The last members get the numbers 0x59 and 0x5a, or thereabouts.
    for count in range(42, 47):
        order = [*range(count - 2), count - 1, count - 2]
        for name, numbers in (("a.o", range(count)), ("b.o", order)):
            assemble(folder, name, "".join(map(group.format, numbers)))
        assert keys(folder / "a.o", folder / "b.o") == {"elf:section-order:reordered"}
    a = folder / "a.o"
    start, _ = extent(a, ".group")
    assert keys(a, changed(a, {start: b"\x5a", start + 4: b"\x5a"})) == {"elf:.group:content"}
    assert keys(a, changed(a, {start + 4: b"\x5a" * 4})) == {"elf:.group:padding"}


@pytest.mark.parametrize("size", [16, 40])
def test_local_symbols_of_one_name_in_another_order(folder, size):
    unit = (
        "f: .fill {1}, 1, {2}\n.size f, {1}\n.data\n.globl {0}\n{0}: .quad f, {2}\n.size {0}, 16\n"
    )
    a, b = swapped(folder, unit.format("x", 16, 1), unit.format("y", size, 2), "", *SHARED)
    assert keys(a, b) == {"elf:layout:reordered@.text", "elf:layout:reordered@.data"}
