"""A race between a linker's own processes is found like one between threads."""

import json
import subprocess
from pathlib import Path

import pytest

from linkdet.native.schedules import SUPPORTED
from planting import findings, scripted
from support import linkdet, need

SOURCE = Path(__file__).with_name("forking_linker.c")
pytestmark = pytest.mark.skipif(not SUPPORTED, reason="the scheduler needs x86-64")


def forking(folder, work, *flags):
    macros = [f"-DWORK={work}", f"-DLINKER={json.dumps(need('ld.bfd'))}"]
    program = folder / "forking-ld"
    subprocess.run(
        [need("cc"), "-w", "-O1", "-g", *flags, *macros, SOURCE, "-o", program], check=True
    )
    return program


def scheduled_links(report):
    return report["cases"][0]["coverage"]["race_links"].get("the scheduler", 0)


@pytest.mark.parametrize(
    ("work", "flags"),
    [("by_mapping", []), ("by_pipe", ["-static-pie"]), ("by_file", []), ("by_ending", [])],
)
def test_it_is_found_and_replays_exactly(check, tmp_path, work, flags):
    done, report = check(forking(tmp_path, work, *flags), "--relinks", 24)
    (finding,) = findings(report)
    assert (done.returncode, finding["exact"]) == (1, True)
    bundle = tmp_path / "linkdet-out" / finding["bundle"]
    done = linkdet("replay", bundle, "--relinks", 10)
    assert (done.returncode, "10 of 10 with" in done.stdout) == (1, True)


def test_a_deadlock_is_a_hang(check, tmp_path):
    done, report = check(forking(tmp_path, "by_hanging"), "--relinks", 24)
    (finding,) = findings(report)
    assert (done.returncode, "hang" in finding["key"], finding["exact"]) == (1, True, True)


def test_a_race_between_the_jobs_of_a_script_is_found(check, tmp_path):
    """No program here has a place for a pause. Without the scheduler, the second job waits."""
    body = 'link || exit; echo a >> out | { [ "$LINKDET_SCHEDULE" ] || cat; echo b >> out; }'
    done, report = check(scripted(tmp_path, body), "--relinks", 60)
    assert (done.returncode, [each["exact"] for each in findings(report)]) == (1, [True])


def test_processes_that_do_not_race_raise_nothing(check, tmp_path):
    done, report = check(forking(tmp_path, "in_own_place"), "--relinks", 24)
    assert (done.returncode, findings(report)) == (0, [])
    assert scheduled_links(report) >= 7


def test_a_wrapper_that_waits_gets_no_scheduled_links(check, tmp_path):
    done, report = check(scripted(tmp_path, "link || exit"), "--relinks", 24)
    assert (done.returncode, scheduled_links(report)) == (0, 0)
