"""`freeze` and its parsers, as finding bundles and `reduce` call them."""

import shutil
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from capture.capturing import project, shell
from linkdet.capture.freeze import freeze
from linkdet.command import response
from linkdet.command.arguments import detect_format, parse, words_of
from linkdet.command.options import Role
from support import need

SEEDED = settings(derandomize=True, deadline=None, database=None, max_examples=100)
IN_AND_OUT_OF_A_STAGE = """
cc -c start.c; mkdir lib ../tmp ../../outside
for n in 1 2 3 4 5 6; do echo "int f$n() { return $n; }" | cc -xc -c - -o $n.o; done
cc -c answer.c -o ../tmp/answer.o
mv 1.o 2.o 3.o 4.o ../../outside; ln -s "$PWD/../../outside" shortcut
ar rcT lib/libthin.a ../../outside/2.o "$PWD/5.o"
echo "INPUT($PWD/6.o ../../outside/4.o)" > more.ld
"""


@pytest.mark.parametrize("linker", ["ld.bfd", "ld.lld-22"])
def test_a_renamed_folder_leaves_no_trace(tmp_path, linker):
    work = project(tmp_path, name="scratch/stage/work")
    stage, folder, command = work.parent, tmp_path / "frozen", [need(linker)]
    shell(IN_AND_OUT_OF_A_STAGE, work)
    args = ["-e", "start", "start.o", f"{stage}/tmp/answer.o", "../../outside/1.o", "shortcut/3.o"]
    args += ["more.ld", "--whole-archive", f"-L{work}/lib", "-lthin", "-o", f"{work}/app"]
    subprocess.run([*command, *args], cwd=work, check=True)
    original = (work / "app").read_bytes()
    frozen = freeze(args, str(work), {}, folder, linker=command, rename={str(stage): "/"})
    shutil.rmtree(stage.parent)
    assert (frozen.cwd, frozen.missing) == ("root/work", [])
    assert "stage" not in " ".join([*frozen.args, *map(str, folder.rglob("*"))])
    subprocess.run([*command, *frozen.args], cwd=folder / frozen.cwd, check=True)
    assert (folder / "root/work/app").read_bytes() == original


@SEEDED
@given(st.lists(st.text("a é\\\"'\n$@")), st.booleans())
def test_a_response_file_gives_its_words_back(words, windows):
    assert response.split(response.join(words, windows), windows) == words


@SEEDED
@given(
    st.lists(st.sampled_from(["-o", "-L", "-lm", "-z", "x.o", "--Map=a", "/out:b", "-arch", "-"])),
    st.sampled_from(["elf", "coff", "macho"]),
)
def test_parsing_loses_no_word(words, format):
    assert words_of(parse(words, format)) == words


@pytest.mark.parametrize(
    ("line", "role", "value"),
    [
        ("-z nocombreloc", Role.TEXT, "nocombreloc"),
        ("-oapp", Role.OUTPUT, "app"),
        ("-Ttext=0x1000", Role.TEXT, "0x1000"),
        ("-Tlayout.ld", Role.SCRIPT, "layout.ld"),
        ("-plugin-opt=-fresolution=/tmp/x.res", Role.WRITE, "/tmp/x.res"),
        ("--omagic", Role.OTHER, ""),
        ("--lto-O2", Role.OTHER, ""),
    ],
)
def test_an_option_stays_with_its_value(line, role, value):
    (argument,) = parse(line.split())
    assert (argument.role, argument.value) == (role, value)


@pytest.mark.parametrize(
    ("line", "format"),
    [
        ("/out/a.o -o app", "elf"),
        ("a.obj /OUT:app.exe", "coff"),
        ("-m i386pep a.o", "mingw"),
        ("-arch arm64 a.o", "macho"),
        ("--no-entry a.o", "wasm"),
    ],
)
def test_the_family_follows_from_the_options(line, format):
    assert detect_format(line.split()) == format
