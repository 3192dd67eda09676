"""What is brought into the container for a program, and what never is."""

import os
import subprocess
from pathlib import Path

import pytest

from linkdet.github.sandbox.needs import Needs, system_libraries
from linkdet.system.errors import LinkdetError
from support import need, write_files


def compiled(path, *flags):
    source = write_files(path.parent, {"a.c": "int main(void) { return 0; }"}) / "a.c"
    subprocess.run([need("cc"), "-g", source, "-Wl,--no-as-needed", *flags, "-o", path], check=True)
    return path


def needs_of(program, *library_path):
    needs = Needs(system_libraries(), library_path)
    needs.add_program(program)
    # Those of libc, on a machine that has them.
    needs.files = {path for path in needs.files if not path.is_relative_to("/usr/lib/debug")}
    return needs


def test_libraries_are_found_as_the_loader_finds_them(tmp_path):
    inner = compiled(tmp_path / "given/libinner.so", "-shared")
    outer = compiled(tmp_path / "lib/libouter.so", "-shared", f"-L{inner.parent}", "-linner")
    flags = [
        f"-L{outer.parent}",
        "-louter",
        f"-Wl,-rpath,$ORIGIN/../lib,-rpath-link,{inner.parent}",
    ]
    needs = needs_of(compiled(tmp_path / "bin/ld", *flags), inner.parent)
    assert (needs.files, needs.preferred) == ({inner, outer}, {"libinner.so": inner})
    assert needs.libraries["libc.so.6"] == system_libraries()["libc.so.6"]


def test_a_split_debug_file_comes_along(tmp_path):
    linker, debug = compiled(tmp_path / "ld"), tmp_path / "symbols.dbg"
    subprocess.run(["objcopy", "--only-keep-debug", linker, debug], check=True)
    subprocess.run(["objcopy", "--strip-debug", f"--add-gnu-debuglink={debug}", linker], check=True)
    assert needs_of(linker).files == {debug}


def test_a_file_that_is_no_program_stays_outside(tmp_path):
    library = compiled(tmp_path / "libnotes.so", "-shared")
    linker = compiled(tmp_path / "ld", library)
    assert needs_of(linker).files == {library}
    library.write_text("private notes")
    os.mkfifo(tmp_path / "pipe")
    script = write_files(tmp_path, {"wrap": f"#!/bin/sh\n{linker} {library} pipe\n"}) / "wrap"
    script.chmod(0o755)
    assert needs_of(linker).files == set()
    assert {path for path in needs_of(script).programs if tmp_path in path.parents} == {linker}


def test_a_missing_loader_is_named(tmp_path):
    linker = compiled(tmp_path / "ld", "-Wl,--dynamic-linker=/no/such/ld.so")
    with pytest.raises(LinkdetError, match=r"its loader /no/such/ld\.so is missing"):
        needs_of(linker)


def test_a_damaged_program_needs_nothing(tmp_path):
    linker = compiled(tmp_path / "ld")
    linker.write_bytes(linker.read_bytes()[:200])
    assert needs_of(linker).libraries == {}


def test_a_program_for_another_processor_brings_its_own_loader_and_libraries(tmp_path):
    source = write_files(tmp_path, {"a.c": "int main(void) { return 0; }"}) / "a.c"
    subprocess.run([need("aarch64-linux-gnu-gcc"), source, "-o", tmp_path / "ld"], check=True)
    needs, root = Needs(system_libraries(), []), Path("/usr/aarch64-linux-gnu")
    needs.add_words(["-L", str(root)], [])
    needs.add_program(tmp_path / "ld")
    assert needs.files >= {root / "lib/ld-linux-aarch64.so.1", root / "lib/libc.so.6"}
    assert needs.libraries == needs.preferred == {}


def test_the_libraries_of_another_build_are_not_given_to_the_linker(tmp_path):
    library = compiled(tmp_path / "other/libown.so", "-shared")
    other = compiled(tmp_path / "ld", f"-L{library.parent}", "-lown")
    needs = Needs(system_libraries(), [])
    with needs.apart():
        needs.add_words(["--library-path", f"/nowhere:{library.parent}"], [])
        needs.add_program(other)
    assert library in needs.files and not needs.preferred
