"""Another build of the linker must write the same bytes, whatever it is called or runs on."""

import json
import re
import shlex
import subprocess
from pathlib import Path

import pytest

from linkdet.linkers.other_builds import is_same_version
from linkdet.report.load import load_report
from linkdet.report.merge import merge
from planting import SPEC, check, findings, planted, scripted
from support import linkdet, need, write_files

UNSIGNED_CHAR = "(char)-1 > 0"
QUICK = ("--relinks", 1)
# Stands for another zlib: it compresses the same bytes otherwise.
OTHER_ZLIB = """
int compress2();
int compress(void *to, long *size, void *from, long length) {
  return compress2(to, size, from, length, 1);
}
"""
DEBUG_SPEC = """
compile = ["as a.s -o a.o", "sh -c 'seq -f \\".long %g / 7\\" 3000 | cat head.s - | as -o b.o'"]
link = "a.o b.o --build-id=sha1 {} -o out"
"""


def outline(report):
    return [(each["level"], each["key"], *each["triggers"]) for each in findings(report)]


@pytest.fixture
def builds(tmp_path):
    signs = ("-fsigned-char", "-funsigned-char")
    return [planted(tmp_path, UNSIGNED_CHAR, sign, name=f"ld{sign}") for sign in signs]


def test_the_build_that_differs_is_named_and_its_bundle_replays(tmp_path, builds):
    linker, other = builds
    healthy = planted(tmp_path, UNSIGNED_CHAR, "-fsigned-char", "-O0", name="slow ld")
    done, report = check(tmp_path, linker, "--other-build", healthy, "--other-build", other, *QUICK)
    (finding,) = findings(report)
    assert (done.returncode, finding["triggers"]) == (1, ["build"])
    assert finding["evidence"][-1]["mix"] == f"other build 2 ({other})"
    assert [each["path"] for each in report["other_builds"]] == [str(healthy), str(other)]

    bundle = tmp_path / "linkdet-out" / finding["bundle"]
    assert linkdet("replay", bundle, *QUICK).returncode == 1
    assert linkdet("replay", bundle, "--other-build", healthy, *QUICK).returncode == 0
    stale = linkdet("replay", bundle, "--linker", healthy)
    assert (stale.returncode, "needs an --other-build" in stale.stderr) == (125, True)
    for prefix, status in ((), 1), ((f"OTHER_BUILD={healthy}",), 0):
        script = ["env", *prefix, "sh", bundle / "repro.sh", linker, "2"]
        assert subprocess.run(script, capture_output=True).returncode == status

    whole = load_report(tmp_path / "linkdet-out")
    without = load_report(tmp_path / "linkdet-out")
    without.other_builds = []
    assert "different other builds" in merge([whole, without]).error


def test_a_healthy_build_for_another_processor_passes_under_qemu(tmp_path):
    linker = planted(tmp_path, "0")
    planted(tmp_path, "0", name="arm-ld", compiler="aarch64-linux-gnu-gcc")
    (tmp_path / "root").symlink_to("/usr/aarch64-linux-gnu")
    other = f"{need('qemu-aarch64')} -L root ./arm-ld"
    done, report = check(tmp_path, linker, "--other-build", other, *QUICK)
    assert (done.returncode, findings(report)) == (0, [])
    assert report["cases"][0]["coverage"]["conditions"]["build"] >= 2


def test_a_difference_that_needs_threads_too_is_found(tmp_path):
    other = planted(tmp_path, "threads > 1", name="other")
    report = check(tmp_path, planted(tmp_path, "0"), "--other-build", other, *QUICK)[1]
    assert [each["triggers"] for each in findings(report)] == [["threads", "build"]]


def test_only_an_allowance_excuses_it_and_init_writes_one(tmp_path, builds):
    linker, other = builds
    args = ("--other-build", f"./{other.name}", *QUICK)
    done, report = check(tmp_path, linker, "--baseline", other, *args)
    assert done.returncode == 1
    assert "the baseline has no other build" in json.dumps(findings(report))

    args = ("--linker", linker, "--fixtures", "small", *args)
    assert linkdet("init", "--update", *args, cwd=tmp_path).returncode == 0
    assert (
        f"other-builds: ./{other.name}" in (tmp_path / ".github/workflows/linkdet.yml").read_text()
    )
    assert linkdet("run", "--baseline", linker, *args, cwd=tmp_path).returncode == 0


def test_a_link_that_only_the_other_build_refuses_is_a_failure(tmp_path):
    other = scripted(tmp_path, "case $arguments in a.o*) echo no >&2; exit 1;; esac; link")
    done, report = check(tmp_path, need("ld.bfd"), "--other-build", other, *QUICK)
    assert (done.returncode, outline(report)) == (1, [("failure", "crash:exit-1", "build")])


@pytest.mark.parametrize(
    ("other", "words"),
    [
        ("./nowhere", "no such linker"),
        ("ld.gold", "build both from one source"),
        ("./scripted-ld", "cannot link anything"),
    ],
)
def test_a_build_that_cannot_be_compared_is_an_error(tmp_path, other, words):
    scripted(tmp_path, "exit 1")
    done, report = check(tmp_path, need("ld.bfd"), "--other-build", other)
    assert (done.returncode, report["verdict"], words in done.stderr) == (2, "error", True)


@pytest.mark.parametrize(
    ("one", "other", "is_same"),
    [
        ("LLD 21.1.0 (compatible)", "Debian LLD 21.1.0 (feedstock 0123abcd)", True),
        ("LLD 21.1.0", "LLD 21.1.1", False),
        ("mold 2.40.4 (0123abcd; compatible)", "mold 2.40.4 (0123abcdef; compatible)", True),
        ("mold 2.40.4 (0123abcd; compatible)", "mold 2.40.4 (4567abcd; compatible)", False),
    ],
)
def test_which_versions_are_of_one_source(one, other, is_same):
    assert is_same_version(one, other) == is_same


def test_its_name_in_messages_is_not_held_against_it(tmp_path):
    (tmp_path / "elsewhere").symlink_to(need("ld.bfd"))
    wrapper = scripted(tmp_path, f'exec {tmp_path}/elsewhere "$@"')
    spec, config = SPEC.replace("-o out", "-e absent -o out"), 'messages = "failure"\n'
    args = ("--other-build", wrapper, *QUICK)
    done, report = check(tmp_path, need("ld.bfd"), *args, spec=spec, config=config)
    assert (done.returncode, findings(report)) == (0, [])
    assert any("names the linker" in mask for mask in report["cases"][0]["coverage"]["masks"])


@pytest.mark.parametrize(
    ("flags", "has_fault"),
    [("=zlib -Map=out.map", False), ("=zlib", True), ("=zlib-gnu -r", False)],
)
def test_other_compression_is_a_notice_and_hides_nothing(tmp_path, flags, has_fault):
    write_files(tmp_path, {"zlib.c": OTHER_ZLIB, "small/head.s": ".section .debug_info\n"})
    subprocess.run(
        [need("cc"), "-shared", "-fPIC", "zlib.c", "-o", "z.so"], cwd=tmp_path, check=True
    )
    fault = "[ ! -f out ] || sed -i s/SLOT/SLOP/ out" * has_fault
    other = scripted(
        tmp_path, f"LD_PRELOAD={shlex.quote(str(tmp_path))}/z.so link || exit\n{fault}"
    )
    spec = DEBUG_SPEC.format(f"--compress-debug-sections{flags}")
    done, report = check(tmp_path, need("ld.bfd"), "--other-build", other, *QUICK, spec=spec)
    expected = [("failure", "elf:.data:content@slot", "build")] * has_fault
    assert outline(report) == [*expected, ("notice", "file:compression", "build")]
    assert done.returncode == has_fault


@pytest.mark.parametrize("lto", ["", "-flto"])
def test_a_plugin_that_it_cannot_load_is_left_out_only_if_it_is_idle(tmp_path, lto):
    body = "case $arguments in *-plugin*) echo error loading plugin >&2; exit 1;; esac; link"
    write_files(tmp_path, {"small/main.c": "int main(void) { return 0; }"})
    spec = f'compile = "gcc {lto} -c main.c"\nlink = "{lto} main.o -o out"\ndriver = "gcc"\n'
    args = ("--other-build", scripted(tmp_path, body), *QUICK)
    done, report = check(tmp_path, need("ld.bfd"), *args, spec=spec)
    coverage = report["cases"][0]["coverage"]
    assert (done.returncode, findings(report)) == (0, [])
    assert ("build" in coverage["conditions"]) == (not lto)
    assert ("build=1" in coverage["not_applied"]) == bool(lto)


def test_another_packagers_label_is_a_notice_and_does_not_spoil_the_map(tmp_path):
    program = Path(need("ld.lld-22")).read_bytes()
    assert b"Debian LLD" in program
    other = tmp_path / "ld.lld"
    other.write_bytes(re.sub(rb"Debian (LLD [\d.]+)", rb"My \1\0\0\0\0", program))
    other.chmod(0o755)
    spec = SPEC.replace("-o out", "-Map=out.map -o out")
    done, report = check(tmp_path, need("ld.lld-22"), "--other-build", other, *QUICK, spec=spec)
    assert (done.returncode, outline(report)) == (0, [("notice", "elf:.comment:content", "build")])
    assert any("whose size" in mask for mask in report["cases"][0]["coverage"]["masks"])
