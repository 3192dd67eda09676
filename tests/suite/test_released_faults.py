"""A released linker's known fault is a notice on that release and in the bundled case alone."""

import subprocess

import pytest

from planting import findings
from support import KNOWN_BUGS, linkdet, need, read_report


@pytest.mark.parametrize(
    ("version", "cases", "level"),
    [
        ("2.40", ("--only", "mingw-exports"), "notice"),
        ("2.40.50.20230201", ("--only", "mingw-exports"), "failure"),
        ("2.40", ("--fixtures", KNOWN_BUGS / "implib-dates"), "failure"),
    ],
)
def test_dated_import_libraries(tmp_path, version, cases, level):
    linker = tmp_path / "ld"
    linker.write_text(
        f'#!/bin/sh\n[ "$1" != --version ] || exec echo "GNU ld (GNU Binutils) {version}"\n'
        f'exec {need("ld.bfd")} "$@"\n'
    )
    linker.chmod(0o755)
    done = linkdet("run", "--linker", linker, *cases, "--relinks", 8, cwd=tmp_path)
    found = findings(read_report(tmp_path / "linkdet-out"))
    assert sorted((each["triggers"], each["output"], each["level"]) for each in found) == [
        (["clock"], "out.dll.a", level),
        (["machine"], "out.dll.a", level),
    ]
    assert done.returncode == (level == "failure")


@pytest.mark.parametrize(
    ("cases", "level"),
    [(("--only", "map-file"), "notice"), (("--fixtures", KNOWN_BUGS / "bfd-qsort-map"), "failure")],
)
def test_ties_in_a_map(tmp_path, cases, level):
    done = linkdet("run", "--linker", need("ld.bfd"), *cases, "--relinks", 2, cwd=tmp_path)
    every = findings(read_report(tmp_path / "linkdet-out"))
    # Where GNU ld's catalogues are installed, a notice also says that the map is translated.
    (found,) = (each for each in every if each["key"] != "file:translated")
    assert (found["triggers"], found["output"], found["level"]) == (["libraries"], "out.map", level)
    assert done.returncode == (level == "failure")
    if found["bundle"]:
        assert found["evidence"][-1]["mix"] == "another order of ties in qsort"
        script = tmp_path / "linkdet-out" / found["bundle"] / "repro.sh"
        assert subprocess.run(["sh", script], capture_output=True).returncode == 1
