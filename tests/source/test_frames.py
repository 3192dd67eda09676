"""Addresses become frames, from whatever a build has kept; and names lead back to addresses."""

import shutil
import socket
import subprocess

import pytest

from linkdet.binary.functions import function_entries
from linkdet.source.frames import frames
from linkdet.source.relocate import addresses_of, name_of
from support import need

SOURCE = """
volatile int counter;
namespace toy {
static inline __attribute__((always_inline)) void claim() { counter = 7; }
__attribute__((noinline)) void place(ARGUMENT) { claim(); }
__attribute__((noinline)) void place_all() { place(1); place(2); place(3); counter = 0; }
}
int main() { toy::place_all(); return counter; }
"""


def build(folder, flags, argument="int"):
    folder.mkdir(exist_ok=True)
    (folder / "toy.cc").write_text(SOURCE.replace("ARGUMENT", argument))
    command = [need("clang++"), "-O2", "-fcf-protection=none", "-fPIC", *flags.split()]
    subprocess.run([*command, "-c", "toy.cc"], cwd=folder, check=True)
    subprocess.run([*command, "toy.o", "-o", "toy"], cwd=folder, check=True)
    return folder / "toy"


def entry(program, symbol=b"_ZN3toy5placeEi"):
    functions = function_entries(program)
    return next(at for n, at in enumerate(functions.addresses) if functions.symbol(n) == symbol)


def stack(program, address):
    return [(frame.function, frame.line) for frame in frames([(str(program), address)])]


def stripped(program):
    subprocess.run([need("strip"), program, "-o", program.with_name("toy.2")], check=True)
    return program.with_name("toy.2")


@pytest.mark.parametrize("flags", ["-g", "-g -gsplit-dwarf"])
def test_debug_information_gives_inlined_frames(tmp_path, flags):
    program = build(tmp_path, flags)
    assert stack(program, entry(program)) == [("toy::claim", 4), ("toy::place", 5)]


def test_a_package_of_split_dwarf_is_found(tmp_path):
    program = build(tmp_path, "-gdwarf-4 -gsplit-dwarf")
    subprocess.run([need("llvm-dwp"), "toy.dwo", "-o", "toy.dwp"], cwd=tmp_path, check=True)
    (tmp_path / "toy.dwo").unlink()
    assert stack(program, entry(program)) == [("toy::claim", 4), ("toy::place", 5)]


def test_without_it_there_is_a_symbol_or_an_offset(tmp_path):
    program = build(tmp_path, "")
    address = entry(program)
    assert stack(program, address) == [("toy::place", None)]
    assert stack(stripped(program), address) == [(f"toy.2+{address:#x}", None)]


def test_no_debuginfod_server_is_asked(tmp_path, monkeypatch):
    program = build(tmp_path, "-g -gsplit-dwarf -Wl,--build-id")
    (tmp_path / "toy.dwo").unlink()
    with socket.create_server(("127.0.0.1", 0)) as server:
        monkeypatch.setenv("DEBUGINFOD_URLS", f"http://127.0.0.1:{server.getsockname()[1]}")
        assert stack(program, entry(program))
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.parametrize("argument", ["int", "long"])
def test_a_function_is_found_again_in_a_rebuilt_linker(tmp_path, argument):
    old, new = build(tmp_path / "old", ""), build(tmp_path / "new", "-O0", argument)
    symbol = b"_ZN3toy5placeE" + argument[:1].encode()
    assert addresses_of(name_of(old, entry(old) + 1), new) == [entry(new, symbol)]
    assert addresses_of(name_of(stripped(old), entry(old)), new) == []


def test_entries_that_are_guessed_from_calls_are_real_ones(tmp_path):
    mold = shutil.copy(need("mold-2.40.4"), tmp_path / "mold")
    real, guessed = function_entries(mold), function_entries(stripped(mold))
    # The two parts of the PLT have no symbol.
    assert len(set(guessed.addresses) - set(real.addresses)) <= 2
    assert len(guessed) > len(real) // 2


@pytest.mark.parametrize("length", [0, 64, -100])
def test_a_damaged_program_has_no_functions(tmp_path, length):
    (tmp_path / "cut").write_bytes(build(tmp_path, "-g").read_bytes()[:length])
    assert len(function_entries(tmp_path / "cut")) == 0
    assert stack(tmp_path / "cut", 0x1130) == [("cut+0x1130", None)]
