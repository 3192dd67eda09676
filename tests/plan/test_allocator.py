"""How many relinks each case gets, and which case explains a fault."""

import itertools
import random

from linkdet.plan import allocator
from linkdet.plan.allocator import Demand
from linkdet.plan.claims import Bid, Claims, FaultKind

KIND, OTHER = (FaultKind(key, frozenset(), "failure", None) for key in "ab")


def test_a_few_cases_get_the_most_and_a_whole_suite_shares_by_weight():
    assert allocator.extra_relinks([Demand("alone", 1, 1)], 24) == {"alone": 150}
    demands = [Demand("plain", 1, 1), Demand("dear", 1, 4), Demand("changed", 1, 1, True)]
    extra = allocator.extra_relinks([*demands, Demand("heavy", 30, 1)], 9000)
    assert extra == {"plain": 10, "dear": 2, "changed": 80, "heavy": 150}


def test_the_cases_that_get_more_do_not_depend_on_which_ends_first():
    demands = [Demand(str(n), 1 + n % 3, 1) for n in range(300)]
    for seed in range(5):
        kept = []
        for demand in random.Random(seed).sample(demands, len(demands)):
            kept = allocator.most_deserving([*kept, demand], 7)
        assert kept == allocator.most_deserving(demands, 7) != allocator.most_deserving(demands, 8)


def test_recorded_links_share_their_floors_only_when_there_are_very_many():
    assert [*map(allocator.recorded_floor, (0, 250, 500, 2000, 10**6))] == [None, None, 12, 3, 2]


def test_the_cheapest_case_that_shows_a_fault_often_explains_it():
    bids = [Bid(True, 1, "once"), Bid(False, 9, "large"), Bid(False, 2, "small")]
    for order in itertools.permutations(bids):
        claims = Claims()
        for bid in order:
            claims.add({KIND: bid})
        claims.close()
        claims.add({KIND: Bid(False, 1, "late"), OTHER: Bid(False, 1, "late")})
        assert (claims.case_of(KIND), claims.of_others("small")) == ("small", {OTHER})
