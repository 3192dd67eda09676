import os
import time

import pytest

from linkdet.conditions.clock import SHIFTS

PROGRAM = "clock.c"
STOPPED = 1_700_000_000
# CLOCK_TAI is ahead by the leap seconds, where the kernel was told them.
LEAP_SECONDS = 40


@pytest.fixture
def told(under, route, program):
    return lambda request, *words: tuple(
        map(int, under(route, request, program, *words)[0].stdout.split())
    )


def test_every_way_to_the_time_of_day_is_moved(told, case):
    for shift in (0, *SHIFTS.values()):
        before = time.time()
        seconds = told({"clock_shift": shift}, case)[0]
        assert before - 2 < seconds - shift < time.time() + LEAP_SECONDS
    first, second = (told({"clock_at": STOPPED}, case) for _ in range(2))
    assert first == second
    assert 0 <= first[0] - STOPPED <= (LEAP_SECONDS if case == "tai" else 0)


def test_each_part_of_a_stopped_fraction_follows_the_second(told):
    seconds = [STOPPED, STOPPED + 1, *(STOPPED + shift for shift in SHIFTS.values())]
    fractions = [told({"clock_at": second}, "realtime")[1] for second in seconds]
    for unit in (1, 1000, 1_000_000):
        assert len({fraction // unit % 1000 for fraction in fractions}) == len(seconds)


@pytest.mark.parametrize("request_", [{"clock_at": STOPPED}, {"clock_shift": SHIFTS["later"]}])
def test_the_monotonic_clock_and_the_inputs_times_stay(told, tmp_path, request_):
    before = time.monotonic()
    seconds, fraction = told(request_, "monotonic")
    assert before <= seconds + fraction / 1e9 <= time.monotonic()
    source = tmp_path / "a.o"
    source.touch()
    assert told(request_, "input", source) == divmod(source.stat().st_mtime_ns, 10**9)
    os.utime(source, (4_000_000_000, 4_000_000_000))
    assert told(request_, "input", source) == (4_000_000_000, 0)


def test_a_program_that_watches_a_stopped_clock_does_not_hang(under, route, program):
    assert under(route, {"clock_at": STOPPED}, program, "next-second")[0].ok
