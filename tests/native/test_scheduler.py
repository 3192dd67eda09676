"""The scheduler by itself, on small programs."""

import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

from linkdet.binary.functions import function_entries
from linkdet.native.schedules import (
    ALL_DECISIONS,
    SUPPORTED,
    Point,
    Probe,
    Schedule,
    ScheduleFiles,
    read_trace,
    stopped_thread,
)
from support import need

PROGRAM = "threads.c"
PLAIN = Schedule(time=1_700_000_000)
pytestmark = pytest.mark.skipif(not SUPPORTED, reason="the scheduler needs x86-64")


def entry(module, name):
    functions = function_entries(module)
    symbols = list(map(functions.symbol, range(len(functions))))
    return functions.addresses[symbols.index(name.encode())]


def pausing(module, hit=1, **fields):
    point = Point(str(module), entry(module, "work"), hit)
    return Schedule(time=PLAIN.time, points=(point,), **fields)


def test_a_schedule_gives_the_same_run_every_time(scheduled, compiled, case):
    program = compiled(PROGRAM)
    seeded = pausing(program, hit=2, seed=5, decides=(0, ALL_DECISIONS))
    for schedule in (PLAIN, pausing(program), seeded):
        first, second = (scheduled(schedule, program, case) for _ in range(2))
        assert first == second
        printed, trace = first
        assert set(printed.split()[-1]) == set("abc")
        assert (trace.inexact, trace.failed) == (None, None)


@pytest.mark.parametrize("flags", [["-static"], ["-static-pie"], ["-no-pie"], ["-pie"]])
def test_every_kind_of_program_gets_fixed_addresses_and_can_be_paused(scheduled, compiled, flags):
    program = compiled(PROGRAM, *flags)
    assert len({scheduled(PLAIN, program, "addresses")[0] for _ in range(3)}) == 1
    assert scheduled(PLAIN, program, "unlocked")[0] == "aaaabbbbcccc\n"
    assert scheduled(pausing(program, hit=3), program, "unlocked")[0] == "aabbbbccccaa\n"


def test_addresses_do_not_follow_the_environment(scheduled, compiled):
    command = [compiled(PROGRAM), "addresses"]
    longer = [need("env"), f"PADDING={'x' * 5000}", *command]
    assert scheduled(PLAIN, *command)[0] == scheduled(PLAIN, *longer)[0]


def test_threads_can_be_paused_in_a_shared_library(scheduled, compiled, tmp_path):
    library = compiled(PROGRAM, "-shared", "-fPIC", "-DLIBRARY")
    (tmp_path / "main.c").write_text("int main(int n, char **v) { return run_case(v[1]); }")
    build = [need("cc"), "-w", "-std=gnu89", "main.c", library, "-o", "main"]
    subprocess.run(build, cwd=tmp_path, check=True)
    printed, trace = scheduled(pausing(library), "./main", "unlocked")
    assert printed == "bbbbccccaaaa\n"
    assert trace.modules[0] == str(tmp_path / "main")
    assert str(library) in trace.modules


def test_a_pause_survives_a_fork(scheduled, compiled):
    program = compiled(PROGRAM)
    printed, trace = scheduled(pausing(program, hit=5), program, "fork")
    assert [pause.thread for pause in trace.pauses] == [2]
    assert sorted(printed.strip()) == sorted("abc" * 4)


def test_seeds_give_other_orders(scheduled, compiled):
    schedules = (Schedule(time=1, seed=seed, decides=(0, ALL_DECISIONS)) for seed in range(8))
    assert len({scheduled(each, compiled(PROGRAM), "barrier")[0] for each in schedules}) > 3


def test_steps_move_a_pause_past_an_instruction(scheduled, compiled):
    program = compiled(PROGRAM)
    points = (Point(str(program), entry(program, "work"), steps=steps) for steps in (1, 20))
    orders = [scheduled(Schedule(time=1, points=(p,)), program, "unlocked")[0] for p in points]
    assert orders == ["bbbbccccaaaa\n", "abbbbccccaaa\n"]


def test_watching_lists_the_functions_and_changes_nothing(scheduled, compiled):
    program = compiled(PROGRAM)
    probe = Probe({str(program): function_entries(program).addresses})
    printed, trace = scheduled(PLAIN, program, "mutex", probe=probe)
    plain = scheduled(PLAIN, program, "mutex")
    assert (printed, trace.turns) == (plain[0], plain[1].turns)
    beside = {visit.address: visit.beside for visit in trace.visits}
    assert (beside[entry(program, "main")], beside[entry(program, "work")]) == (False, True)
    assert entry(program, "spinning") not in beside


def test_a_decision_by_real_time_is_admitted(scheduled, compiled):
    printed, trace = scheduled(PLAIN, compiled(PROGRAM), "counting_spin")
    assert len(printed.strip()) == 12
    assert trace.inexact


@pytest.mark.parametrize("name", ["deadlock", "endless_sleeps", "endless_yields", "endless_spin"])
def test_a_deadlock_ends_the_link(scheduled, compiled, name):
    _, trace = scheduled(PLAIN, compiled(PROGRAM), name, passes=False)
    assert (trace.deadlocked, trace.failed) == (True, None)


@pytest.mark.parametrize("name", ["alarm", "counted_polls", "long_sleep", "crash", "error"])
def test_a_long_wait_a_crash_and_an_error_are_no_deadlock(scheduled, compiled, name):
    printed, trace = scheduled(
        PLAIN, compiled(PROGRAM), name, passes=name not in ("crash", "error")
    )
    assert (len(printed.strip()), trace.deadlocked, trace.failed) == (12, False, None)


@pytest.mark.parametrize("name", ["condition", "fork"])
def test_a_program_that_is_left_stopped_can_go_on(helpers, compiled, tmp_path, name):
    program = compiled(PROGRAM)
    schedule = pausing(program, hit=6)
    files = ScheduleFiles(tmp_path, schedule, Probe(focus=schedule.points[0], stop=True))
    command = [*helpers.reach("tracer", {}, {})[0], program, name]
    with subprocess.Popen(command, env=files.variables, stdout=subprocess.PIPE) as tracer:
        try:
            while not (ids := stopped_thread(tmp_path)):
                assert tracer.poll() is None
                time.sleep(0.02)
            status = Path(f"/proc/{ids[0]}/task/{ids[1]}/status")
            while "T (stopped)" not in status.read_text():
                time.sleep(0.02)
            assert "TracerPid:\t0\n" in status.read_text()
            os.kill(ids[0], signal.SIGCONT)
            printed = tracer.communicate(timeout=60)[0]
            assert (tracer.returncode, sorted(printed)) == (0, sorted(b"abc" * 4 + b"\n"))
        finally:
            tracer.kill()


@pytest.mark.parametrize("text", ["", "visit 9 zz\npause\n", "end " + "9" * 5000, "end ²"])
def test_a_trace_that_the_linker_has_spoilt_is_harmless(text):
    trace = read_trace(text, ["module"])
    assert (trace.visits, trace.pauses) == ((), ())
