"""A frozen link works after a trip through a zip file, on a machine that lacks its tools."""

import ctypes
import subprocess

import pytest

from capture.capturing import (
    SOURCES,
    captured,
    files_read,
    project,
    replay,
    replays_exactly,
    shell,
    through_zip,
)
from linkdet.capture.freeze.older_glibc import without_c23_functions
from support import linkdet, need, read_report, write_files


def test_a_capture_needs_no_symbolic_link_and_no_empty_folder(tmp_path):
    script = f"""mkdir -p real/deep empty out; ln -s real/deep short; ln -s . loop
        {need("clang")} -c main.c; cc -c answer.c -o real/answer.o
        (cd real/deep; ar rcT libthin.a ../answer.o); ln -s libthin.a short/libalias.a
        clang main.o -Lempty/../loop/short -lalias -lm -o out/app"""
    case = captured(project(tmp_path), script)["app"]
    assert not any(path.is_symlink() for path in case.rglob("*"))
    unzipped = through_zip(case, tmp_path / "unzipped" / "app")
    assert replays_exactly(unzipped, "ld.bfd")
    files, copy = files_read(unzipped, "ld.lld-22")
    assert all(file.is_relative_to(copy) for file in files)


def test_gcc_lto_runs_only_the_compiler_that_the_case_holds(tmp_path):
    case = captured(project(tmp_path), "gcc -v -O2 -flto main.c answer.c -o app 2> log")["app"]
    spy = case / "root/gcc-lto/lto1"
    script = spy.read_text()
    spy.write_text(script.replace("\n", f"\necho >> {tmp_path}/ran\n", 1))
    # Nothing is to be found on PATH, not even the assembler.
    (case / "test.toml").write_text((case / "test.toml").read_text() + 'PATH = "/nowhere"\n')
    replay(case, "ld.bfd")
    assert (tmp_path / "ran").exists()


@pytest.mark.parametrize("driver", ["clang", "gcc -flto"])
def test_a_bundle_replays_after_zip(tmp_path, driver):
    need(driver.split()[0])
    spec = f"""compile = "{driver} -c main.c answer.c"
driver = "{driver}"
link = "main.o answer.o -Wl,--build-id=uuid -o app"
"""
    write_files(tmp_path / "case", SOURCES | {"test.toml": spec})
    linkdet("run", "--linker", "ld.bfd", "--fixtures", "case", "--relinks", 1, cwd=tmp_path)
    finding = read_report(tmp_path / "linkdet-out")["cases"][0]["findings"][0]
    bundle = through_zip(tmp_path / "linkdet-out" / finding["bundle"], tmp_path / "unzipped")
    assert subprocess.run(["sh", bundle / "repro.sh"], capture_output=True).returncode == 1
    assert linkdet("replay", bundle, "--relinks", 2).returncode == 1


def test_a_plugin_that_wants_c23_functions_loads_without_them(tmp_path):
    files = {
        "new.c": "long __isoc23_strtol(void) { return 0; }\nint old(void) { return 0; }",
        "new.map": "OLD { old; }; NEW { __isoc23_strtol; };",
        "old.map": "OLD { global: old; local: *; };",
        "plugin.c": "long __isoc23_strtol(const char *, char **, int); int old(void);\n"
        'int answer(void) { return __isoc23_strtol("42", 0, 10) + old(); }',
    }
    library = "cc -shared -fPIC new.c -o $PWD/libsystem.so -Wl,--version-script="
    script = f"{library}new.map; cc -shared -fPIC plugin.c $PWD/libsystem.so -o plugin.so"
    shell(f"{script}; {library}old.map", write_files(tmp_path, files))
    with pytest.raises(OSError, match="NEW"):
        ctypes.CDLL(tmp_path / "plugin.so")
    patched = without_c23_functions((tmp_path / "plugin.so").read_bytes())
    assert ctypes.CDLL(write_files(tmp_path, {"patched.so": patched}) / "patched.so").answer() == 42
