"""`run --diff` says which changed lines its links ran, and pauses threads at them."""

import pytest

from linkdet.reach.diff import parse_diff
from linkdet.reach.source_text import numbered_lines
from linkdet.reach.waivers import marked_lines
from planting import SPEC, check, findings
from reach.changing import FILE, Toy

TOY = Toy("branching_linker.cc")
GENERATED = """
link = "@pointers.rsp -o out"
[[generate]]
kind = "pointers"
objects = 2
count = 10
"""


def build(folder, fault="0", refuses=0, flags="-g1", compiler="g++"):
    return TOY.build(folder, f"{flags} -DSIZE_FAULT={fault} -DREFUSES_LARGE={refuses}", compiler)


@pytest.fixture(scope="module")
def linker(tmp_path_factory):
    return build(tmp_path_factory.mktemp("toy"), "getpid()")


def run(folder, linker, labels, *args, **options):
    (folder / "change.diff").write_bytes(TOY.diff_of(*labels))
    return check(folder, linker, "--diff", "change.diff", *args, **options)


def lines(report, field):
    return sorted(line for each in report["reach"]["changed"] for line in each[field])


def numbers(*labels):
    return sorted(map(TOY.line_of, labels))


@pytest.mark.parametrize(
    ("compiler", "flags"),
    [("g++", "-g1"), ("clang++", "-g"), ("clang++", "-g -gdwarf-4 -gsplit-dwarf")],
)
def test_each_stretch_that_did_not_run_gets_a_notice(tmp_path, compiler, flags):
    ran = ["wrapped", "call in a copy", "condition", "comment", "after"]
    linker = build(tmp_path, flags=flags, compiler=compiler)
    labels = [*ran, "first", "second", "apart", "in a closure"]
    done, report = run(tmp_path, linker, labels, "--relinks", "2", "--require-reach")
    assert done.returncode == 0, done.stdout
    assert [each["reached"] for each in report["reach"]["changed"]] == [True] * 3
    first, second, apart, _ = left = numbers(*labels[len(ran) :])
    assert lines(report, "unreached_lines") == left
    assert done.stdout.count("not reached") == 3
    assert f"{FILE}:{first}-{second};" in done.stdout and f"{FILE}:{apart};" in done.stdout


@pytest.mark.parametrize(("function", "status"), [("print_*", 0), ("other", 1)])
def test_waived_code_is_reported_and_fails_nothing(linker, tmp_path, function, status):
    config = f'[[waive]]\nfile = "src/*"\nfunction = "{function}"\nreason = "only for people"\n'
    labels = ["marked", "in a marked range", "never called"]
    done, report = run(tmp_path, linker, labels, "--relinks", "2", "--require-reach", config=config)
    assert done.returncode == status, done.stdout
    assert lines(report, "unreached_lines") == numbers(*labels[3 - status :])
    assert [each["waiver"] for each in report["reach"]["changed"]] == [
        "LCOV_EXCL_LINE",
        "LCOV_EXCL_START",
        None if status else "linkdet.toml: only for people",
    ]
    assert f"{FILE}:{TOY.line_of('marked')} (LCOV_EXCL_LINE)" in done.stdout


def test_without_the_source_the_diff_shows_its_markers():
    (change,) = parse_diff(TOY.diff_of("first", "marked")).values()
    shown = numbered_lines("toy", "missing.cc", "missing.cc", change)
    assert marked_lines(shown).keys() == {TOY.line_of("marked")}


def test_a_range_that_never_stops_waives_nothing():
    source = b"LCOV_EXCL_STOP LCOV_EXCL_START LCOV_EXCL_STOP LCOV_EXCL_BR_LINE LCOV_EXCL_START x"
    assert marked_lines(dict(enumerate(source.split(), 1))).keys() == {2, 3}


def test_a_fault_behind_a_size_is_found_on_a_larger_case(linker, tmp_path):
    labels = ["size", "large", "many"]
    done, report = run(tmp_path, linker, labels, "--relinks", "2", spec=GENERATED)
    assert done.returncode == 1, done.stdout
    assert {case["name"]: case["status"] for case in report["cases"]} == {
        "small": "deterministic",
        "small[large]": "divergent",
        "small[many]": "divergent",
    }
    assert lines(report, "unreached_lines") == []


def test_a_larger_case_that_the_linker_refuses_fails_nothing(tmp_path):
    config = '[[expect]]\nstatus = "skipped"\nreason = "none"\ncases = []\n'
    linker = build(tmp_path, refuses=1)
    spec = GENERATED.replace("objects = 2", "objects = 1")
    done, report = run(tmp_path, linker, ["large"], "--relinks", "2", spec=spec, config=config)
    assert (done.returncode, findings(report)) == (0, []), done.stdout
    assert [case["status"] for case in report["cases"]][:2] == ["deterministic", "skipped"]
    assert lines(report, "unreached_lines") == numbers("large")


def test_a_larger_case_that_runs_no_further_line_is_accounted_for(tmp_path):
    spec = GENERATED.replace("objects = 2", "objects = 1")
    done, report = run(tmp_path, build(tmp_path), ["first"], "--relinks", "2", spec=spec)
    (large,) = (case for case in report["cases"] if case["name"] == "small[large]")
    assert large["links"] and "was not relinked" in str(large["losses"])
    assert "✓ small[large]" not in done.stdout and "was not relinked" in done.stdout
    assert "(1 deterministic, 2 not relinked)" in done.stdout


def test_no_case_is_enlarged_once_every_line_has_run(linker, tmp_path):
    _, report = run(tmp_path, linker, ["size", "marked"], "--relinks", "2", spec=GENERATED)
    assert report["reach"]["enlarged"] == []


@pytest.mark.parametrize("vary", ["schedule", "-schedule"])
def test_a_thread_is_paused_at_each_line_that_runs_beside_another(linker, tmp_path, vary):
    parallel = ["parallel", "parallel too", "parallel if mapped"]
    done, report = run(tmp_path, linker, [*parallel, "after"], f"--vary={vary}", spec=SPEC)
    assert done.returncode == 0, done.stdout
    unpaused = numbers(*parallel) if vary == "-schedule" else []
    assert lines(report, "concurrent_lines") == numbers(*parallel)
    assert lines(report, "unpaused_lines") == unpaused
    assert f"paused at {3 - len(unpaused)} of 3 changed lines" in done.stdout
