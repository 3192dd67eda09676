"""Each class of difference, made with a real linker, gets its own name and not its echo's."""

import json
import subprocess

import pytest

from explain.linking import tool
from linkdet.binary.blob import Blob
from linkdet.binary.elf import VERDEF, ElfFile
from support import linkdet, need, write_files

FUNCTIONS = ".text\n.globl {0}\n.type {0}, @function\n{0}: .fill {1}, 1, {2}\n.size {0}, {1}\n"


def link(folder, name, *sources):
    objects = []
    for number, source in enumerate(sources):
        objects.append(folder / f"{name}-{number}.o")
        subprocess.run([need("as"), "-o", objects[-1]], input=source.encode(), check=True)
    command = [need("ld.lld"), "-shared", "--build-id=sha1", *objects, "-o", folder / name]
    subprocess.run(command, check=True)
    return folder / name


def explained(*args):
    done = linkdet("explain", "--json", *args)
    assert done.returncode == 1
    return json.loads(done.stdout)


def test_changed_content_names_the_demangled_symbol_and_not_the_build_id(tmp_path):
    a, b = (link(tmp_path, n, FUNCTIONS.format("_ZN4math3addEii", 16, ord(n))) for n in "ab")
    found = explained(a, b, "--inputs", tmp_path / "a-0.o")
    cause = found["cause"]
    assert (cause["change"], cause["section"]) == ("content", ".text")
    assert cause["symbol"] == "math::add(int, int)"
    assert cause["input"].endswith("a-0.o")
    assert found["offset"] < cause["offset"]
    assert "build-id" in found["echoes"][0]["what"]


def test_swapped_functions_are_reordered_and_the_key_ignores_offsets(tmp_path):
    keys = set()
    for size in (16, 4096):
        one, two = FUNCTIONS.format("one", size, 1), FUNCTIONS.format("two", 32, 2)
        found = explained(link(tmp_path, "a", one, two), link(tmp_path, "b", two, one))
        keys.add(found["key"])
    assert keys == {"elf:layout:reordered"}


def test_a_function_that_grew_is_the_cause_of_all_that_shifted(tmp_path):
    rest = FUNCTIONS.format("rest", 64, 2)
    a = link(tmp_path, "a", FUNCTIONS.format("grows", 16, 1), rest)
    b = link(tmp_path, "b", FUNCTIONS.format("grows", 48, 1), rest)
    found = explained(a, b)
    assert (found["cause"]["change"], found["cause"]["symbol"]) == ("resized", "grows")
    assert not any(echo["independent"] for echo in found["echoes"])


def test_lines_in_another_order(tmp_path):
    write_files(tmp_path, {"a": "one\ntwo\nthree\n", "b": "one\nthree\ntwo\n"})
    assert explained(tmp_path / "a", tmp_path / "b")["cause"]["change"] == "reordered"


def test_a_truncated_file_falls_back_to_raw_bytes_with_a_note(tmp_path):
    a = link(tmp_path, "a", FUNCTIONS.format("one", 16, 1))
    write_files(tmp_path, {"b": a.read_bytes()[:300]})
    found = explained(a, tmp_path / "b")
    assert found["offset"] == 300
    assert found["notes"]


@pytest.mark.parametrize(("other", "status"), [("a", 0), ("b", 1), ("nowhere", 2), (".", 2)])
def test_the_exit_status_follows_cmp(tmp_path, other, status):
    write_files(tmp_path, {"a": b"\0\1", "b": b""})
    assert linkdet("explain", "a", other, cwd=tmp_path).returncode == status


def test_section_order_has_one_key_whichever_section_moves_first(tmp_path):
    group = '.section .text.{0},"axG",@progbits,{0},comdat\n.globl {0}\n{0}: .byte {1}\n'
    groups = [group.format("first", 1), group.format("second", 2)]
    for name, order in (("a.o", groups), ("b.o", groups[::-1])):
        source = "".join(order).encode()
        subprocess.run([need("as"), "-o", tmp_path / name], input=source, check=True)
    assert explained(tmp_path / "a.o", tmp_path / "b.o")["key"] == "elf:section-order:reordered"


def test_a_length_that_was_never_written_is_not_believed(tmp_path):
    write_files(tmp_path, {"a.s": FUNCTIONS.format("use", 4, 0), "v.map": "V1 { global: use; };"})
    tool(tmp_path, "as", "a.s", "-o", "a.o")
    tool(tmp_path, "ld.lld", "-shared", "a.o", "--version-script=v.map", "-o", "a")
    data = bytearray((tmp_path / "a").read_bytes())
    file = ElfFile(Blob.of(bytes(data)))
    last_distance = file.sections[file.find(VERDEF)].offset + 28 + 16
    data[last_distance : last_distance + 4] = b"\xff" * 4
    (tmp_path / "b").write_bytes(data)
    for sides in ("ab", "ba"):
        found = explained(*(tmp_path / name for name in sides))
        assert [place["key"] for place in found["places"]] == ["elf:.gnu.version_d:padding"]
        assert "vd_next of V1, bytes were never written" in found["cause"]["summary"]


@pytest.mark.parametrize("linker", ["bfd", "gold"])
def test_the_random_names_of_gccs_sections_are_one_place_whatever_their_length(tmp_path, linker):
    write_files(tmp_path, {"a.c": "static int s[4] = {1}; int one(int i) { return s[i]; }"})
    tool(tmp_path, "gcc", "-g", "-flto", "-c", "a.c")
    for name, seed in {"a": "0x1234567890abcdef", "b": "0x7234567890abcde1", "c": "0x7f"}.items():
        options = [f"-fuse-ld={linker}", f"-frandom-seed={seed}", "-g", "-flto", "-r"]
        tool(tmp_path, "gcc", *options, "a.o", "-o", "out")
        (tmp_path / "out").rename(tmp_path / name)
    for other in "bc":
        keys = {place["key"] for place in explained(tmp_path / "a", tmp_path / other)["places"]}
        # GCC records the seed that it was given among its options.
        assert keys == {"elf:.shstrtab:content", "elf:.gnu.lto_.opts:content"}
