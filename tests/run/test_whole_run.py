"""A run does the same links on every machine, explains each fault once, and keeps its deadline."""

import os
import signal
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import pytest

from planting import PROFILE, SPEC, findings, planted, scripted, small_case
from run.test_breakdowns import wait_for
from support import linkdet, read_report, write_files


def run(folder, linker, *args, cases=3, spec=SPEC):
    for number in range(cases):
        small_case(folder / f"cases/{number}", spec + f'env.CASE = "{number}"\n')
    write_files(folder, {"linkdet.toml": PROFILE})
    done = linkdet("run", "--linker", linker, "--fixtures", "cases", *args, cwd=folder)
    return done, read_report(folder / "linkdet-out")


def test_each_link_gets_the_same_mixes_whatever_the_speed_and_the_jobs(tmp_path):
    def calls(pause, jobs):
        log = tmp_path / f"{jobs}.log"
        asked = ", ".join(f'getenv("{name}")' for name in ("CASE", "TZ", "LINKDET_HEAP"))
        line = f'"%s %s %s %d %d %d %d\\n", {asked}, threads, mapped, had_output, cpus()'
        note = f'dprintf(open("{log}", O_WRONLY | O_APPEND | O_CREAT, 0666), {line})'
        done, _ = run(
            tmp_path, planted(tmp_path, f"({note}, usleep({pause}), 0)"), "--jobs", jobs, cases=2
        )
        by_case = defaultdict(list)
        for each in log.read_text().splitlines():
            by_case[each.split()[0]].append(each)
        assert done.returncode == 0 and len(by_case["1"]) > 100
        return by_case

    assert calls(0, 1) == calls(20_000, 2)


def test_a_fault_of_every_case_is_explained_once_and_listed_in_all(tmp_path):
    done, report = run(tmp_path, planted(tmp_path, "mapped"), "--relinks", 12, cases=5)
    found = findings(report)
    assert (done.returncode, [f["triggers"] for f in found]) == (1, [["backing"]] * 5)
    assert all(finding["offset"] for finding in found)
    assert [bool(finding["bundle"]) for finding in found] == [True, *[False] * 4]
    explained, *others = (case["links"] for case in report["cases"])
    assert max(others) < explained / 2
    assert done.stdout.count("replay   linkdet replay") == 1


def test_another_fault_in_another_case_gets_its_own_explanation(tmp_path):
    linker = planted(tmp_path, '*getenv("CASE") == 49 ? had_output : mapped')
    report = run(tmp_path, linker, "--relinks", 12)[1]
    assert [bool(finding["bundle"]) for finding in findings(report)] == [True, True, False]


def test_many_differing_files_of_one_link_get_one_bundle(tmp_path):
    linker = scripted(tmp_path, 'link; for n in $(seq 30); do echo "$TZ" > side-$n.txt; done')
    found = findings(run(tmp_path, linker, "--relinks", 4, cases=1)[1])
    assert (len(found), sum(bool(finding["bundle"]) for finding in found)) == (30, 1)


HANGS = 'getenv("CASE") && *getenv("CASE") == 49 && sleep(600)'


@pytest.mark.parametrize(("fault", "status"), [(HANGS, 2), (f"{HANGS} || mapped", 1)])
def test_a_deadline_ends_a_run_whose_linker_hangs(tmp_path, fault, status):
    args = ("--deadline", "12s", "--jobs", 1, "--relinks", 4)
    done, report = run(tmp_path, planted(tmp_path, fault), *args, spec=SPEC + "timeout = 600\n")
    assert (done.returncode, "2 cases left: 1, 2" in done.stdout) == (status, True)
    assert [case["status"] for case in report["cases"]][1:] == ["error", "error"]
    assert [bool(finding["bundle"]) for finding in findings(report)] == [True] * (status == 1)


def test_a_deadline_that_is_kept_changes_nothing(tmp_path):
    done, report = run(tmp_path, planted(tmp_path, "0"), "--deadline", "1h", "--relinks", 2)
    assert (done.returncode, report["warnings"]) == (0, [])


def test_a_deadline_ends_a_linker_that_hangs_before_any_case(tmp_path):
    linker = write_files(tmp_path, {"ld": "#!/bin/sh\nexec sleep 600\n"}) / "ld"
    linker.chmod(0o755)
    done, report = run(tmp_path, linker, "--deadline", "1s")
    assert (done.returncode, "deadline" in report["error"]) == (2, True)


def test_the_linker_of_a_killed_worker_is_ended(tmp_path):
    small_case(tmp_path / "small")
    linker = scripted(
        tmp_path, f"echo $$ > {tmp_path}/new; mv {tmp_path}/new {tmp_path}/pid; exec sleep 600"
    )
    command = [sys.executable, "-m", "linkdet", "run", "--linker", linker, "--fixtures", "small"]
    with subprocess.Popen(command, cwd=tmp_path) as main:
        wait_for((tmp_path / "pid").exists)
        (worker,) = Path(f"/proc/{main.pid}/task/{main.pid}/children").read_text().split()
        os.kill(int(worker), signal.SIGKILL)
    assert main.returncode == 2
    assert not Path("/proc", (tmp_path / "pid").read_text().strip()).exists()


def test_very_many_allowances_are_searched_and_the_unused_ones_counted(tmp_path, check):
    entries = (f'[[allow]]\nreason = "r"\nkey = "elf:.s{n}:*"\n' for n in range(40_000))
    config = "".join(entries) + '[[allow]]\nreason = "r"\nkey = "elf:.data:*"\n'
    done, report = check(planted(tmp_path, "mapped"), "--relinks", 4, config=config)
    assert (done.returncode, len(report["unused_allowances"])) == (0, 40_000)
    assert "39,980 more" in done.stdout
