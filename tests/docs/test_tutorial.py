"""The tutorial's commands work, from its second step on. The first one installs."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from docs.manual import blocks, text_of
from support import TOOL_PATH, need, read_report

TUTORIAL = text_of("docs/tutorial.md")
_INSTALL, FIND, REPLAY, DEBUG, GDB, REDUCE, TEST, OWN_TESTS, INIT, AGAIN = blocks(TUTORIAL, "sh")
KEY = "elf:section-order:reordered"
# Stops short of the exit, since gdb 13 can abort when threads die while it handles their events.
TO_THE_EXIT = (
    r"""-ex 'catch syscall exit_group' -ex continue -ex 'printf "status %d\n", $rdi' -ex kill"""
)


def start(script, folder):
    return subprocess.Popen(
        ["bash", "-e", "-c", script],
        cwd=folder,
        env={**os.environ, "PATH": TOOL_PATH},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def run(script, folder, *statuses):
    with start(script, folder) as process:
        output = process.stdout.read()
    assert process.returncode in statuses, output
    return output


def the_race(folder):
    (case,) = read_report(folder / "linkdet-out")["cases"]
    return next(finding for finding in case["findings"] if KEY in finding["key"])


def debug(folder):
    need("gdb")
    with start(f"exec {DEBUG}", folder) as replay:
        try:
            said = next(line for line in replay.stdout if "is stopped" in line)
            process, thread = re.findall(r"\d+", said)
            command = GDB.replace("PROCESS", process).replace("THREAD", thread).strip()
            shown = run(f"{command} -batch -nx {TO_THE_EXIT}", folder, 0, 1)
        finally:
            replay.terminate()
    # Yama lets only root attach.
    if "Operation not permitted" not in shown:
        assert re.search(r"call to syscall exit_group.*\nstatus 0\n", shown, re.DOTALL), shown


@pytest.mark.slow
def test_the_tutorial(tmp_path):
    (tmp_path / "mold").symlink_to(Path(need("mold-2.40.4")).resolve().parents[1])

    run(FIND, tmp_path, 1)
    race = the_race(tmp_path)
    assert race["triggers"] == ["threads"]
    assert KEY in run(REPLAY, tmp_path, 1)
    # Naming the code has a time limit, which a busy machine may use up.
    if race["source"] and race["source"]["raced"]:
        debug(tmp_path)

    run(REDUCE, tmp_path, 0)
    # The script depends on real threads, which may never lose the race.
    assert re.search(r"differ|^\Z", run(TEST, tmp_path, 0, 1))

    run(OWN_TESTS, tmp_path, 0)
    (case,) = read_report(tmp_path / "linkdet-out")["cases"]
    assert (case["name"], case["status"]) == ("hello.hello", "deterministic")

    # One relink is enough to try the commands; tests/init has what they do with a fault.
    run(INIT.replace("--relinks 12", "--relinks 1"), tmp_path, 0)
    assert "fixtures: regression" in (tmp_path / ".github/workflows/linkdet.yml").read_text()
    run(AGAIN.replace("--relinks 12", "--relinks 1"), tmp_path, 0)
