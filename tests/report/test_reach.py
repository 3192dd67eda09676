"""Reach, as shown and as merged over shards."""

import pytest

from linkdet.report.junit import render_junit
from linkdet.report.markdown import title
from linkdet.report.merge import merge
from linkdet.report.model import ChangedFunction, Location, Reach
from linkdet.report.plain import problems
from linkdet.report.reach import packed
from reports import case, report, shard


def reach(ran=(), icf=False, **fields):
    changed = ChangedFunction(file="src/icf.cc", line=212, function="icf_sections", reached=icf)
    return Reach(
        functions=200, reached=len(ran), reached_set=packed(ran), changed=[changed], **fields
    )


def shards(*parts):
    return [shard(n, len(parts), case(str(n)), reach=part) for n, part in enumerate(parts, 1)]


def test_reach_is_shown(render):
    text = render(report(case(), reach=reach(range(50), concurrent=7, notes=["build with -g"])))
    for expected in (
        "50 of the linker's 200 functions ran (25%), 7 of them beside another thread",
        "0 of 1 changed function ran",
        "icf_sections  src/icf.cc:212",
        "add a test that runs this",
        "build with -g",
    ):
        assert expected in text


def test_shards_count_a_function_once_and_any_may_reach_a_change():
    merged = merge(shards(reach([0, 9], True, required=True), reach([9, 10, 199], required=True)))
    assert (merged.reach.reached, merged.verdict, problems(merged)) == (4, "deterministic", [])


@pytest.mark.parametrize(
    ("required", "verdict", "level"),
    [(False, "deterministic", "notice"), (True, "failed", "failure")],
)
def test_a_change_that_no_shard_reached_is_marked_on_its_line(required, verdict, level):
    merged = merge(shards(reach(required=required), reach(required=required)))
    (problem,) = problems(merged)
    assert (merged.verdict, problem.level) == (verdict, level)
    assert problem.locations == (Location(path="src/icf.cc", line=212),)
    assert ("<failure" in render_junit(merged)) is ("not reached" in title(merged)) is required
    assert merge([merged]).verdict == verdict


def test_one_shard_does_not_fail_for_what_another_may_reach():
    first, _ = shards(reach(required=True), reach())
    assert [problem.level for problem in problems(first)] == ["notice"]


def test_a_damaged_set_falls_back_on_the_counts():
    damaged = Reach(functions=200, reached=5, reached_set="é?")
    assert merge(shards(damaged, reach([1]))).reach.reached == 5
