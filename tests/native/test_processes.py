"""A linker's processes are scheduled like its threads."""

import pytest

from linkdet.binary.functions import function_entries
from linkdet.native.schedules import ALL_DECISIONS, SUPPORTED, Probe, Schedule

PROGRAM = "processes.c"
PLAIN = Schedule(time=1)
needs_scheduler = pytest.mark.skipif(not SUPPORTED, reason="the scheduler needs x86-64")


def test_processes_side_by_side_count_as_threads(under, route, program, case):
    assert under(route, {}, program, case)[1].threads


@pytest.mark.parametrize("name", ["wrapper", "early_exit"])
def test_a_parent_that_only_waits_does_not(under, route, program, name):
    assert not under(route, {}, program, name)[1].threads


def test_nor_does_a_script_that_runs_one_program_after_another(under, route):
    for shell in ("sh", "bash"):
        script = 'name=$(basename "$0"); echo "$name" > log; cat log; cat log'
        assert not under(route, {}, shell, "-c", script)[1].threads
        assert under(route, {}, shell, "-c", "sleep 1 & cat log; kill $!; wait")[1].threads


@needs_scheduler
def test_seeds_give_other_orders_and_each_the_same_every_time(scheduled, compiled, case):
    orders = set()
    for seed in range(9):
        schedule = Schedule(time=1, seed=seed, decides=(0, ALL_DECISIONS * bool(seed)))
        first, second = (scheduled(schedule, compiled(PROGRAM), case) for _ in range(2))
        assert first == second
        printed, trace = first
        assert sorted(printed.strip()) == list("abc")
        assert (trace.inexact, trace.failed, trace.deadlocked) == (None, None, False)
        orders.add(printed)
    assert len(orders) > 1


@needs_scheduler
def test_the_program_that_forks_is_the_linker_unless_it_is_a_shell(scheduled, compiled):
    program = str(compiled(PROGRAM))
    probe = Probe({program: function_entries(program).addresses})
    _, trace = scheduled(PLAIN, "sh", "-c", f"{program} mapping; /bin/true", probe=probe)
    assert trace.modules[0] == program
    assert any(visit.beside and visit.thread > 1 for visit in trace.visits)
    _, trace = scheduled(PLAIN, "sh", "-c", f"echo | cat; {program} wrapper; exit")
    assert trace.modules[0] == program


@needs_scheduler
def test_processes_that_wait_for_each_other_are_a_deadlock(scheduled, compiled):
    _, trace = scheduled(PLAIN, compiled(PROGRAM), "deadlock", passes=False)
    assert (trace.deadlocked, trace.failed) == (True, None)


@needs_scheduler
def test_what_the_linker_leaves_behind_is_none(scheduled, compiled):
    _, trace = scheduled(PLAIN, compiled(PROGRAM), "daemon", grace=0.2)
    assert (trace.deadlocked, trace.failed) == (False, None)
