"""Changed lines become changed functions, in each kind of debug information."""

import subprocess

import pytest

from linkdet.binary.blob import opened
from linkdet.binary.elf import ElfFile
from linkdet.reach.changes import module_changes
from linkdet.reach.diff import ChangedFile, parse_diff
from reach.changing import FILE, build, diff_of, line_of
from support import need

CODE = {
    "inlined": "fold_sections",
    "call": "only_calls",
    "generic": "relocate",
    "one overload": "write_map",
    "other overload": "write_map",
    "closure": "scan",
}
NO_CODE = ["comment", "other target", "discarded"]


@pytest.fixture(scope="module")
def linker(tmp_path_factory):
    return build(tmp_path_factory.mktemp("toy"), "-g")


def changed(linker, diff):
    functions = module_changes(str(linker), diff).functions
    assert all(each.file == FILE and each.addresses for each in functions)
    return {each.line: each.function.removeprefix("toy::") for each in functions}


def assert_all_are_found(linker):
    expected = {line_of(label): function for label, function in CODE.items()}
    assert changed(linker, parse_diff(diff_of(*CODE, "discarded", "other target"))) == expected


@pytest.mark.parametrize(
    ("compiler", "flags"),
    [
        ("g++", "-g1 -gz"),
        ("g++", "-g1 -gz=zlib-gnu"),
        ("g++", "-gdwarf-4 -gsplit-dwarf"),
        ("clang++", "-g"),
        ("clang++", "-gdwarf-4 -ffile-compilation-dir=. -fuse-ld=lld"),
    ],
)
def test_each_changed_function_is_listed_once(tmp_path, compiler, flags):
    assert_all_are_found(build(tmp_path, flags, compiler))


def test_lines_without_code_change_no_function(linker):
    assert changed(linker, parse_diff(diff_of(*NO_CODE))) == {}
    assert module_changes(str(linker), parse_diff(diff_of(*NO_CODE))).has_lines


def test_removed_code_changes_the_function_that_it_was_in(linker):
    inside, between = line_of("after removal"), line_of("one overload") - 2
    assert changed(linker, {FILE: ChangedFile(after_removal={inside, between})}) == {
        inside: "relocate"
    }


def test_a_split_debug_file_is_used_only_if_it_is_of_this_build(linker, tmp_path):
    def objcopy(*args):
        subprocess.run([need("objcopy"), *args], cwd=tmp_path, check=True)

    objcopy("--only-keep-debug", linker, "toy.dbg")
    objcopy("--strip-all", "--add-gnu-debuglink=toy.dbg", linker, "stripped")
    assert_all_are_found(tmp_path / "stripped")
    objcopy("--only-keep-debug", build(tmp_path, "-g -O1"), "toy.dbg")
    assert not module_changes(str(tmp_path / "stripped"), parse_diff(diff_of("call"))).has_lines


def test_damaged_line_tables_are_reported(linker, tmp_path):
    with opened(linker) as blob:
        elf = ElfFile(blob)
        start = elf.sections[elf.named(b".debug_line")].offset
    data = bytearray(linker.read_bytes())
    data[start + 12 : start + 200] = b"\xff" * 188
    (tmp_path / "damaged").write_bytes(data)
    assert (
        "line table" in module_changes(str(tmp_path / "damaged"), {FILE: ChangedFile({9})}).trouble
    )
