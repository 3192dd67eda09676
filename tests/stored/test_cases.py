"""Cases that earlier releases captured, imported and reduced still open whole, and run."""

import shutil
from pathlib import Path

import pytest

from linkdet.cases.spec_file import read_spec, write_spec
from support import linkdet, read_report

STORED = Path(__file__).parent
# Those in `cases` are from 5b2345f.
STATUSES = {
    "cases": {
        "captured": "deterministic",
        "every-key[x86_64-linux-gnu]": "deterministic",
        "imported": "deterministic",
        "skipped": "skipped",
    },
    "cases-92ec7a0": {
        "captured": "deterministic",
        "imported": "deterministic",
        "recorded": "deterministic",
        "reduced": "divergent",
    },
}


@pytest.mark.parametrize(("name", "status"), [("cases", 0), ("cases-92ec7a0", 1)])
def test_they_run(tmp_path, name, status):
    shutil.copytree(STORED / name, tmp_path / "cases", symlinks=True)
    done = linkdet("run", "--linker", "ld.bfd", "--fixtures", "cases", "--relinks", 1, cwd=tmp_path)
    report = read_report(tmp_path / "linkdet-out")
    assert (done.returncode, report["warnings"]) == (status, [])
    assert {case["name"]: case["status"] for case in report["cases"]} == STATUSES[name]


@pytest.mark.parametrize("case", sorted(STORED.glob("cases*/*")), ids=lambda case: case.name)
def test_the_writer_loses_no_key(tmp_path, case):
    assert read_spec(case)[1] == []
    write_spec(tmp_path, read_spec(case)[0])
    assert read_spec(tmp_path) == read_spec(case)
