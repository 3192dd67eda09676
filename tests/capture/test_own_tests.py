"""`run --linker L -- COMMAND`, and its first half, `capture --linker L`."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from capture.capturing import cases_in, shell, spec_of
from linkdet.capture.record.random_names import lasting_parts
from planting import PROFILE, SOURCE, planted, scripted
from support import linkdet, need, read_report, write_files


@pytest.fixture
def tree(tmp_path):
    tree = write_files(tmp_path / "tree", {"a.s": SOURCE, "linkdet.toml": PROFILE})
    shell("as a.s -o a.o", tree)
    return tree


def run(tree, linker, script, *options, env=None):
    """Return the finished process, and the cases by name."""
    words = ("--linker", linker, "--relinks", 2, *options, "--", "sh", "-c", script)
    done = linkdet("run", *words, cwd=tree, env=env)
    return done, {case["name"]: case for case in read_report(tree / "linkdet-out")["cases"]}


def record(tree, *command, linker="ld.bfd", env=None):
    """Return each case's test.toml, by name."""
    shutil.rmtree(out := tree.parent / "cases", ignore_errors=True)
    done = linkdet("capture", "--linker", linker, "--out", out, "--", *command, cwd=tree, env=env)
    assert done.returncode == 0, done.stdout + done.stderr
    return {name: spec_of(case) for name, case in cases_in(out).items()}


def places(specs, tree):
    recorded = {name: spec["recorded"] for name, spec in specs.items()}
    return {
        name: (os.path.relpath(each["file"], tree), each.get("line", 1))
        for name, each in recorded.items()
    }


def test_only_that_linker_is_recorded_however_it_is_reached(tree):
    script = f"""{need("ld.bfd")} a.o -o absolute
        ln -s {need("ld.bfd")} weld; ./weld a.o -o symlink
        cp {need("ld.bfd")} twin; env -i ./twin a.o -o copy
        cc -fuse-ld=bfd -nostdlib a.o -o driver
        printf '#!/bin/sh\\nld.bfd "$@"\\n' > ld.wrapper; chmod +x ld.wrapper
        ./ld.wrapper a.o -o wrapped
        {need("ld.gold")} a.o -o other; cc -fuse-ld=gold -nostdlib a.o -o another
        cp twin ld.patched; printf X | dd of=ld.patched bs=1 seek=9 conv=notrunc
        ./ld.patched a.o -o same-size"""
    names = record(tree, "sh", "-ec", script)
    assert sorted(names) == ["absolute", "copy", "driver", "symlink", "wrapped"]


def test_every_call_is_a_case_or_is_listed(tree):
    script = """ld=ld.lld-22; $ld a.o -o /dev/null; $ld a.o -o - > piped
        $ld a.o missing.o -o refused; $ld --no-such-option -o bad-option
        head -c 100 a.o > cut.o; $ld cut.o -o damaged
        $ld a.o --build-id=uuid -o random; $ld --version
        cat a.o | $ld /dev/stdin -o from-pipe"""
    done, cases = run(tree, need("ld.lld-22"), script)
    assert done.returncode == 0, done.stdout
    checked = {name for name, case in cases.items() if case["status"] == "deterministic"}
    assert checked == {"null", "stdout", "refused", "bad-option", "damaged", "random"}
    assert all(cases[name]["coverage"]["relinks"] >= 2 for name in checked)
    assert "--build-id=uuid" in cases["random"]["notes"][0]
    assert {name: cases[name]["reason"] for name in cases.keys() - checked} == {
        "no-output": "not kept: it links nothing: `--version`",
        "from-pipe": "not kept: it reads from a pipe, /dev/stdin",
    }


def test_gccs_own_random_names_are_not_held_against_the_linker(tree):
    write_files(tree, {"a.c": "int answer(void) { return 42; }"})
    done, cases = run(tree, "ld.bfd", "gcc -fuse-ld=bfd -flto -r a.c -o partial.o")
    assert done.returncode == 0, done.stdout
    assert "-frandom-seed" in cases["partial.o"]["notes"][0]


def test_a_fault_is_found_in_what_goes_to_dev_null(tree):
    linker = planted(tree, "threads > 1")
    done, cases = run(tree, linker, f"{linker} a.o -o /dev/null; true")
    assert done.returncode == 1
    assert [finding["kind"] for finding in cases["null"]["findings"]] == ["output"]


def test_a_fault_is_found_in_what_goes_to_stdout(tree):
    linker = scripted(tree, 'case $* in *"-o -"*) printf "%08d\\n" $$;; *) link;; esac')
    done, cases = run(tree, linker, f"{linker} a.o -o - > out")
    assert done.returncode == 1
    assert [finding["kind"] for finding in cases["stdout"]["findings"]] == ["output"]


def test_a_link_that_is_meant_to_fail_must_say_the_same_each_time(tree):
    linker = scripted(tree, 'case $* in *bad.o*) echo "error $call" >&2; exit 1;; esac; link')
    (tree / "linkdet.toml").write_text('messages = "failure"\n')
    done, cases = run(tree, linker, f"! {linker} a.o bad.o -o out")
    assert done.returncode == 1
    (finding,) = cases["out"]["findings"]
    assert finding["kind"] == "messages"
    bundle = tree / "linkdet-out" / finding["bundle"]
    assert linkdet("replay", bundle).returncode == 1
    assert "differs" in shell(f"sh {bundle}/repro.sh || [ $? = 1 ]", tree)


def test_a_link_that_is_meant_to_fail_must_end_the_same_each_time(tree):
    linker = scripted(tree, "case $* in *bad.o*) exit $((call % 3 == 0 ? 2 : 1));; esac; link")
    done, cases = run(tree, linker, f"! {linker} a.o bad.o -o out")
    assert (done.returncode, cases["out"]["status"]) == (1, "divergent")


def test_a_written_case_that_is_meant_to_fail_must_not_link(tree):
    spec = 'link_fails = true\ncompile = "as a.s -o a.o"\nlink = "a.o -o out"\n'
    write_files(tree / "case", {"test.toml": spec, "a.s": SOURCE})
    done = linkdet("run", "--linker", "ld.bfd", "--fixtures", "case", cwd=tree)
    assert done.returncode == 1 and "says that it fails" in done.stdout


def test_a_case_may_name_its_own_folder_as_the_output(tree):
    spec = 'link_fails = true\ncompile = "as a.s -o a.o"\nlink = "a.o -o ."\n'
    write_files(tree / "case", {"test.toml": spec, "a.s": SOURCE})
    done = linkdet("run", "--linker", "ld.bfd", "--fixtures", "case", "--relinks", 12, cwd=tree)
    assert "✓ case  12 relinks" in done.stdout


def test_a_copy_that_does_not_link_is_listed_and_not_blamed(tree):
    linker = scripted(tree, "case $* in *needy*) [ -e secret-input ] || exit 1;; esac; link")
    script = f"touch secret-input; {linker} a.o -o needy; {linker} a.o -s -o plain"
    done, cases = run(tree, linker, script)
    assert done.returncode == 0
    assert cases["needy"]["reason"].startswith("not kept: the test's link worked, but its copy")


def test_a_link_whose_reader_went_away_is_an_ordinary_one(tree):
    linker = scripted(tree, "if [ $call = 1 ]; then kill -PIPE $$; fi; link")
    specs = record(tree, "sh", "-c", f"! {linker} a.o -o out", linker=linker)
    assert specs["out"].keys().isdisjoint({"skip", "link_fails"})


def test_a_failing_command_is_an_error_and_its_links_are_checked(tree):
    done, cases = run(tree, "ld.bfd", "ld.bfd a.o -o out; exit 3")
    assert done.returncode == 2 and "exit status 3" in done.stderr
    assert (cases["out"]["status"], cases["test-command"]["status"]) == ("deterministic", "error")


@pytest.mark.parametrize("script", ["true", "ld.bfd --version", "ld.gold a.o -o out"])
def test_a_command_that_never_links_with_it_is_an_error(tree, script):
    done, cases = run(tree, "ld.bfd", script)
    assert (done.returncode, cases) == (2, {})
    assert "never called ld.bfd" in done.stderr


def test_a_folder_as_the_output_is_listed_and_is_no_alarm(tree):
    done, cases = run(tree, "ld.bfd", "ld.bfd a.o -o .; ld.bfd a.o -o ''; ld.bfd a.o -o out")
    assert done.returncode == 0, done.stdout
    assert cases.pop("out")["status"] == "deterministic"
    assert [case["reason"] for case in cases.values()] == ["not kept: its output is a folder"] * 2


def test_a_crash_that_the_test_got_over_is_still_told(tree):
    linker = tree / "flaky"
    linker.write_text('#!/bin/sh\n[ -z "$CRASH" ] || kill -SEGV $$\nexec ld.bfd "$@"\n')
    linker.chmod(0o755)
    _, cases = run(tree, linker, "CRASH=1 ./flaky a.o -o out || true")
    assert cases["out"]["notes"] == ["the linker crashed when the test made this link"]


def test_the_small_process_ids_of_a_container_stay_in_a_name():
    assert lasting_parts("/absent/exe32.4711", [32, 4711])[-1] == "exe32"


def test_a_stray_word_is_not_run(tree):
    done = linkdet("run", "--linker", "ld.bfd", "--only", "a", "touch", "ran", cwd=tree)
    assert done.returncode == 2 and not (tree / "ran").exists()


def test_the_command_gets_no_token_and_the_case_keeps_the_tests_switches(tree):
    env = {"GITHUB_TOKEN": "hunter2", "ACTIONS_RUNTIME_TOKEN": "hunter2", "OUTER": "kept"}
    env |= {"GH_PAT": "hunter2", "AWS_ACCESS_KEY_ID": "hunter2", "SOME_PATH": "also"}
    script = "env > seen; COLLECT_NO_DEMANGLE=1 MY_FOLDER=/tmp MY_FEATURE=x ld.bfd a.o -o out"
    specs = record(tree, "sh", "-c", script, env=env)
    seen = (tree / "seen").read_text()
    assert "OUTER=kept" in seen and "SOME_PATH=also" in seen and "hunter2" not in seen
    assert specs["out"]["env"] == {"COLLECT_NO_DEMANGLE": "1"}


def test_recording_and_then_running_gives_the_same_report(tree):
    script = "ld.bfd a.o -o out; ld.bfd -v; ! ld.bfd nothing.o -o bad"
    write_files(tree, {"suite.sh": script})
    _, at_once = run(tree, "ld.bfd", "exec sh suite.sh")
    record(tree, "sh", "suite.sh")
    linkdet("run", "--linker", "ld.bfd", "--relinks", 2, "--fixtures", "../cases", cwd=tree)
    later = read_report(tree / "linkdet-out")["cases"]
    assert len(later) == 3
    for case in later:
        assert case["location"]["path"] == str(tree / "suite.sh")
        assert case | {"seconds": 0, "links": 0} == at_once[case["name"]] | {
            "seconds": 0,
            "links": 0,
        }


def test_shell_tests_have_the_same_names_in_any_order_and_any_temporary_folder(tree):
    body = 'top=$PWD\ncd "$(mktemp -d)"\nld.bfd $top/a.o -o exe\nld.bfd $top/a.o -s -o exe\n'
    body += 'ld.bfd $top/a.o -o out.$$\nld.bfd $top/a.o -o "$(mktemp)"\n'
    write_files(tree, {"tests/icf.sh": body, "tests/gc.sh": body})
    env = {"TMPDIR": str(tree)}
    first = record(tree, "sh", "-c", "sh tests/icf.sh & bash tests/gc.sh; wait", env=env)
    second = record(tree, "sh", "-c", "sh tests/gc.sh; sh -e tests/icf.sh; true", env=env)
    ends = ("exe", "exe-2", "out", "output")
    assert set(first) == set(second) == {f"{t}.{end}" for t in ("icf", "gc") for end in ends}
    assert all(" -s " in specs["icf.exe-2"]["link"] for specs in (first, second))
    assert places(first, tree)["gc.exe"] == ("tests/gc.sh", 3)


def test_without_a_test_the_output_and_its_folder_give_the_name(tree):
    script = "for d in b a; do mkdir -p $d; ld.bfd a.o -o $d/app & done; wait"
    assert sorted(record(tree, "sh", "-c", script)) == ["app.a", "app.b"]


def test_a_fixtures_folder_names_its_links(tree):
    write_files(tree, {"tests/fixtures/tls-gd/test.toml": "", "tests/fixtures/tls/test.toml": ""})
    script = "mkdir -p work/tls-gd_x86_64; cd work/tls*; ld.bfd ../../a.o -o out"
    assert places(record(tree, "sh", "-c", script), tree) == {
        "tls-gd.out": ("tests/fixtures/tls-gd/test.toml", 1)
    }


def test_pytest(tree):
    test = """import subprocess, pytest
@pytest.mark.parametrize("flag", ["s"])
def test_strip(tmp_path, flag):
    subprocess.run(["ld.bfd", "a.o", f"-{flag}", "-o", tmp_path / "out"], check=True)
"""
    write_files(tree, {"tests/test_ld.py": test})
    specs = record(tree, sys.executable, "-m", "pytest", f"--basetemp={tree}/tmp", "tests")
    assert places(specs, tree) == {"test_ld.test_strip.s.out": ("tests/test_ld.py", 3)}


def test_lit(tree):
    lit = min(Path(need("llvm-ar")).resolve().parents[2].glob("llvm-*/build/utils/lit/lit.py"))
    config = """import lit.formats
config.name, config.suffixes, config.test_format = "ld", [".s"], lit.formats.ShTest()
config.test_source_root = os.path.dirname(__file__)
config.test_exec_root = os.path.abspath("build")
"""
    test = "# RUN: as %s -o %t.o\n# RUN: ld.bfd %t.o -o /dev/null\n# RUN: ld.bfd %t.o -o %t.exe\n"
    files = {f"test/{folder}/basic.s": test + SOURCE for folder in ("ELF", "ELF/scripts")}
    write_files(tree, files | {"test/lit.cfg": "import os\n" + config})
    found = places(record(tree, sys.executable, lit, "test"), tree)
    assert len(found) == 4
    assert found["basic.s.tmp.exe"] == ("test/ELF/basic.s", 3)
    assert found["basic.s.null.scripts"] == ("test/ELF/scripts/basic.s", 2)


def test_ctest(tree):
    lists = """cmake_minimum_required(VERSION 3.16)
project(ld NONE)
enable_testing()
add_test(NAME strips COMMAND ld.bfd ${CMAKE_SOURCE_DIR}/a.o -s -o out)
"""
    write_files(tree, {"CMakeLists.txt": lists})
    shell(f"{need('cmake')} -B build", tree)
    specs = record(tree, need("ctest"), "--test-dir", "build")
    assert places(specs, tree) == {"strips.out": ("CMakeLists.txt", 4)}


def test_cargo(tree):
    test = """#[test]
fn other() {}
#[test]
fn links_with_a_long_name() {
    std::process::Command::new("ld.bfd").args(["a.o", "-o", "out"]).status().unwrap();
}
"""
    manifest = '[package]\nname = "ld"\nversion = "0.1.0"\nedition = "2021"\n'
    write_files(tree, {"Cargo.toml": manifest, "tests/elf.rs": test})
    cargo = f"{need('cargo')} test --offline --target-dir target"
    shell(f"{cargo} --no-run", tree)
    specs = record(tree, *cargo.split(), "--", "--test-threads=2")
    assert places(specs, tree) == {"elf.links_with_a_long_name.out": ("tests/elf.rs", 4)}
