"""Reach, as shown and as merged over shards."""

import pytest

from linkdet.report.junit import render_junit
from linkdet.report.markdown import title
from linkdet.report.merge import merge
from linkdet.report.model import ChangedFunction, Location, Reach
from linkdet.report.plain import problems
from linkdet.report.reach import packed, reach_sentences
from reports import case, report, shard


def reach(ran=(), icf=False, lines=None, **fields):
    changed = ChangedFunction(
        file="src/icf.cc", line=212, function="icf_sections", reached=icf, **(lines or {})
    )
    return Reach(
        functions=200, reached=len(ran), reached_set=packed(ran), changed=[changed], **fields
    )


def shards(*parts):
    return [shard(n, len(parts), case(str(n)), reach=part) for n, part in enumerate(parts, 1)]


def test_reach_is_shown(render):
    text = render(
        report(case(), reach=reach(range(50), concurrent=7, paused=6, notes=["build with -g"]))
    )
    for expected in (
        "a thread was paused in 85% of the 7 functions that ran beside another thread",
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


def lines_left(*unreached, **more):
    return {"code_lines": [[212, 213, 216, 217], [230]], "unreached_lines": [*unreached], **more}


def test_each_stretch_that_no_shard_ran_is_one_notice(render):
    parts = (
        reach(lines=lines_left(212, 213, 216, 217, 230), required=True),
        reach(icf=True, lines=lines_left(212, 213, 216, 230)),
        reach(icf=True, lines=lines_left(213, 216, 217, 230)),
    )
    merged = merge(shards(*parts))
    assert merged.reach.changed[0].unreached_lines == [213, 216, 230]
    found = [(each.level, each.locations[0].line, each.more_lines) for each in problems(merged)]
    assert (merged.verdict, found) == ("deterministic", [("notice", 213, 3), ("notice", 230, 0)])
    assert "src/icf.cc:213-216" in render(merged)


def test_a_waiver_is_reported_only_if_no_shard_ran_its_code(render):
    waived = reach(lines=lines_left(waived_lines=[230], waived=True, waiver="LCOV_EXCL_LINE"))
    waived.required = True
    alone = merge(shards(waived, waived))
    assert (alone.verdict, problems(alone)) == ("deterministic", [])
    assert "src/icf.cc:230 (LCOV_EXCL_LINE)" in render(alone)
    assert "LCOV" not in render(merge(shards(waived, reach(icf=True, lines=lines_left()))))


def test_a_line_counts_as_paused_only_if_every_shard_that_ran_it_paused_there():
    def part(**lines):
        paused = {"concurrent": 1, "paused": 1, "paused_set": packed([0])}
        return reach([0], icf=True, lines=lines_left(**lines), **paused)

    parts = part(concurrent_lines=[212, 213]), part(concurrent_lines=[213], unpaused_lines=[213])
    text = "; ".join(reach_sentences(merge(shards(*parts)).reach))
    assert "paused at 1 of 2 changed lines" in text
    assert text.endswith("src/icf.cc:213")


def test_a_report_that_counted_no_pauses_claims_nothing(render):
    assert "paused" not in render(merge(shards(reach([1], concurrent=1))))


def test_one_shard_does_not_fail_for_what_another_may_reach():
    first, _ = shards(reach(required=True), reach())
    assert [problem.level for problem in problems(first)] == ["notice"]


def test_a_damaged_set_falls_back_on_the_counts():
    damaged = Reach(functions=200, reached=5, reached_set="é?")
    assert merge(shards(damaged, reach([1]))).reach.reached == 5
