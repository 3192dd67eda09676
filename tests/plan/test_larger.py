"""Which generated cases are tried at a larger size."""

from collections import Counter

from linkdet.plan.larger import Candidate, Contact, to_enlarge

SORT, FOLD, NEW = ("out.cc", 1), ("icf.cc", 1), ("out.cc", 50)


def candidate(name, kinds, *functions, near=1):
    files = Counter({file: near for file, _ in functions})
    return Candidate(name, tuple(kinds.split()), Contact(frozenset(functions), files))


CASES = [
    candidate("far", "names", SORT),
    candidate("near", "names", SORT, near=9),
    candidate("hardly grows", "circles", SORT, near=99)._replace(growth=0.2),
    candidate("other kind", "pointers", SORT),
    candidate("folds", "twins calls", FOLD),
    candidate("unrelated", "bulk"),
]


def test_each_function_gets_a_case_before_other_kinds_get_their_turn():
    unreached = {SORT: 1, FOLD: 1}
    assert to_enlarge(unreached, CASES, 3) == ["near", "folds", "other kind"]
    assert to_enlarge(unreached, CASES[::-1], 3) == ["near", "folds", "other kind"]


def test_only_cases_that_run_the_function_are_tried():
    assert to_enlarge({FOLD: 1}, CASES, 9) == ["folds"]
    assert to_enlarge({}, CASES, 9) == []


def test_a_function_that_never_ran_is_looked_for_near_the_other_changes():
    assert to_enlarge({NEW: 1}, CASES, 1) == ["near"]
