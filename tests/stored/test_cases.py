"""Cases that the first release captured, imported and ran are still read whole, and still run."""

import shutil
from pathlib import Path

import pytest

from linkdet.cases.spec_file import read_spec, write_spec
from support import linkdet, read_report

CASES = Path(__file__).with_name("cases")


def test_they_run(tmp_path):
    shutil.copytree(CASES, tmp_path / "cases", symlinks=True)
    done = linkdet("run", "--linker", "ld.bfd", "--fixtures", "cases", "--relinks", 1, cwd=tmp_path)
    report = read_report(tmp_path / "linkdet-out")
    assert (done.returncode, report["warnings"]) == (0, [])
    assert {case["name"]: case["status"] for case in report["cases"]} == {
        "captured": "deterministic",
        "every-key[x86_64-linux-gnu]": "deterministic",
        "imported": "deterministic",
        "skipped": "skipped",
    }


@pytest.mark.parametrize("case", sorted(CASES.iterdir()), ids=lambda case: case.name)
def test_the_writer_loses_no_key(tmp_path, case):
    write_spec(tmp_path, read_spec(case)[0])
    assert read_spec(tmp_path) == read_spec(case)
