"""`run --diff` says which changed functions its links ran."""

import pytest

from planting import SPEC, check
from reach.changing import FILE, build, diff_of, line_of

LABELS = ["inlined", "generic", "one overload", "other overload", "closure", "backing"]


@pytest.fixture(scope="module")
def linker(tmp_path_factory):
    return build(tmp_path_factory.mktemp("toy"), "-g")


def run(folder, linker, diff, *args, flags=""):
    (folder / "change.diff").write_bytes(diff)
    spec = SPEC.replace("-o out", f"-o out {flags}")
    return check(folder, linker, "--diff", "change.diff", "--relinks", "2", *args, spec=spec)


def test_unreached_functions_are_named_and_do_not_fail_the_run(linker, tmp_path):
    done, report = run(tmp_path, linker, diff_of(*LABELS))
    reach = report["reach"]
    assert done.returncode == 0, done.stdout
    assert {each["line"]: each["reached"] for each in reach["changed"]} == {
        line_of(label): label not in ("inlined", "other overload") for label in LABELS
    }
    assert f"fold_sections  {FILE}:{line_of('inlined')}; add a test" in done.stdout
    assert 0 < reach["reached"] < reach["functions"]


@pytest.mark.parametrize(("flags", "status"), [("", 1), ("--icf", 0)])
def test_required_reach_fails_until_a_case_runs_the_change(linker, tmp_path, flags, status):
    done, report = run(tmp_path, linker, diff_of("inlined"), "--require-reach", flags=flags)
    assert done.returncode == status, done.stdout
    assert [each["reached"] for each in report["reach"]["changed"]] == [not status]


def test_a_change_of_no_code_passes(linker, tmp_path):
    done, report = run(tmp_path, linker, diff_of("comment", "other target"), "--require-reach")
    assert (done.returncode, report["reach"]["changed"]) == (0, [])


def test_without_debug_information_required_reach_is_never_green(tmp_path):
    linker = build(tmp_path, "")
    done, report = run(tmp_path, linker, diff_of("generic"))
    assert done.returncode == 0
    assert "-g1" in report["reach"]["notes"][0]
    assert report["reach"]["reached"] > 0
    done, _ = run(tmp_path, linker, diff_of("generic"), "--require-reach")
    assert done.returncode == 2
    assert "toy has no debug information" in done.stderr


BINARY = "diff --git a/{0} b/{0}\nindex 1..2 100644\nBinary files a/{0} and b/{0} differ\n"


def test_code_that_the_diff_does_not_show_is_never_green(linker, tmp_path):
    diff = diff_of("generic").replace(FILE.encode(), b"other.c") + BINARY.format(FILE).encode()
    done, report = run(tmp_path, linker, diff, "--require-reach")
    assert done.returncode == 2, done.stdout
    assert report["reach"]["unknown"].startswith(f"{FILE}: the diff shows none of its lines")


def test_documents_and_images_need_no_debug_information(tmp_path):
    diff = diff_of("generic").replace(FILE.encode(), b"x.md") + BINARY.format("x.png").encode()
    done, _ = run(tmp_path, build(tmp_path, ""), diff, "--require-reach")
    assert done.returncode == 0, done.stdout


def test_a_linker_is_measured_also_if_it_starts_another_program(tmp_path):
    front = tmp_path / "front"
    front.write_text(f'#!/bin/sh\n{build(tmp_path, "-g -DNO_THREAD")} "$@" && /bin/true\n')
    front.chmod(0o755)
    done, report = run(tmp_path, front, diff_of("generic"), "--require-reach")
    assert done.returncode == 0, done.stdout
    assert [each["reached"] for each in report["reach"]["changed"]] == [True]


def test_a_bad_diff_stops_the_run_before_any_link(linker, tmp_path):
    done, report = run(tmp_path, linker, b"no diff\n")
    assert (done.returncode, report["cases"]) == (2, [])
    assert "change.diff is not a unified diff" in done.stderr
