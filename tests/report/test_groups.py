"""One bug in many cases is one group; two bugs are two."""

import pytest

from linkdet.report.groups import grouped
from linkdet.report.model import Frame, Location, Source
from reports import case, finding, report


def race(key="elf:.data:content@a", triggers=("threads",), raced=None, **fields):
    source = Source(raced=[Frame(function=raced)]) if raced else None
    return finding(key=key, triggers=list(triggers), source=source, **fields)


def sizes(*findings):
    cases = [case(f"case-{number}", each) for number, each in enumerate(findings)]
    return [len(group.members) for group in grouped(report(*cases))]


def test_one_bug_is_one_group_whatever_its_symbols_and_its_racing_condition():
    others = [race("elf:.data:content@b", ["cpus", "threads"]), race(raced="sort", offset=9)]
    assert sizes(race(), *others) == [3]


@pytest.mark.parametrize(
    "other",
    [
        race("elf:.got:content"),
        race(triggers=["clock"]),
        race(level="notice"),
        race(tool="nvlink"),
        race(raced="merge"),
        race(location=Location(path="/kernel.cu")),
    ],
)
def test_two_bugs_stay_apart(other):
    assert sizes(race(raced="sort"), other) == [1, 1]


def test_a_finding_without_a_stack_does_not_join_two_races():
    assert sizes(race(), race(raced="sort"), race(raced="merge")) == [2, 1]


def test_findings_without_a_key_are_never_grouped():
    assert sizes(finding(), finding()) == [1, 1]


def test_two_faults_of_one_case_stay_apart():
    both = case("a", race(), race("elf:.data:content@b"), race(output="copy.so"))
    assert [len(group.members) for group in grouped(report(both))] == [2, 1]


def test_the_member_that_names_the_race_is_shown():
    (group,) = grouped(report(case("a", race()), case("b", race(raced="sort"))))
    assert group.best.case.name == "b"
