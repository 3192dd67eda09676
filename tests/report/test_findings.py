"""What each renderer says of a finding."""

import shlex

from linkdet.report.explanation import Cause
from linkdet.report.junit import render_junit
from linkdet.report.markdown import title
from linkdet.report.merge import merge
from linkdet.report.model import Frame, Location, Source
from linkdet.report.plain import finding_text, problems
from linkdet.report.run_lines import RunLines
from linkdet.report.wording import command_text
from reports import case, finding, report, shard

SORT = Frame(function="mold::sort_dynsyms", file="src/passes.cc", line=1893)
COPY = Frame(function="mold::copy_buf")


def racing(number, **fields):
    cause = Cause(summary="the same sections, in another order")
    key = f"elf:layout:reordered@.text.{number}"
    each = finding(0x100 + number, cause=cause, key=key, triggers=["threads"], **fields)
    return case(f"case-{number:02}", each)


def test_a_bug_in_17_cases_is_shown_once_with_each_case_and_offset(render):
    text = render(report(*map(racing, range(17))))
    assert text.count("in another order") == 1
    for number in range(17):
        assert f"case-{number:02}" in text
        assert f"out.so differs at {0x100 + number:#x}" in text


def test_a_bug_in_two_shards_is_one_problem_and_still_fails_each_case():
    merged = merge([shard(1, 2, racing(1)), shard(2, 2, racing(2))])
    (problem,) = problems(merged)
    assert problem.title.startswith("case-01 and 1 more case: out.so differs at 0x101")
    assert title(merged) == "Not deterministic: 1 failure, 2 cases"
    assert len(list(merged.findings())) == render_junit(merged).count("<failure") == 2


def test_a_later_case_that_names_the_race_is_shown(render):
    assert "sort_dynsyms" in render(report(racing(1), racing(2, source=Source(raced=[SORT]))))


def test_a_finding_shows_its_command_inputs_and_source(render):
    each = finding(
        command=["-o", "out.so", "my file.o"],
        inputs=["a.o", "libb.a(b.o)"],
        source=Source(raced=[SORT], wrote=[COPY]),
        bundle="findings/a-1",
        exact=True,
    )
    text = render(report(case("a", each)))
    for expected in (
        "-o out.so 'my file.o'",
        "a.o, libb.a(b.o)",
        "mold::sort_dynsyms  src/passes.cc:1893",
        "pausing one thread here",
        "mold::copy_buf",
        "linkdet replay findings/a-1     (exact)",
    ):
        assert expected in text


def test_what_is_not_known_is_not_claimed():
    text = finding_text(finding(bundle="findings/a-1", source=Source(wrote=[COPY])))
    assert not any(word in text for word in ("exact", "raced", "pausing", "nobody", "inputs"))


def test_bytes_that_nobody_wrote_are_not_blamed_on_their_neighbour():
    text = finding_text(finding(source=Source(wrote=[COPY], unwritten=True)))
    assert text.index("nobody wrote") < text.index("before them") < text.index("copy_buf")


def test_a_problem_belongs_on_the_racing_line_first():
    each = racing(1, source=Source(raced=[COPY, SORT]))
    each.location = Location(path="/cases/a/test.toml")
    (problem,) = problems(report(each))
    assert problem.locations[:2] == (Location(path="src/passes.cc", line=1893), each.location)


def test_a_long_command_keeps_its_ends_and_says_what_is_left_out():
    words = ["--icf=all", *(f"unit {n}.o" for n in range(5000)), "-o", "out"]
    text = command_text(words)
    shown = shlex.split(text.replace("[", "'").replace("]", "'"))
    assert len(text) < 300 and (shown[0], shown[-1]) == ("--icf=all", "out")
    assert f"{len(words) - len(shown) + 1:,} more arguments" in shown


def test_a_pass_with_a_known_finding_does_not_contradict_itself():
    def verdict_line(level):
        _, (text, _), *_ = RunLines().of_ending(report(case("a", finding(level=level))))
        return text

    assert verdict_line("notice").startswith("nothing new: 1 case (1 with known findings)")
    assert verdict_line("failure").startswith("divergent: 1 case (1 div")
