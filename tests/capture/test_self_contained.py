"""Whatever a link reads, its case gives the same bytes after the build tree is gone."""

import os

import pytest

from capture.capturing import (
    capture,
    captured,
    files_read,
    folder_with_ld,
    project,
    replay,
    replays_exactly,
    shell,
    spec_of,
)
from linkdet.capture.freeze.gcc_lto import why_impossible
from support import need

pytestmark = pytest.mark.slow

LINKERS = ["ld.bfd", "ld.gold", "ld.lld-22", "mold"]
PREPARE = """
cc -fPIC -c main.c answer.c
mkdir -p lib deep/er 'with space' real/dir
ar rc lib/libanswer.a answer.o
ar rcT lib/librelative.a answer.o
ar rcT lib/libabsolute.a "$PWD/answer.o"
ar rcT lib/libnested.a "$PWD/lib/libanswer.a"
cp answer.o 'with space/é.o'; cp answer.o real; ln -s "$PWD/real/dir" shortcut
cc -shared answer.o -o lib/libnameless.so
cc -shared answer.o -Wl,-soname,libinner.so.1 -o deep/libinner.so.1
echo 'int answer(void); int outer(void) { return answer(); }' > outer.c
cc -shared -fPIC outer.c deep/libinner.so.1 -Wl,-rpath,'$ORIGIN/../deep' -o lib/libouter.so
echo "GROUP ( $PWD/lib/libanswer.a AS_NEEDED ( -lm ) )" > lib/libscript.so
printf '\\357\\273\\277"with space/é.o"\\r\\n' > deep/inner.rsp
echo '"with space/é.o"' > inner.rsp; echo "@$PWD/inner.rsp" > outer.rsp
echo 'V1 { global: answer; local: *; };' > versions.map
echo data > blob.bin
"""
LINKS = {
    "temporary-objects": "main.c answer.c",
    "static": "-static main.o answer.o",
    "searched": "main.o -L$PWD/lib -lanswer",
    "exact-name": "main.o -Ldeep/../lib -l:libanswer.a",
    "thin-relative": "main.o lib/librelative.a",
    "thin-absolute": "main.o $PWD/lib/libabsolute.a",
    "script": "main.o -Llib -lscript",
    "response-files": "main.o -Wl,@outer.rsp",
    "through-symlink": "main.o shortcut/../answer.o",
    "no-soname": "main.o $PWD/lib/libnameless.so",
    "indirect-library": "main.o answer.o -Wl,--no-as-needed lib/libouter.so",
    "version-script": "-shared answer.o -Wl,-soname,v.so,--version-script=$PWD/versions.map",
    "raw-data": "-r main.o -Wl,-z,noexecstack,-b,binary,$PWD/blob.bin",
    "partial": "-r main.o answer.o",
}


@pytest.mark.parametrize("linker", LINKERS)
def test_every_kind_of_input_replays_to_the_same_bytes(tmp_path, linker):
    tree, use = project(tmp_path), folder_with_ld(tmp_path, linker)
    shell(PREPARE, tree)
    links = dict(LINKS)
    if linker == "ld.bfd":
        links["thin-nested"] = "main.o lib/libnested.a"
    if linker == "mold":
        del links["raw-data"]
    cases = captured(tree, "\n".join(f"cc {use} {line} -o {name}" for name, line in links.items()))
    assert cases.keys() == links.keys()
    assert [name for name, case in cases.items() if not replays_exactly(case, linker)] == []


@pytest.mark.parametrize("linker", LINKERS)
def test_any_linker_reads_only_the_copies(tmp_path, linker):
    cases = captured(project(tmp_path), "cc main.c answer.c -Wl,--no-as-needed -lm -o app")
    files, copy = files_read(cases["app"], linker)
    assert {"libc.so.6", "libm.so.6", "crti.o"} <= {file.name for file in files}
    assert [file for file in files if not file.is_relative_to(copy)] == []


def test_a_library_from_the_built_in_directories_is_saved(tmp_path):
    script = "cc -fPIC -c answer.c; ld -shared answer.o -lm -o lib.so"
    case = captured(project(tmp_path), script)["lib.so"]
    assert replays_exactly(case, "ld.bfd")
    files, copy = files_read(case, "ld.lld-22")
    assert any(file.name == "libm.so.6" and file.is_relative_to(copy) for file in files)


@pytest.mark.parametrize("linker", ["ld.bfd", "ld.lld-22"])
def test_scripts_that_include_and_search(tmp_path, linker):
    tree = project(tmp_path, {"parts/text.ld": "SECTIONS { .text : { *(.text) } }\n"})
    (tree / "main.ld").write_text(
        f'SEARCH_DIR("{tree}/parts") /* INPUT(absent.o) */\nINPUT({tree}/answer.o)\n'
        "INCLUDE text.ld\nENTRY(start)\n"
    )
    script = f"cc -c start.c answer.c; {need(linker)} -T $PWD/main.ld start.o -o app"
    assert replays_exactly(captured(tree, script)["app"], linker)


def test_a_sysroot(tmp_path):
    files = {"sys/usr/lib/libwrap.so": "GROUP ( /opt/libanswer.a )", "sys/opt/.keep": ""}
    script = """cc -c start.c answer.c; ar rc sys/opt/libanswer.a answer.o
        ld --sysroot=$PWD/sys -L=/usr/lib -e start start.o -lwrap -o app"""
    assert replays_exactly(captured(project(tmp_path, files), script)["app"], "ld.bfd")


def test_libraries_that_an_object_asks_for(tmp_path):
    asking = '#pragma comment(lib, "answer")\nint answer(void); int start() { return answer(); }'
    script = f"""{need("clang")} -c asking.c answer.c; mkdir lib; ar rc lib/libanswer.a answer.o
        {need("ld.lld-22")} -e start asking.o -Llib -o app"""
    case = captured(project(tmp_path, {"asking.c": asking}), script)["app"]
    assert replays_exactly(case, "ld.lld-22")


def test_a_replay_leaves_the_builds_own_files_alone(tmp_path):
    tree = project(tmp_path)
    side_files = "-Wl,-Map=$PWD/app.map,--dependency-file,../tree/app.d"
    assert capture(tree, f"cc main.c answer.c {side_files} -o $PWD/app").returncode == 0
    for name in ("app", "app.map", "app.d"):
        (tree / name).write_text("mine")
    copy = replay(tmp_path / "cases" / "app", "ld.bfd")
    for name in ("app", "app.map", "app.d"):
        assert (tree / name).read_text() == "mine"
        assert (copy / spec_of(copy)["cwd"] / name).stat().st_size > 100


def test_only_the_variables_that_a_link_needs_are_stored(tmp_path):
    env = {"DEPLOY_TOKEN": "hunter2hunter2", "LD_RUN_PATH": "/opt/run", "MOLD_DEBUG": "1"}
    case = captured(project(tmp_path), "cc main.c answer.c -o app", env=env)["app"]
    assert spec_of(case)["env"] == {"LD_RUN_PATH": "/opt/run"}
    assert replays_exactly(case, "ld.bfd")
    assert not any(b"hunter2" in file.read_bytes() for file in case.rglob("*") if file.is_file())


def test_equal_inputs_are_stored_once_and_never_shared_with_the_build(tmp_path):
    tree = project(tmp_path)
    script = """cc -c main.c answer.c; cp answer.o twin.o
        cc main.o answer.o -o one & cc main.o twin.o -o two; wait"""
    assert capture(tree, script).returncode == 0
    assert capture(tree, "cc main.o twin.o -o later").returncode == 0

    def inodes(*names):
        return {file.stat().st_ino for name in names for file in tmp_path.glob(f"cases/**/{name}")}

    assert len(inodes("libc.so.6")) == len(inodes("libc.so")) == 1
    assert len(inodes("answer.o", "twin.o")) == 1
    assert (tree / "answer.o").stat().st_nlink == 1


@pytest.mark.parametrize("name", [b"caf\xe9", b"{case}", b'it\'s "x" $y\\z'])
def test_odd_bytes_in_arguments(tmp_path, name):
    script = 'cc -c main.c; cc -c answer.c -o "$NAME.o"; cc main.o "$NAME.o" -o app'
    case = captured(project(tmp_path, name="my tree é"), script, env={"NAME": os.fsdecode(name)})
    assert "{case}" not in spec_of(case["app"])["link"]
    assert replays_exactly(case["app"], "ld.bfd")


def test_a_command_line_longer_than_the_kernel_takes(tmp_path):
    words = "".join(f"--defsym=symbol_{number:0200}=1\n" for number in range(12_000))
    script = f"cc -c answer.c; {need('ld.lld-22')} -e answer answer.o @long.rsp -o app"
    case = captured(project(tmp_path, {"long.rsp": words}), script)["app"]
    assert replays_exactly(case, "ld.lld-22")


def test_an_input_from_a_pipe_gets_a_warning(tmp_path):
    script = "echo '{ local: *; };' | cc -shared answer.c -Wl,--version-script=/dev/stdin -o lib.so"
    done = capture(project(tmp_path), script)
    assert "lib.so may not replay: could not save /dev/stdin" in done.stderr


def test_gcc_lto_replays_and_is_declined_for_lld(tmp_path):
    cases = captured(project(tmp_path), "gcc -O2 -flto main.c answer.c -o $PWD/app")
    assert list(cases) == ["app"]
    assert replays_exactly(cases["app"], "ld.bfd")
    env = spec_of(cases["app"])["env"]
    assert "LTO" in why_impossible(env, True)
    assert why_impossible(env, False) is None
    assert "needs /absent/gcc-9" in why_impossible(env | {"COLLECT_GCC": "/absent/gcc-9"}, False)


def test_an_object_that_only_mentions_gcc_lto_is_ordinary(tmp_path):
    tree = project(tmp_path, {"names.c": 'const char *name = ".gnu.lto_.symtab";'})
    spec = spec_of(captured(tree, "gcc main.c answer.c names.c -o app")["app"])
    assert "env" not in spec
    assert "plugin" not in spec["link"]


@pytest.mark.parametrize(
    ("linker", "target", "line", "kind", "format"),
    [
        ("ld.lld-22", "aarch64-linux-gnu", "-e start start.o -Llib -lanswer -o app", "lld", "elf"),
        (
            "lld-link-22",
            "x86_64-windows-msvc",
            "/entry:start /subsystem:console /Brepro start.o /libpath:$PWD/lib libanswer.a /out:a",
            "lld-link",
            "coff",
        ),
        (
            "ld64.lld-22",
            "arm64-macos11",
            "-arch arm64 -platform_version macos 11 11 -e _start -filelist list -L$PWD/lib "
            "-lanswer -o app",
            "ld64.lld",
            "macho",
        ),
        ("wasm-ld-22", "wasm32", "-e start $PWD/start.o -Llib -lanswer -o app", "wasm-ld", "wasm"),
        (
            "x86_64-w64-mingw32-ld",
            "x86_64-windows-gnu",
            "--no-insert-timestamp -e start start.o -L$PWD/lib -lanswer -o app.exe",
            "gnu-ld",
            "mingw",
        ),
    ],
)
def test_other_targets(tmp_path, linker, target, line, kind, format):
    script = f"""{need("clang")} --target={target} -c start.c answer.c; echo start.o > list
        mkdir lib; {need("llvm-ar")} rc lib/libanswer.a answer.o; {need(linker)} {line}"""
    (case,) = captured(project(tmp_path), script).values()
    spec = spec_of(case)
    assert (spec["captured_from"], spec["format"]) == (kind, format)
    assert spec.get("machine") == ("aarch64" if format == "elf" else None)
    assert replays_exactly(case, linker)


def test_an_unknown_option_keeps_its_value_and_writes_inside_the_case(tmp_path):
    script = "cc -c answer.c; ld -e answer --sona name --dependency-f $PWD/app.d answer.o -o app"
    copy = replay(captured(project(tmp_path), script)["app"], "ld.bfd")
    assert "answer.o" in (copy / spec_of(copy)["cwd"] / "app.d").read_text()
