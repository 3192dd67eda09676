"""The hunter finds a planted fault once, saves it as a case, and follows its seed."""

import pytest

from linkdet.cases import generators
from linkdet.hunt.compose import compose
from linkdet.hunt.table import dialects
from planting import findings, scripted
from support import linkdet, need, read_report


@pytest.mark.parametrize("format", dialects())
def test_a_seed_gives_the_same_valid_cases(format):
    def cases(seed):
        machines = list(dialects()[format].machines)
        return [compose(seed, n, format, machines, lambda *_: True) for n in range(40)]

    assert cases(7) == cases(7)
    assert [case["generate"] for case in cases(7)] != [case["generate"] for case in cases(8)]
    for case in cases(7):
        for table in case["generate"]:
            generators.validate(table)


def test_a_fault_in_every_case_is_reported_and_saved_once(tmp_path):
    linker = scripted(tmp_path, 'link && echo "zone $TZ" > zone.txt')
    done = linkdet("hunt", "--linker", linker, "--budget", "15s", cwd=tmp_path)
    out = tmp_path / "linkdet-out"
    assert done.returncode == 1
    listed = findings(read_report(out))
    # How far a hunt comes depends on the machine, and GNU ld has faults of its own.
    planted = [finding for finding in listed if finding["output"] == "zone.txt"]
    assert {(*finding["triggers"],) for finding in planted} == {("machine",)}
    assert len({f["key"] for f in listed}) == len(listed) == len(list(out.glob("findings/*")))
    assert len(list(out.glob("cases/*"))) == len(listed)
    again = ("run", "--fixtures", out / "cases", "--out", tmp_path / "again")
    assert linkdet(*again, "--linker", linker).returncode == 1
    linkdet(*again, "--linker", need("ld.bfd"))
    assert "zone.txt" not in {f["output"] for f in findings(read_report(tmp_path / "again"))}


def test_a_hunt_against_a_baseline_gives_notices_for_what_that_has(tmp_path):
    linker = scripted(tmp_path, 'link && echo "zone $TZ" > zone.txt')
    args = ("--linker", linker, "--baseline", linker, "--budget", "1s", "--jobs", 1)
    assert linkdet("hunt", *args, cwd=tmp_path).returncode == 0
    assert {f["level"] for f in findings(read_report(tmp_path / "linkdet-out"))} == {"notice"}


def test_a_healthy_linker_passes(tmp_path):
    done = linkdet("hunt", "--linker", need("ld.bfd"), "--budget", "1s", "--jobs", 1, cwd=tmp_path)
    assert done.returncode == 0
    assert read_report(tmp_path / "linkdet-out")["cases"][0]["coverage"]["relinks"] > 0


def test_a_program_that_links_nothing_is_an_error(tmp_path):
    done = linkdet("hunt", "--linker", "false", "--budget", "10m", cwd=tmp_path)
    assert done.returncode == 2
    assert "cannot hunt" in done.stderr
