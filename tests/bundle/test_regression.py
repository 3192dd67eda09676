"""What `reduce` leaves: one flat folder, sources for objects, and a script of a few lines."""

import os
import shutil
import subprocess

import pytest

from linkdet.bundle.regression.compiler_calls import CompilerCall
from linkdet.bundle.regression.flatten import flatten
from linkdet.bundle.regression.recipes import recipes_of
from linkdet.capture.freeze import Frozen, freeze
from planting import SOURCE, check, findings, planted
from support import linkdet, write_files

NESTED = """
compile = [
  "mkdir -p 'deep/er dir' && { cat a.s; yes nop | head -40; } | as -o 'deep/er dir/my start.o'",
  "echo 'int spare;' | cc -c -x c - -o spare.o",
]
link = "'deep/er dir/my start.o' spare.o -o deep/out"
"""
FROM_C = """
compile = "cc -g -c -Iinclude src/slot.c src/spare.c && ar rcs libslot.a slot.o spare.o"
link = "-L. --whole-archive -lslot -o out"
"""
C_FILES = {
    "src/slot.c": '#include "parts/slot.h"\nchar slot[4] = TEXT;\n',
    "src/spare.c": "int spare = 1;\n",
    "include/parts/slot.h": '#define TEXT "SLOT"\n',
}


def reduced(folder, linker, spec, remove=()):
    _, report = check(folder, linker, "--relinks", 30, spec=spec)
    bundle = folder / "linkdet-out" / findings(report)[0]["bundle"]
    for name in remove:
        shutil.rmtree(bundle / name)
    done = linkdet("reduce", bundle, "--out", folder / "test case")
    assert done.returncode == 0, done.stderr
    assert f"test.sh' {linker}\n" in done.stdout
    shutil.rmtree(folder / "small")
    return folder / "test case"


def script_status(case, linker):
    before = sorted(os.listdir(case))
    status = subprocess.run(["sh", case / "test.sh", linker], capture_output=True).returncode
    assert sorted(os.listdir(case)) == before
    return status


@pytest.fixture(scope="module")
def healthy(tmp_path_factory):
    return planted(tmp_path_factory.mktemp("healthy"), "0")


def test_piped_assembly_becomes_a_short_source_with_a_script(tmp_path, healthy):
    linker = planted(tmp_path, "mapped")
    case = reduced(tmp_path, linker, NESTED)
    assert sorted(os.listdir(case)) == ["my_start.s", "test.sh", "test.toml"]
    source = (case / "my_start.s").read_text()
    assert "SLOT" in source and "nop" not in source
    assert len((case / "test.sh").read_text().splitlines()) <= 16
    assert (script_status(case, linker), script_status(case, healthy)) == (1, 0)
    assert script_status(case, "no-such-ld") == 125
    done = linkdet("run", "--linker", linker, "--fixtures", case, "--relinks", 30, cwd=tmp_path)
    assert done.returncode == 1


def test_an_archive_is_rebuilt_from_c_and_its_headers(tmp_path, healthy):
    write_files(tmp_path / "small", C_FILES)
    linker = planted(tmp_path, "threads > 1 && every(2)")
    case = reduced(tmp_path, linker, FROM_C)
    assert sorted(os.listdir(case)) == ["slot.c", "slot.h", "test.sh", "test.toml"]
    assert (script_status(case, linker), script_status(case, healthy)) == (1, 0)


def test_a_bundle_without_sources_keeps_its_objects(tmp_path):
    linker = planted(tmp_path, "mapped")
    case = reduced(tmp_path, linker, NESTED, remove=["origin"])
    assert sorted(os.listdir(case)) == ["my_start.o", "test.sh", "test.toml"]
    assert script_status(case, linker) == 1


def test_an_object_stays_if_its_source_does_not_show_the_fault(tmp_path):
    write_files(tmp_path / "small", {"b.s": SOURCE.replace("SLOT", "SLIT")})
    spec = 'compile = "as b.s -o b.o && sed -i s/SLIT/SLOT/ b.o"\nlink = "b.o -o out"\n'
    case = reduced(tmp_path, planted(tmp_path, "mapped"), spec)
    assert sorted(os.listdir(case)) == ["b.o", "test.sh", "test.toml"]


def test_flattening_keeps_files_apart_and_follows_scripts(tmp_path):
    files = {"w/a/x.o": "\0one", "w/b/x.o": "\0two", "lib/libc.so": "GROUP(../usr/libc.a)"}
    files |= {"usr/libc.a": "\0c", f"w/{'long' * 20}.o": "\0three"}
    write_files(tmp_path / "nested/root", files)
    args = ["a/x.o", "b/x.o", f"{'long' * 20}.o", "-L../lib", "-L../usr", "-lc", "-o", "a/out"]
    frozen = Frozen(args=args, cwd="root/w", env={}, format="elf", missing=[])
    flat, _ = flatten(frozen, tmp_path / "nested", tmp_path / "flat")
    assert flat.args == ["x.o", "x-2.o", f"{'long' * 6}.o", "-L.", "-lc", "-o", "out"]
    assert (tmp_path / "flat/x-2.o").read_text() == "\0two"
    assert (tmp_path / "flat/libc.so").read_text() == "GROUP(libc.a)"


def test_flattening_leaves_out_what_only_kept_a_folder(tmp_path):
    write_files(tmp_path / "build", {"x.o": "\0one", "lib/unused.a": "\0two"})
    args = ["x.o", "-Llib", "-o", "out"]
    frozen = freeze(args, str(tmp_path / "build"), {}, tmp_path / "nested", linker=())
    flatten(frozen, tmp_path / "nested", tmp_path / "flat")
    assert os.listdir(tmp_path / "flat") == ["x.o"]


def test_a_call_that_makes_no_object_has_no_recipe(tmp_path):
    write_files(tmp_path, {"0": "int main() {}"})
    assert not list(recipes_of(CompilerCall(tmp_path, "cc", ["main.c", "-o", "control"], tmp_path)))
