"""The real bugs that show every time. The races among them are measured in benchmarks/."""

import pytest

from planting import findings
from support import KNOWN_BUGS, linkdet, need, read_report


def run(folder, case, linker):
    args = ("--linker", need(linker), "--fixtures", KNOWN_BUGS / case, "--relinks", 24)
    done = linkdet("run", *args, cwd=folder)
    return done, findings(read_report(folder / "linkdet-out"))


@pytest.mark.parametrize(
    ("case", "linker", "change", "where"),
    [
        ("lld-coff-pdata-tie", "lld-link-22", "reordered", ".pdata"),
        ("mold-dynsym-version-tie", "mold-2.40.4", "reordered", ".dynsym"),
        ("mold-stale-text-padding", "mold-2.40.4", "padding", ".text"),
    ],
)
def test_a_known_bug_is_found_and_explained(tmp_path, case, linker, change, where):
    done, found = run(tmp_path, case, linker)
    assert done.returncode == 1
    assert (found[0]["cause"]["change"], found[0]["cause"]["section"]) == (change, where)


def test_a_pe_timestamp_gets_advice(tmp_path):
    (finding,) = run(tmp_path, "coff-timestamp", "lld-link-22")[1]
    assert (finding["triggers"], finding["cause"]["change"]) == (["clock"], "timestamp")
    assert "/Brepro" in finding["advice"]


def test_the_paths_in_a_pdb_are_only_notices(tmp_path):
    done, found = run(tmp_path, "coff-pdb-command-line", "lld-link-22")
    seen = {(each["level"], *each["triggers"]) for each in found}
    assert (done.returncode, seen) == (0, {("notice", "directory"), ("notice", "linker-path")})


def test_a_healthy_linker_raises_nothing(tmp_path):
    done, found = run(tmp_path, "lld-nocombreloc-order", "ld.lld-22")
    assert (done.returncode, found) == (0, [])


def test_gccs_random_section_names_are_one_failure_with_advice(tmp_path):
    _, found = run(tmp_path, "gcc-lto-partial-link", "ld.bfd")
    (failure,) = (each for each in found if each["level"] == "failure")
    assert (failure["key"], failure["triggers"]) == ("elf:.shstrtab:content", ["repeat"])
    assert "-frandom-seed" in failure["advice"]
