"""Loading reports as untrusted data, and merging shards."""

import os

import pytest

from linkdet.report.load import SIZE_LIMIT
from linkdet.report.merge import merge, merge_folders
from linkdet.report.model import Coverage, LinkerInfo
from reports import LINKER, case, finding, report, saved, shard

REBUILT = LinkerInfo(kind="lld", version=LINKER.version, sha256="b" * 64)
FIRST = shard(1, 2, case("a"))


@pytest.mark.parametrize(
    ("reports", "error"),
    [
        ([FIRST], "shard 2/2 is missing"),
        ([FIRST, FIRST, shard(2, 2, case("b"))], "shard 1/2 was given twice"),
        ([FIRST, shard(2, 2, case("b"), linker=REBUILT)], "different linkers"),
        ([FIRST, shard(2, 2, case("b"), baseline=REBUILT)], "different baselines"),
        ([FIRST, shard(2, 2, case("b"), selection="other")], "not shards of one run"),
        ([FIRST, shard(2, 3, case("b"))], "not shards of one run"),
        ([FIRST, report(case("b"))], "not shards of one run"),
        ([FIRST, shard(2, 2, case("b"), error="interrupted")], "interrupted"),
        ([shard(1, 2), shard(2, 2)], "nothing was tested"),
        ([report(case(), verdict="divergent")], "none of its cases says why"),
        ([report(case(status="divergent"))], "divergent case with no finding"),
    ],
)
def test_an_incomplete_or_mixed_run_is_an_error(reports, error):
    merged = merge(reports)
    assert merged.verdict == "error" and error in merged.error


@pytest.mark.parametrize(
    ("second", "verdict"),
    [
        (shard(2, 2, case("b"), seed=9), "deterministic"),
        (shard(2, 2), "deterministic"),
        (shard(2, 2, case("b", status="skipped")), "deterministic"),
        (shard(2, 2, case("b", finding()), verdict="deterministic"), "divergent"),
        (shard(2, 2, case("b", status="failed")), "failed"),
    ],
)
def test_the_verdict_comes_from_all_the_cases(second, verdict):
    merged = merge([FIRST, second])
    assert (merged.verdict, merged.error, merged.shard) == (verdict, None, None)


def test_one_shard_that_sanitized_is_enough():
    first = shard(1, 2, case("a"), must_sanitize=True)
    assert merge([first, shard(2, 2, case("b"))]).verdict == "error"
    assert merge([first, shard(2, 2, case("b", sanitized=["memcheck"]))]).verdict == "deterministic"


def test_a_report_given_twice_doubles_no_finding():
    once = report(case("a", finding()))
    assert merge([once, once]).cases == once.cases


def test_an_allowance_is_unused_only_if_no_shard_used_it():
    shards = [shard(n, 2, case(str(n)), unused_allowances=["stale", f"own{n}"]) for n in (1, 2)]
    assert merge(shards).unused_allowances == ["stale"]


def test_a_folder_of_downloaded_artifacts_is_merged(tmp_path):
    saved(tmp_path / "linkdet-1-of-2", FIRST)
    saved(tmp_path / "linkdet-2-of-2", shard(2, 2, case("b")))
    assert merge_folders([tmp_path]).verdict == "deterministic"


def test_an_unusable_shard_keeps_the_findings_of_the_others(tmp_path):
    merged = merge_folders(
        [tmp_path / "lost", saved(tmp_path / "a", shard(1, 2, case("a", finding())))]
    )
    assert (merged.verdict, merged.linker, len(merged.cases)) == ("error", LINKER, 1)
    assert "different linkers" not in merged.error


def replaced(old, new):
    return lambda path: path.write_bytes(path.read_bytes().replace(old, new))


def symlinked(path):
    path.symlink_to(path.rename(path.with_name("real")))


def piped(path):
    path.unlink()
    os.mkfifo(path)


@pytest.mark.parametrize(
    ("spoil", "error"),
    [
        (symlinked, "symlink"),
        (lambda path: symlinked(path.parent), "symlink"),
        (piped, "regular file"),
        (lambda path: os.truncate(path, SIZE_LIMIT + 1), "larger than"),
        (lambda path: os.truncate(path, 40), "not a linkdet report"),
        (replaced(b'"schema":1', b'"schema":2'), "schema 2"),
        (replaced(b'"links":3', b'"links":"3"'), "$.cases[0].links"),
        (replaced(b'"concurrent":5', b'"concurrent":-5'), "out of range"),
        (replaced(b'"index":1', b'"index":0'), "out of range"),
        (replaced(b"clean", b"\xff"), "not a linkdet report"),
        (replaced(b'"schema"', b'"x":' + b"[" * 10**6), "not a linkdet report"),
    ],
)
def test_a_spoilt_report_is_refused(tmp_path, spoil, error):
    folder = saved(tmp_path / "out", shard(1, 1, case(coverage=Coverage(concurrent=5))))
    assert merge_folders([folder]).verdict == "deterministic"
    spoil(folder / "report.json")
    merged = merge_folders([folder])
    assert merged.verdict == "error" and error in merged.error
