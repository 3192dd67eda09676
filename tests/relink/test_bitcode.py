"""A link is one with LTO only if one of its inputs is built so."""

import subprocess

import pytest

from linkdet.binary.blob import Blob
from linkdet.binary.lto import Lto, lto_in
from linkdet.capture.freeze import input_files
from linkdet.relink.bitcode import has_bitcode
from planting import SPEC, findings, scripted
from support import need

BUILD = r"""
echo 'const char text[] = "BC\300\336 .gnu.lto_.symtab"; int f(void) { return 1; }' > a.c
gcc -c a.c -o plain.o; gcc -flto -c a.c -o gcc.o; clang -flto -c a.c -o llvm.o
clang --target=arm64-apple-macos11 -flto -c a.c -o apple.o
echo '.section .gnu.lto_.symtab.1; .byte 0' | x86_64-w64-mingw32-as -o mingw.o
clang --target=x86_64-w64-mingw32 -c a.c -o coff.o
mkdir lib; ar rcS lib/liblto.a plain.o llvm.o; ar rcS lib/libplain.a plain.o coff.o
ar rcST thin.a plain.o llvm.o; ld.bfd --verbose | sed -n '/^====/,/^====/{/^====/!p}' > default.ld
echo 'GROUP(-llto)' > lib/libscript.so; echo llvm.o > args.rsp
"""


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    need("clang"), need("x86_64-w64-mingw32-as")
    folder = tmp_path_factory.mktemp("inputs")
    subprocess.run(["sh", "-ec", BUILD], cwd=folder, check=True)
    return folder


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("plain.o llvm.o", True),
        ("-arch arm64 apple.o", True),
        ("-plugin liblto_plugin.so gcc.o", True),
        ("-m i386pep -plugin liblto_plugin.so mingw.o", True),
        ("-Llib -llto", True),
        ("-Llib -lscript", True),
        ("@args.rsp", True),
        ("thin.a", True),
        ("-plugin liblto_plugin.so plain.o coff.o -T default.ld -Llib -lplain", False),
        ("gcc.o", False),
        ("-b binary llvm.o", False),
        ("plain.o -o llvm.o", False),
    ],
)
def test_only_real_inputs_count(inputs, line, expected):
    assert has_bitcode(line.split(), input_files(line.split(), str(inputs), {})) is expected


@pytest.mark.parametrize("name", ["gcc.o", "mingw.o", "lib/liblto.a"])
def test_a_damaged_file_raises_nothing(inputs, name):
    data = (inputs / name).read_bytes()
    (kind,) = lto_in(Blob.of(data))
    assert kind is (Lto.BITCODE if name.endswith(".a") else Lto.GCC_SECTIONS)
    for at in range(0, len(data), 3):
        for damaged in (data[:at], data[:at] + b"\xff" * 8 + data[at + 8 :]):
            assert set(lto_in(Blob.of(damaged))) <= {kind}


def test_a_script_that_names_lto_sections_excuses_no_directory(tmp_path, check):
    leak = (
        "link; pwd -P | cksum | head -c 8 > sum; objcopy --add-section .debug_str=sum out; rm sum"
    )
    spec = SPEC.replace("a.o", "a.o; ld.bfd --verbose > default.ld", 1)
    done, report = check(scripted(tmp_path, leak), "--relinks", 12, spec=spec)
    assert done.returncode == 1
    assert {(each["level"], *each["triggers"]) for each in findings(report)} == {
        ("failure", "directory")
    }
