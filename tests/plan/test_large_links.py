"""A default first round spends less on a large link, says so, and still shows its faults."""

from dataclasses import replace

import pytest

import simulated
from linkdet.conditions.base import Launch
from linkdet.conditions.schedule import AIMED, EVEN, Scheduling, with_longer_delays
from linkdet.config import Config
from linkdet.plan.history import History
from linkdet.plan.link_plan import LinkPlan
from linkdet.verdict.expectations import Expectations
from linkdet.verdict.log import CaseLog
from planting import findings, scripted

GROW = "link && truncate -s 33M out"


def coverage_of(report):
    return report["cases"][0]["coverage"]


@pytest.mark.parametrize(
    ("value", "times", "longest_pause"),
    [(EVEN, 0, 200), (EVEN, 1, 200), (EVEN, 4, 800), (EVEN, 9999, 10_000), (AIMED, 4, 200)],
)
def test_the_value_says_how_long_the_delays_are(value, times, longest_pause):
    mix, launch = with_longer_delays({"schedule": value}, times), Launch()
    Scheduling().apply(mix["schedule"], launch, None)
    assert launch.request["delay"] == longest_pause


@pytest.mark.parametrize(("cost", "is_thrifty"), [(1, True), (40, True), (40, False)])
def test_a_costly_link_gets_longer_delays_unless_the_relinks_are_fixed(cost, is_thrifty):
    history = History(link := simulated.Link(simulated.Linker(), 0))
    link.log.facts = replace(link.log.facts, cost=cost)
    history.start()
    given = simulated.CATALOGUE, Expectations(Config()), CaseLog(name=""), 0, is_thrifty
    LinkPlan(history, *given).floor()
    values = {each.mix.get("schedule") for each in link.log.observations}
    is_stretched = cost > 1 and is_thrifty
    assert ("delays 5 times as long" in values, EVEN in values) == (is_stretched, not is_stretched)


def test_a_large_output_is_filled_less_often_and_the_report_says_so(tmp_path, check):
    linker = scripted(tmp_path, GROW)
    default, fixed = (coverage_of(check(linker, *args)[1]) for args in ((), ("--relinks", 18)))
    assert default["conditions"]["stale-output"] < fixed["conditions"]["stale-output"]
    assert {*default["settings"]["stale-output"]} == {"longer", "shorter", "same size", "earlier"}
    assert ("large outputs" in str(default["caps"]), fixed["caps"]) == (True, [])


def test_a_large_output_still_shows_a_fault_of_an_old_one(tmp_path, check):
    body = f"[ -e out ] && old=1; {GROW} && echo $old >> out"
    done, report = check(scripted(tmp_path, body))
    assert (done.returncode, findings(report)[0]["triggers"]) == (1, ["stale-output"])
