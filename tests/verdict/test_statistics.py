"""The statistics keep their promises, by seeded simulation."""

import random

import pytest

from linkdet.verdict.statistics import (
    Count,
    about_as_frequent,
    clearly_more_frequent,
    highest_rate,
    leaves_no_room_to_rise,
    links_to_rule_out,
    lowest_rate,
)


def draw(source, rate, links):
    return Count(sum(source.random() < rate for _ in range(links)), links)


def test_the_bounds_are_those_of_the_tables():
    assert highest_rate(Count(0, 100), 0.05) == pytest.approx(0.0295, abs=2e-4)
    assert lowest_rate(Count(5, 20), 0.025) == pytest.approx(0.0866, abs=2e-4)
    assert (lowest_rate(Count(0, 9), 0.05), highest_rate(Count(9, 9), 0.05)) == (0, 1)


@pytest.mark.parametrize("rate", [0.02, 0.3, 0.9])
def test_the_bounds_miss_the_true_rate_no_more_often_than_they_may(rate):
    source = random.Random(1)
    counts = [draw(source, rate, 40) for _ in range(400)]
    assert sum(highest_rate(count, 0.05) < rate for count in counts) <= 30
    assert sum(lowest_rate(count, 0.05) > rate for count in counts) <= 30


@pytest.mark.parametrize("rate", [0.02, 0.1, 0.5])
def test_so_many_clean_links_rule_a_rate_out(rate):
    source, links = random.Random(2), links_to_rule_out(rate, 0.01, 1000)
    assert sum(not draw(source, rate, links).hits for _ in range(2000)) <= 32


def called_new(source, new_rate, old_rate):
    """Judge after every 12 links, up to 300, as the baseline's planner does."""
    new = old = Count()
    while old.links < 300 and not about_as_frequent(new, old):
        for _ in range(12):
            new, old = (
                new.plus(Count(source.random() < new_rate, 1)),
                old.plus(Count(source.random() < old_rate, 1)),
            )
        if clearly_more_frequent(new, old):
            return True
    return False


@pytest.mark.parametrize(("new", "old"), [(0.03, 0.03), (0.3, 0.3), (1, 1), (0.3, 0.2), (0.1, 0.6)])
def test_a_fault_of_about_the_same_rate_is_never_called_new(new, old):
    source = random.Random(3)
    assert not any(called_new(source, new, old) for _ in range(200))


@pytest.mark.parametrize(("new", "old"), [(0.8, 0.02), (1, 0.1), (0.3, 0.02)])
def test_a_much_more_frequent_fault_is_called_new(new, old):
    source = random.Random(4)
    assert sum(called_new(source, new, old) for _ in range(100)) >= 98


def test_only_a_fault_of_most_links_leaves_no_room_to_rise():
    assert all(map(leaves_no_room_to_rise, [Count(3, 3), Count(4, 5), Count(7, 12)]))
    assert not any(map(leaves_no_room_to_rise, [Count(), Count(2, 2), Count(3, 4), Count(6, 12)]))
