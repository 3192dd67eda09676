"""However a run is told to stop, the linker ends, scratch files go, and the report is written."""

import os
import pty
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from support import need, read_report, write_files

CASE = 'compile = "as a.s -o a.o"\nlink = "a.o -o {}"\ntimeout = 600\n'
LINKER = """#!/bin/sh
case "$*" in *stuck*) echo $$ > "$0.new"; mv "$0.new" "$0.pid"; exec sleep 600;; esac
exec {} "$@"
"""


def start_stuck_run(folder, *wrapper, **options):
    """Return a run whose first case has passed, once the linker hangs in its second."""
    files = {"ld": LINKER.format(need("ld.bfd")), "scratch/.keep": ""}
    for name in ("done", "stuck"):
        files[f"cases/{name}/test.toml"] = CASE.format(name)
        files[f"cases/{name}/a.s"] = ".globl _start\n_start: .long 0\n"
    write_files(folder, files)
    (folder / "ld").chmod(0o755)
    arguments = ["run", "--linker=./ld", "--fixtures=cases", "--jobs=1", "--relinks=2"]
    run = subprocess.Popen(
        [*wrapper, sys.executable, "-m", "linkdet", *arguments],
        cwd=folder,
        env={**os.environ, "TMPDIR": str(folder / "scratch")},
        start_new_session=True,
        **options,
    )
    while not (folder / "ld.pid").exists():
        assert run.poll() is None
        time.sleep(0.05)
    return run


def assert_ended_tidily(folder, run, name):
    assert run.wait(120) == 2
    report = read_report(folder / "linkdet-out")
    assert report["error"] == f"interrupted by {name}"
    assert report["cases"][0]["status"] == "deterministic"
    assert (folder / "linkdet-out/junit.xml").exists()
    assert not Path("/proc", (folder / "ld.pid").read_text().strip()).exists()
    assert os.listdir(folder / "scratch") == [".keep"]


def test_sigquit_to_the_whole_group_ends_a_run_tidily(tmp_path):
    run = start_stuck_run(tmp_path)
    os.killpg(run.pid, signal.SIGQUIT)
    assert_ended_tidily(tmp_path, run, "SIGQUIT")


@pytest.fixture
def hang_ups_are_heard():
    """Also when the tests themselves run under nohup."""
    previous = signal.signal(signal.SIGHUP, signal.SIG_DFL)
    yield
    signal.signal(signal.SIGHUP, previous)


def test_a_terminal_that_hangs_up_ends_a_run_tidily(tmp_path, monkeypatch, hang_ups_are_heard):
    # No line of progress, which would fill a terminal that nobody reads.
    monkeypatch.setenv("TERM", "dumb")
    ours, theirs = pty.openpty()
    run = start_stuck_run(tmp_path, stdout=theirs, stderr=theirs)
    os.close(theirs)
    os.close(ours)
    os.killpg(run.pid, signal.SIGHUP)
    assert_ended_tidily(tmp_path, run, "SIGHUP")


def test_under_nohup_a_hang_up_is_ignored(tmp_path):
    run = start_stuck_run(tmp_path, need("nohup"), stdout=subprocess.DEVNULL)
    os.killpg(run.pid, signal.SIGHUP)
    run.terminate()
    assert_ended_tidily(tmp_path, run, "SIGTERM")
