"""Each question of `machine` gets another answer, the others keep theirs, and all hold together."""

import os
import time

from linkdet.conditions.base import Launch
from linkdet.conditions.machine import PARTS
from linkdet.report.faults import MACHINE_PARTS

PROGRAM = "facts.c"


def requests():
    for part in (part for part in PARTS if part.native):
        for value in part.values(None):
            for words in (value, *part.narrower(value)):
                part.apply(words, launch := Launch(), None)
                yield launch.request


def test_only_what_is_asked_for_changes(under, route, program, tmp_path):
    (tmp_path / "input").write_text("text")
    os.utime(tmp_path / "input", (1000, 1000))
    env = {"UPTIME": str(int(time.clock_gettime(time.CLOCK_BOOTTIME)))}

    def facts(request):
        return under(route, request, program, env=env)[0].stdout.decode().splitlines()

    usual = facts({})
    for request in requests():
        for before, now in zip(usual, facts(request), strict=True):
            assert (before != now) == (before.split()[0] in request), (request, now)
        assert request.keys() <= {line.split()[0] for line in usual}


def test_reports_know_the_parts():
    assert tuple(part.name for part in PARTS) == MACHINE_PARTS
