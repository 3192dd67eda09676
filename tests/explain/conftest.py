import subprocess

import pytest

from support import need, write_files

SOURCE = """
int counter = 7;
const char *greeting = "hello, linker";
int first(int x) { return x * 3 + counter; }
int second(int x) { return first(x) ^ greeting[x]; }
int start(void) { return second(1); }
"""
# name: (clang's target, the command that makes `out` from a.o)
RECIPES = {
    "elf64": ("x86_64-linux-gnu", "ld.bfd -shared --build-id --eh-frame-hdr a.o -o out"),
    "elf32": ("i686-linux-gnu", "ld.lld -shared --build-id a.o -o out"),
    "elf64-big": ("powerpc64-linux-gnu", "ld.lld -shared a.o -o out"),
    "elf32-big": ("powerpc-linux-gnu", "ld.lld -shared a.o -o out"),
    "compressed": ("x86_64-linux-gnu", "ld.lld -shared --compress-debug-sections=zlib a.o -o out"),
    "object": ("aarch64-linux-gnu", "ld.lld -r a.o -o out"),
    "pe": ("x86_64-windows-msvc", "lld-link /dll /entry:start /export:first a.o /out:out"),
    "pdb": ("x86_64-windows-msvc", "lld-link /dll /entry:start /debug /pdb:out a.o /out:a.dll"),
    "macho": (
        "arm64-apple-macos11",
        "ld64.lld-22 -arch arm64 -platform_version macos 11 11 -dylib a.o -o out",
    ),
    "wasm": ("wasm32", "wasm-ld-22 --no-entry --export-all a.o -o out"),
    "ar": ("x86_64-linux-gnu", "llvm-ar rc out a.o a.c"),
    "map": ("x86_64-linux-gnu", "ld.bfd -shared -Map=out a.o -o a.so"),
}


@pytest.fixture(scope="module", params=RECIPES)
def real_output(request, tmp_path_factory):
    target, command = RECIPES[request.param]
    folder = write_files(tmp_path_factory.mktemp(request.param), {"a.c": SOURCE})
    position_independent = ["-fPIC"] * ("linux" in target)
    compile = [need("clang"), f"--target={target}", "-g", *position_independent, "-c", "a.c"]
    subprocess.run([*compile, "-o", "a.o"], cwd=folder, check=True)
    program, *args = command.split()
    subprocess.run([need(program), *args], cwd=folder, check=True)
    return folder / "out"
