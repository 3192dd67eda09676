"""A linker can pin its workers to the CPUs that it is shown, and finds them there."""

import pytest

from linkdet.native.schedules import SUPPORTED, Schedule, ScheduleFiles

PROGRAM = "cpus.c"


def test_workers_are_where_they_were_pinned(under, route, program, case):
    for cpus in (1, 9, 129):
        under(route, {"cpus": cpus}, program, case, str(cpus))


@pytest.mark.skipif(not SUPPORTED, reason="the scheduler needs x86-64")
def test_so_they_are_under_the_scheduler(under, compiled, case, tmp_path):
    files = ScheduleFiles(tmp_path, Schedule(time=1))
    under("tracer", {"cpus": 9}, compiled(PROGRAM), case, "9", env=files.variables)
    assert files.read().inexact is None
