"""Each format names a change in its own terms, and takes what follows from it for echoes."""

import json
import os
import struct
import subprocess
import sys

import pytest

from explain.linking import assemble, changed, extent, keys, link, tool
from linkdet.explain import explain
from linkdet.verify.cuda.toolkit import find_toolkit
from linkdet.verify.opencl import child, drivers
from support import missing, write_files

SOURCES = {
    "x": "int first(int x) { return x * 3 + 0x11223344; }",
    "y": "int first(int); int start(int x) { return first(x) * first(x + 77) / (x - 5); }",
    "z": "int first(int x) { return x * 3 + 0x11223355; }",
}
WINDOWS = ["lld-link", "/dll", "/entry:start", "/out:out"]
MACOS = ["ld64.lld-22", "-arch", "x86_64", "-platform_version", "macos", "11", "11", "-dylib"]
WASM = ["wasm-ld-22", "--no-entry", "--export=start", "--build-id", "-o", "out"]


def outputs(folder, target, *commands, flags=(), name="out"):
    """The file that each command writes, under one name, from x.o, y.o and z.o."""
    write_files(folder, {f"{name}.c": source for name, source in SOURCES.items()})
    tool(folder, "clang", f"--target={target}", "-O1", *flags, "-c", "x.c", "y.c", "z.c")
    made = []
    for number, command in enumerate(commands):
        tool(folder, *command)
        made.append((folder / name).rename(folder / f"{number}.{name}"))
    return made


def variants(folder, target, command):
    """As it is, with another constant, and with its inputs swapped."""
    orders = (["x.o", "y.o"], ["z.o", "y.o"], ["y.o", "x.o"])
    return outputs(folder, target, *([*command, *objects] for objects in orders))


def test_pe(tmp_path):
    a, other, swapped = variants(
        tmp_path, "x86_64-windows-msvc", [*WINDOWS, "/Brepro", "/debug:symtab"]
    )
    assert keys(a, other) == {"pe:.text:content"}
    assert keys(a, swapped) == {"pe:layout:reordered@.text"}


def test_a_pe_timestamp_hides_nothing(tmp_path):
    commands = [
        [*WINDOWS, f"/timestamp:{n}", code, "y.o"] for n, code in enumerate(["x.o", "x.o", "z.o"])
    ]
    a, later, other = outputs(tmp_path, "x86_64-windows-msvc", *commands)
    assert keys(a, later) == {"pe:COFF-header:timestamp"}
    assert keys(a, other) == {"pe:COFF-header:timestamp", "pe:.text:content"}


def test_pdb(tmp_path):
    commands = [
        [*WINDOWS, "/debug", "/pdb:p", "/Brepro", f"/threads:{n}", "x.o", "y.o"] for n in (1, 2)
    ]
    a, b = outputs(tmp_path, "x86_64-windows-msvc", *commands, flags=["-g"], name="p")
    (place,) = explain(a, b).places
    assert place.key == "pdb:module:content"
    offset, size = place.spans[1]
    assert b"/threads:2" in b.read_bytes()[offset : offset + size]


def test_macho(tmp_path):
    a, other, swapped = variants(tmp_path, "x86_64-apple-macos11", [*MACOS, "-o", "out"])
    assert keys(a, other) == {"macho:__text:content"}
    assert explain(a, other).cause.symbol == "_first"
    assert keys(a, swapped) == {"macho:layout:reordered@__text"}


@pytest.mark.parametrize(("magic", "fields"), [(0xCAFEBABE, ">2I2II"), (0xCAFEBABF, ">2I2QI4x")])
def test_universal_macho(tmp_path, magic, fields):
    made = variants(tmp_path, "x86_64-apple-macos11", [*MACOS, "-o", "out"])[:2]
    for path in made:
        thin = path.read_bytes()
        head = struct.pack(">2I", magic, 1) + struct.pack(fields, 0x1000007, 3, 4096, len(thin), 12)
        path.write_bytes(head.ljust(4096, b"\0") + thin)
    assert keys(*made) == {"macho:slice:macho:__text:content"}
    assert explain(*made).cause.member == "x86_64 slice"


def test_wasm(tmp_path):
    a, other, swapped = variants(tmp_path, "wasm32", WASM)
    assert keys(a, other) == {"wasm:CODE:content@first"}
    assert keys(a, swapped) == {"wasm:layout:reordered@CODE"}


def test_a_wasm_component(tmp_path):
    made = variants(tmp_path, "wasm32", WASM)[:2]
    for path in made:
        module = path.read_bytes()
        size = bytes([len(module) & 0x7F | 0x80, len(module) >> 7])
        path.write_bytes(b"\0asm\x0d\0\1\0" + b"\1" + size + module)
    assert keys(*made) == {"wasm:CORE-MODULE:wasm:CODE:content@first"}


@pytest.mark.parametrize("flavour", ["gnu", "bsd"])
def test_archives(tmp_path, flavour):
    ar = ["llvm-ar", f"--format={flavour}", "rc", "out"]
    a, swapped = outputs(tmp_path, "x86_64-linux-gnu", [*ar, "x.o", "y.o"], [*ar, "y.o", "x.o"])
    assert keys(a, swapped) == {"ar:member-order:reordered"}
    at = swapped.read_bytes().index(bytes.fromhex("44332211"))
    found = explain(a, changed(swapped, {at: 1}))
    order, inner = found.places
    assert (order.key, inner.key) == (
        "ar:member-order:reordered",
        "ar:member:elf:.text:content@first",
    )
    assert inner.cause.member == "x.o"
    assert 0 <= at - inner.spans[1][0] < inner.spans[1][1]
    dated = changed(a, {a.read_bytes().index(b"`\n", 100) - 42: b"1700000000"})
    assert keys(a, dated) == {"ar:member-header:timestamp"}


def test_a_compressed_section(tmp_path):
    source = '.section .debug_str,"MS",@progbits,1\n.asciz "{}"\n'
    options = ["ld.lld", "-shared", "--compress-debug-sections=zlib"]
    a, b = (
        link(
            tmp_path, name, *options, assemble(tmp_path, "s.o", source.format(name + "name " * 99))
        )
        for name in "ab"
    )
    assert keys(a, b) == {"elf:.debug_str:content"}
    assert "once unpacked" in explain(a, b).cause.details[-1]


def test_unwritten_bytes_are_named_as_our_fill(tmp_path):
    a = link(tmp_path, "a", "ld.bfd", "-shared", assemble(tmp_path, "s.o", "ret\n"))
    (place,) = explain(a, changed(a, {sum(extent(a, ".text")): b"\xa5" * 9})).places
    assert (place.key, place.cause.change) == ("elf:padding@.text", "padding")
    assert "the heap" in place.cause.summary


def test_a_section_in_one_file_only(tmp_path):
    sources = ("ret\n", 'ret\n.section .extra,""\n.byte 1\n')
    a, b = (
        link(tmp_path, str(n), "ld.lld", "-shared", assemble(tmp_path, "s.o", source))
        for n, source in enumerate(sources)
    )
    assert keys(a, b) == keys(b, a) == {"elf:.extra:content"}


def test_raw_bytes(tmp_path):
    write_files(tmp_path, {"a": b"\0\1\2\3" * 9, "b": b"\0\1\2\3" * 8 + b"\0\1\7\3"})
    assert explain(tmp_path / "a", tmp_path / "b").cause.change == "unknown"
    assert keys(tmp_path / "a", tmp_path / "b") == {"raw:content"}


def test_folders(tmp_path):
    a = write_files(tmp_path / "a", {"same": "1", "deep/list": "x\ny\n", "only": "1"})
    b = write_files(tmp_path / "b", {"same": "1", "deep/list": "y\nx\n"})
    assert explain(a, a).identical
    assert keys(a, b) == {"folder:text:reordered", "folder:entries:resized"}
    assert [place.cause.member for place in explain(a, b).places] == ["deep/list", "only"]


def test_a_fat_binary(tmp_path):
    toolkit = find_toolkit()
    if isinstance(toolkit, str):
        missing("a CUDA toolkit")
    write_files(tmp_path, {"k.cu": 'extern "C" __global__ void k(int *p) { *p = 0x11223344; }'})
    tool(
        tmp_path,
        str(toolkit.bin / "nvcc"),
        "--fatbin",
        "--no-compress",
        "-gencode=arch=compute_80,code=sm_80",
        "k.cu",
    )
    a = tmp_path / "k.fatbin"
    b = changed(a, {a.read_bytes().index(bytes.fromhex("44332211")): 1})
    assert keys(a, b) == {"fatbin:entry:elf:.text.*:content@k"}
    assert explain(a, b).cause.member == "entry 1 (cubin sm_80)"


def test_a_pocl_program(tmp_path):
    pocl = next(filter(drivers.is_pocl, drivers.installed_drivers()), None) or missing("pocl")
    (tmp_path / "k.cl").write_text("kernel void k(global int *p) { *p = 0x11223344; }")
    job = {"program": "k.cl", "is_binary": False, "options": "", "launches": []}
    job |= {"progress": "progress", "results": "results", "save_binary": "a"}
    (tmp_path / "job").write_text(json.dumps(job))
    env = os.environ | drivers.isolate([pocl], tmp_path) | {"POCL_CACHE_DIR": str(tmp_path / "c")}
    subprocess.run([sys.executable, child.__file__, "job"], cwd=tmp_path, env=env, check=True)
    a = tmp_path / "a"
    content = a.read_bytes()
    at = content.index(bytes.fromhex("44332211"), content.index(b"\x7fELF"))
    (place,) = explain(a, changed(a, {at: 1})).places
    assert place.key.startswith("poclbin:member:elf:")
    assert place.cause.member.endswith("k.so")
