"""A default first round spends less on a large link, says so, and still shows its faults."""

import pytest

from linkdet.conditions.base import Launch
from linkdet.conditions.schedule import AIMED, EVEN, Scheduling, with_longer_delays
from planting import SPEC, findings, planted, scripted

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


@pytest.mark.slow
def test_a_long_link_gets_longer_delays_unless_the_relinks_are_fixed(tmp_path, check):
    linker = planted(tmp_path, "usleep(250000)")
    default, fixed = (
        coverage_of(check(linker, *args, spec=spec)[1])["settings"]["schedule"]
        for args, spec in (((), f"relinks = 8\n{SPEC}"), (("--relinks", 8), SPEC))
    )
    assert any(value.endswith("times as long") for value in default)
    assert (EVEN in default, EVEN in fixed) == (False, True)


@pytest.mark.slow
def test_a_large_output_is_filled_less_often_and_the_report_says_so(tmp_path, check):
    linker = scripted(tmp_path, GROW)
    default, fixed = (coverage_of(check(linker, *args)[1]) for args in ((), ("--relinks", 18)))
    assert default["conditions"]["stale-output"] < fixed["conditions"]["stale-output"]
    assert {*default["settings"]["stale-output"]} == {"longer", "shorter"}
    assert ("large outputs" in str(default["caps"]), fixed["caps"]) == (True, [])


@pytest.mark.slow
def test_a_large_output_still_shows_a_fault_of_an_old_one(tmp_path, check):
    body = f"[ -e out ] && old=1; {GROW} && echo $old >> out"
    done, report = check(scripted(tmp_path, body))
    assert (done.returncode, findings(report)[0]["triggers"]) == (1, ["stale-output"])
