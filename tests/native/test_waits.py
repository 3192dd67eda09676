"""No wait ends early, late or with EINTR because of another clock or of pauses."""

import pytest

from linkdet.conditions.clock import SHIFTS

pytestmark = pytest.mark.slow

PROGRAM = "waits.c"
REQUESTS = [
    {"clock_shift": SHIFTS["later"]},
    {"clock_shift": SHIFTS["earlier"], "delay": 100, "seed": 1},
    {"clock_at": 1_700_000_000, "delay": 50, "aim": 300, "seed": 2},
]


def test_a_wait_is_undisturbed(under, route, program, case):
    for request in REQUESTS:
        assert under(route, request, program, case)[1].threads
