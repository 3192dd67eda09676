"""Real build systems and compilers: every link is found, and the build cannot tell."""

import os
import re
import signal
import subprocess
import sys

import pytest

from capture.capturing import (
    capture,
    captured,
    cases_in,
    project,
    replay,
    replays_exactly,
    shell,
    spec_of,
)
from linkdet.verify.cuda.toolkit import find_toolkit
from support import linkdet, missing, need, read_report

CMAKE = """cmake_minimum_required(VERSION 3.16)
project(demo C)
include(CheckSymbolExists)
check_symbol_exists(puts stdio.h HAVE_PUTS)
add_library(answer SHARED answer.c)
add_executable(app main.c)
target_link_libraries(app answer m)
"""
MESON = """project('demo', 'c')
meson.get_compiler('c').has_function('puts')
executable('app', 'main.c', link_with: static_library('answer', 'answer.c'))
"""
MAKEFILE = """.SECONDARY:
all: $(foreach n,1 2 3 4 5 6 7 8,dir$n/app)
dir%/app: main.o answer.o
\tmkdir -p $(@D)
\t$(CC) $^ -Wl,--defsym=number=$* -o $@
"""
CARGO = {
    "Cargo.toml": '[package]\nname = "demo"\nversion = "0.1.0"\nedition = "2021"\n',
    "build.rs": "fn main() {}\n",
    "src/main.rs": 'fn main() { println!("hello"); }\n',
}


def contents(tree):
    return {file: file.read_bytes() for file in tree.rglob("*") if file.is_file()}


def test_cmake(tmp_path):
    tree = project(tmp_path, {"CMakeLists.txt": CMAKE})
    build = f"{need('cmake')} -S . -B build; cmake --build build -j2"
    kept = ("CMakeCache.txt", "libanswer.so", "app", "CMakeFiles/app.dir/link.txt")
    shell(build, tree)
    without = [(tree / "build" / name).read_bytes() for name in kept]
    shell("rm -r build", tree)
    done = capture(tree, build)
    assert "configure probes" in done.stderr
    assert [(tree / "build" / name).read_bytes() for name in kept] == without
    shell("rm -r tree", tmp_path)
    cases = cases_in(tmp_path / "cases")
    assert cases.keys() == {"app", "libanswer.so"}
    assert all(replays_exactly(case, "ld.bfd") for case in cases.values())


def test_meson(tmp_path):
    tree = project(tmp_path, {"meson.build": MESON})
    cases = captured(tree, f"{need('meson')} setup build; {need('ninja')} -C build")
    assert list(cases) == ["app"]
    assert replays_exactly(cases["app"], "ld.bfd")


def test_cargo(tmp_path):
    tree = project(tmp_path, CARGO)
    sysroot = shell(f"{need('rustc')} --print sysroot", tree).strip()
    cases = captured(tree, f"{need('cargo')} build --offline", env={"CARGO_TARGET_DIR": "target"})
    assert sorted(name.partition("-")[0] for name in cases) == ["build_script_build", "demo"]
    for case in cases.values():
        bundled = shell(f"find {sysroot}/lib/rustlib -name ld.lld", tmp_path).strip()
        assert replays_exactly(case, bundled if spec_of(case)["captured_from"] == "lld" else "ld")


def test_nvcc(tmp_path):
    toolkit = find_toolkit()
    if isinstance(toolkit, str):
        missing("nvcc")
    script = f"{toolkit.bin}/nvcc -rdc=true kernel.cu -L{toolkit.bin}/../lib -o app"
    source = "__global__ void kernel() {}\nint main() { kernel<<<1, 1>>>(); }\n"
    cases = captured(project(tmp_path, {"kernel.cu": source}), script)
    assert replays_exactly(cases.pop("app"), "ld.bfd")
    ((name, device_link),) = cases.items()
    assert re.fullmatch(r"app_dlink\.sm_\d+\.cubin", name)
    # Not the same bytes: nvlink records its search directories.
    (cubin,) = replay(device_link, str(toolkit.nvlink())).rglob("*.cubin")
    assert b"kernel" in cubin.read_bytes()
    options = ("--fixtures", "cases", "--relinks", 2, "--gpu", "off")
    assert linkdet("run", "--linker", "ld.bfd", *options, cwd=tmp_path).returncode == 0
    results = read_report(tmp_path / "linkdet-out")["cases"]
    assert [(each["name"], each["status"]) for each in results] == [
        ("app", "deterministic"),
        (name, "deterministic"),
    ]


def test_parallel_make_gives_the_same_results_and_stable_names(tmp_path):
    tree = project(tmp_path, {"Makefile": MAKEFILE})
    shell("make", tree)
    without = contents(tree)
    shell("rm -r dir* *.o", tree)
    assert capture(tree, "make -j8").returncode == 0
    assert contents(tree) == without
    cases = cases_in(tmp_path / "cases")
    for number, name in enumerate(["app", *(f"app-{n}" for n in range(2, 9))], 1):
        assert f"number={number}" in spec_of(cases.pop(name))["link"]
    assert not cases


@pytest.mark.parametrize(
    ("driver", "kind", "linker"),
    [
        ("gcc", "gnu-ld", "ld.bfd"),
        ("gcc -fuse-ld=gold", "gold", "ld.gold"),
        ("gcc -fuse-ld=lld", "lld", "ld.lld"),
        ("gcc -fuse-ld=mold", "mold", "mold"),
        ("clang", "gnu-ld", "ld.bfd"),
        ("clang -fuse-ld=lld -flto=thin", "lld", "ld.lld"),
        ("clang --ld-path=$(command -v ld.lld-22)", "lld", "ld.lld-22"),
        ("env -i PATH=$PATH gcc", "gnu-ld", "ld.bfd"),
        ("mold -run gcc", "mold", "mold"),
    ],
)
def test_each_way_to_choose_a_linker(tmp_path, driver, kind, linker):
    need(linker)
    cases = captured(project(tmp_path), f"{driver} main.c answer.c -o app; ./app")
    assert list(cases) == ["app"]
    assert spec_of(cases["app"])["captured_from"] == kind
    assert replays_exactly(cases["app"], linker)


@pytest.mark.parametrize(("name", "caller"), [("ld.static", ""), ("caller", "./")])
def test_a_static_linker_and_a_static_caller(tmp_path, name, caller):
    source = '#include <unistd.h>\nint main(int n, char **v) { v[0] = "ld"; execvp("ld", v); }'
    tree = project(tmp_path, {"static.c": source})
    shell(f"cc -static static.c -o {name}; cc -c answer.c", tree)
    script = f"PATH=$PWD:$PATH; {caller}{name} -e answer answer.o -o app"
    assert list(captured(tree, script)) == ["app"]


def test_a_wrapper_script_gives_one_case_with_the_flags_that_it_adds(tmp_path):
    tree = project(tmp_path, {"bin/ld": '#!/bin/sh\nld.bfd "$@" -z now\n'})
    cases = captured(tree, "chmod +x bin/ld; cc -Bbin main.c answer.c -o app")
    assert list(cases) == ["app"]
    assert "-z now" in spec_of(cases["app"])["link"]


def test_a_linker_with_an_unusual_name(tmp_path):
    tree = project(tmp_path)
    (tree / "weld").symlink_to(need("ld.bfd"))
    script = "cc -c answer.c; ./weld -e answer answer.o -o app"
    missed = capture(tree, script)
    assert missed.returncode == 2
    assert "started no linker" in missed.stderr and "--linker-name" in missed.stderr
    assert not (tmp_path / "cases").exists()
    assert list(captured(tree, script, "--linker-name", "weld")) == ["app"]


def test_a_linker_that_a_driver_starts_may_have_any_name(tmp_path):
    tree = project(tmp_path)
    (tree / "weld").symlink_to(need("ld.bfd"))
    cases = captured(tree, f"{need('clang')} --ld-path=$PWD/weld main.c answer.c -o app")
    assert list(cases) == ["app"]
    assert replays_exactly(cases["app"], "ld.bfd")


def test_a_program_for_another_processor_runs_without_a_complaint(tmp_path):
    script = f"""{need("aarch64-linux-gnu-gcc")} main.c answer.c -o app
        {need("qemu-aarch64")} -L /usr/aarch64-linux-gnu ./app 2>&1"""
    done = capture(project(tmp_path), script)
    assert (done.returncode, done.stdout) == (0, "")
    case = tmp_path / "cases" / "app"
    assert spec_of(case)["machine"] == "aarch64"
    assert replays_exactly(case, "aarch64-linux-gnu-ld")


def test_probes_are_left_out_unless_asked_for(tmp_path):
    tree = project(tmp_path, {"configure": "cc main.c answer.c -o try$$\nld --version\n"})
    script = "sh ./configure; cc main.c answer.c -o conftest; cc main.c answer.c -o /dev/null"
    done = capture(tree, script)
    assert done.returncode == 2
    assert "3 configure probes" in done.stderr and "--keep-probes" in done.stderr
    assert len(captured(tree, script, "--keep-probes")) == 3


def test_a_failing_build_keeps_its_status_its_messages_and_its_good_links(tmp_path):
    script = "echo out; cc main.c answer.c -o good; cc main.c -o bad || exit 7"
    done = capture(project(tmp_path), script)
    assert (done.returncode, done.stdout) == (7, "out\n")
    assert "undefined reference to `answer'" in done.stderr
    assert "1 failed link" in done.stderr
    assert list(cases_in(tmp_path / "cases")) == ["good"]


def test_a_crash_reaches_the_build_and_is_saved(tmp_path):
    tree = project(tmp_path, {"bin/ld": "#!/bin/sh\nkill -SEGV $$\n"})
    done = capture(tree, "chmod +x bin/ld; cc -Bbin main.c answer.c -o app")
    assert done.returncode == 1
    assert "terminated with signal 11" in done.stderr
    assert list(cases_in(tmp_path / "cases")) == ["app"]


def test_the_build_keeps_its_input_its_locale_and_its_sanitizers(tmp_path):
    tree = project(tmp_path)
    script = """cc -fsanitize=address main.c answer.c -o app; ./app; ASAN_OPTIONS=verbosity=0 ./app
        cat; echo "[$LC_CTYPE]" """
    command = [sys.executable, "-m", "linkdet", "capture", "--out", "../cases", "--"]
    env = {name: os.environ[name] for name in ("PATH", "LINKDET_CACHE")}
    done = subprocess.run(
        [*command, "sh", "-ec", script], cwd=tree, env=env, input=b"typed", capture_output=True
    )
    assert (done.returncode, done.stdout) == (0, b"typed[]\n"), done.stderr


def test_an_interrupt_keeps_the_finished_links(tmp_path):
    script = "cc main.c answer.c -o app; echo linked; exec cat"
    command = [sys.executable, "-m", "linkdet", "capture", "--out", "../cases", "--"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*command, "sh", "-ec", script], cwd=project(tmp_path), **pipes) as run:
        assert run.stdout.readline() == b"linked\n"
        run.send_signal(signal.SIGTERM)
        assert run.wait() == 2
        assert b"interrupted" in run.stderr.read()
    assert list(cases_in(tmp_path / "cases")) == ["app"]


def test_a_process_that_outlives_the_capture_can_still_link(tmp_path):
    tree = project(tmp_path)
    shell("mkfifo go done", tree)
    daemon = "(cat go; cc main.c answer.c -o late; echo $? > done) > log 2>&1 &"
    assert capture(tree, f"cc main.c answer.c -o app\n{daemon}").returncode == 0
    assert shell(": > go; cat done log", tree) == "0\n"


def test_a_second_capture_replaces_nothing(tmp_path):
    tree = project(tmp_path)
    for flag in ("-Wl,-z,now", "-Wl,-z,lazy"):
        assert capture(tree, f"cc main.c answer.c {flag} -o app").returncode == 0
    cases = cases_in(tmp_path / "cases")
    assert "now" in spec_of(cases["app"])["link"] and "lazy" in spec_of(cases["app-2"])["link"]


def test_folders_with_spaces_for_the_cache_and_for_temporary_files(tmp_path):
    (tmp_path / "t mp").mkdir()
    env = {"LINKDET_CACHE": str(tmp_path / "my cache"), "TMPDIR": str(tmp_path / "t mp")}
    assert list(captured(project(tmp_path), "cc main.c answer.c -o app", env=env)) == ["app"]


@pytest.mark.parametrize(
    ("out", "command", "message"),
    [
        ("cases", "no-such-tool", "no such program"),
        (".", "true", "is a case itself"),
        ("test.toml", "true", "is a file"),
    ],
)
def test_wrong_usage(tmp_path, out, command, message):
    (tmp_path / "test.toml").touch()
    done = linkdet("capture", "--out", out, "--", command, cwd=tmp_path)
    assert done.returncode == 2 and message in done.stderr
