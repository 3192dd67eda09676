"""A driver's random names get a notice where they show, and must change nothing else."""

import shutil
import subprocess

import pytest

from linkdet.capture.record.random_names import random_parts
from planting import findings, scripted
from support import KNOWN_BUGS, linkdet, need, read_report

NOTICE = ("notice", "file:input-names")


def run(folder, linker, cases):
    done = linkdet("run", "--linker", linker, "--fixtures", cases, "--relinks", 2, cwd=folder)
    report = read_report(folder / "linkdet-out")
    assert report["cases"][0]["coverage"]["conditions"]["input-names"] >= 2
    own = (each for each in findings(report) if each["triggers"] == ["input-names"])
    return done.returncode, {(each["output"], each["level"], each["key"]) for each in own}


@pytest.mark.parametrize(
    ("path", "parts"),
    [
        ("tmp/ccAb3xYz.o", ["Ab3xYz"]),
        ("tmp/ccabcdef.o", ["abcdef"]),
        ("scratch/main-0a1b2c.o", ["0a1b2c"]),
        ("deps/rustcabcdef/symbols.o", ["abcdef"]),
        ("deps/seven-0123456789abcdef.5kq1.0x9ab2c.rcgu.o", ["0x9ab2c"]),
        ("objects/ccConfig.o", []),
        ("objects/data-202401.o", []),
        ("deps/seven-0123456789abcdef.seven.5kq1-cgu.0.rcgu.o", []),
    ],
)
def test_a_drawn_name_is_told_from_a_chosen_one(path, parts):
    assert [part for _, part in random_parts(path)] == parts


@pytest.mark.parametrize(
    ("case", "linker", "outputs"),
    [
        ("bfd-temporary-file-symbol", "ld.bfd", ["out"]),
        ("bfd-temporary-file-symbol", "ld.gold", []),
        # Its UUID and its signature follow the name.
        ("macho-driver-temporary-object", "ld64.lld-22", ["out.dylib"]),
    ],
)
def test_only_an_output_that_holds_the_name_gets_a_notice(tmp_path, case, linker, outputs):
    notices = {(output, *NOTICE) for output in outputs}
    assert run(tmp_path, need(linker), KNOWN_BUGS / case) == (0, notices)


def test_an_empty_file_that_the_driver_made_for_an_output_is_there_in_every_link(tmp_path):
    """Without it, ld64.lld takes the value of -object_path_lto for a folder."""
    case = shutil.copytree(KNOWN_BUGS / "macho-driver-temporary-object", tmp_path / "case")
    spec = case / "test.toml"
    spec.write_text(spec.read_text().replace("-g -shared", "-flto -g -shared"))
    assert run(tmp_path, need("ld64.lld-22"), case) == (0, {("out.dylib", *NOTICE)})


def test_a_captured_folder_of_rustc_gets_another_name(tmp_path):
    (tmp_path / "main.rs").write_text("pub fn seven() -> u32 { 7 }")
    build = [need("rustc"), "--crate-type=dylib", "-Cprefer-dynamic", "main.rs"]
    linkdet("capture", "--out", "cases", "--", *build, "-Clink-arg=-Wl,-Map=out.map", cwd=tmp_path)
    assert run(tmp_path, need("ld.lld-22"), "cases") == (0, {("out.map", *NOTICE)})


def test_other_bytes_that_follow_the_name_are_a_failure(tmp_path):
    name = "$(echo $arguments | grep -o 'cc[[:alnum:]]*[.]o')"
    linker = scripted(tmp_path, f'link && {{ echo "{name}"; echo "{name}" | md5sum; }} > list.txt')
    status, found = run(tmp_path, linker, KNOWN_BUGS / "bfd-temporary-file-symbol")
    assert status == 1
    assert ("list.txt", "failure", "text:content") in found
    (bundle,) = (tmp_path / "linkdet-out" / "findings").iterdir()
    assert linkdet("replay", bundle, "--relinks", 2).returncode == 1
    assert subprocess.run(["sh", bundle / "repro.sh"], capture_output=True).returncode == 1
