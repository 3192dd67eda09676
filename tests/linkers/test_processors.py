"""Only a link proves that a linker lacks a processor."""

import pytest

from linkdet.cases.case import Case
from linkdet.cases.spec import Spec
from linkdet.cases.target import target_for
from linkdet.linkers.identify import identify
from linkdet.linkers.machines import HOST
from linkdet.system.errors import Unsupported
from planting import scripted
from support import linkdet, need, read_report


def target(linker, folder, machine):
    return target_for(Case("case", folder, Spec(link="a.o", machine=machine)), linker)


def calls(script):
    log = script.with_name(f"{script.name}.calls")
    return len(log.read_text().splitlines()) if log.exists() else 0


def test_a_cross_gold_tests_the_processor_that_its_help_omits(tmp_path):
    gold = need("aarch64-linux-gnu-ld.gold")
    assert target(identify(gold), tmp_path, "any").machine == "aarch64"
    only = ("--only", "aarch64-padding", "--only", "common-symbols", "--vary=-threads")
    done = linkdet("run", "--linker", gold, *only, "--relinks", 2, cwd=tmp_path)
    cases = read_report(tmp_path / "linkdet-out")["cases"]
    assert (done.returncode, [case["status"] for case in cases]) == (0, ["deterministic"] * 2)


def test_a_lack_is_proven_once_and_what_is_listed_costs_no_link(tmp_path):
    script = scripted(tmp_path, "link")
    linker = identify(str(script))
    assert target(linker, tmp_path, "any").machine == target(linker, tmp_path, HOST).machine
    assert calls(script) == 0
    counts = set()
    for _ in range(2):
        with pytest.raises(Unsupported):
            target(linker, tmp_path, "s390x")
        counts.add(calls(script))
    assert len(counts) == 1


@pytest.mark.parametrize(
    "body",
    ["exit 1", "[ $call = 1 ] && kill -SEGV $$; exit 0"],
    ids=["it rejects every tiny link", "it fails by chance"],
)
def test_a_failure_that_is_not_about_the_processor_proves_nothing(tmp_path, body):
    linker = identify(str(scripted(tmp_path, body)))
    assert target(linker, tmp_path, "s390x").emulation == "elf64_s390"


@pytest.mark.parametrize(
    ("format", "machine"),
    [
        *(("elf", name) for name in ("x86_64", "x32", "i686", "aarch64", "arm", "riscv32")),
        *(("elf", name) for name in ("riscv64", "loongarch64", "powerpc64", "powerpc64le")),
        *(("elf", "s390x"), ("mingw", "x86_64"), ("mingw", "aarch64"), ("mingw", "i686")),
    ],
)
def test_each_tiny_object_links(tmp_path, format, machine):
    script = scripted(tmp_path, f'exec {need("ld.lld-22")} "$@"')
    listing = "echo GNU ld 2.40; echo supported emulations: none"
    script.write_text(script.read_text().replace('exec $ld "$@"', f"{listing}; exit"))
    assert identify(str(script)).processors.emulation(format, machine)
    assert calls(script) == 1
