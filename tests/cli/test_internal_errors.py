"""Status 1 means a finding, so a bug or a broken installation must never end with it."""

import os
import subprocess
import sys

import pytest

from support import ROOT, read_report, write_files

RUN = ["run", "--linker", "ld.bfd", "--only", "c-pie"]
# A library that breaks when it is first imported.
BROKEN = {"msgspec.py": "raise BaseException('two\\nlines')"}


def python(folder, *words, **variables):
    env = {name: value for name, value in os.environ.items() if not name.startswith("GITHUB_")}
    env |= {"PYTHONPATH": str(folder), "RUNNER_TEMP": str(folder), **variables}
    command = [sys.executable, *words]
    return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)


@pytest.mark.parametrize("start", [["-m", "linkdet"], [ROOT / "entrypoint.py"]])
def test_the_cli(tmp_path, start):
    done = python(write_files(tmp_path, BROKEN), *start, *RUN)
    (line,) = done.stderr.splitlines()
    assert done.returncode == 2 and "a bug in linkdet" in line and "msgspec.py:1" in line


def test_development_mode_shows_the_traceback(tmp_path):
    done = python(write_files(tmp_path, BROKEN), "-m", "linkdet", *RUN, PYTHONDEVMODE="1")
    assert done.returncode == 2 and "Traceback" in done.stderr


@pytest.mark.parametrize("step", ["retry", "run", "publish"])
def test_the_actions_steps(tmp_path, step):
    code = "from linkdet.github import action; action.Inputs = None; exit(action.main(%r))"
    done = python(tmp_path, "-c", code % step)
    (line,) = (done.stdout + done.stderr).splitlines()
    assert done.returncode == 2 and line.startswith("::error") and "a bug in linkdet" in line


def test_the_run_step_still_leaves_a_report(tmp_path):
    code = "from linkdet.github import action; action._run = None; exit(action.main('run'))"
    assert python(tmp_path, "-c", code, LINKDET_INPUT_MODE="run").returncode == 2
    assert any("TypeError" in read_report(p.parent)["error"] for p in tmp_path.rglob("report.json"))
