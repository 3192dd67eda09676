"""Whole runs with planted linkers: what the helpers do decides the exit status."""

import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from planting import check, findings, planted
from support import need

FAULTS = ("-include", Path(__file__).parent / "programs" / "faults.h")
NEXT_YEAR = f"{int(time.time()) + 365 * 86400}L"
STAMPS_DATE = f"time(0) > {NEXT_YEAR}"
# The planted linker frees nothing.
NO_LEAK_CHECK = {"ASAN_OPTIONS": "detect_leaks=0"}


@pytest.fixture
def run(tmp_path, seed):
    def run_(fault, *flags, env=None):
        linker = planted(tmp_path, fault, *FAULTS, *flags)
        done, report = check(tmp_path, linker, "--relinks", 24, "--seed", seed, env=env)
        triggers = [name for finding in findings(report) for name in finding["triggers"]]
        return done.returncode, triggers

    return run_


@pytest.mark.parametrize("flags", [[], ["-static"]], ids=["dynamic", "static"])
@pytest.mark.parametrize("block", ["aligned_alloc(64, 64000)", "realloc(calloc(8, 8), 64000)"])
def test_garbage_from_any_function_is_found(run, block, flags):
    assert run(f"holds_garbage({block})", "-fno-builtin", *flags) == (1, ["heap"])


@pytest.mark.parametrize(
    "seconds", ["seconds_on(CLOCK_TAI)", "seconds_without_libc()", "time_of(file)"]
)
def test_a_date_from_any_source_is_found(run, seconds):
    assert run(f"{seconds} > {NEXT_YEAR}") == (1, ["clock"])


@pytest.mark.parametrize("flags", [[], ["-static"]], ids=["dynamic", "static"])
def test_a_linker_that_waits_stays_green(run, flags):
    assert run("waits_wrongly()", *flags) == (0, [])


def test_a_healthy_linker_with_address_sanitizer_stays_green(run):
    assert run("waits_wrongly()", "-fsanitize=address", env=NO_LEAK_CHECK) == (0, [])


def test_a_linker_with_address_sanitizer_is_caught_and_the_script_shows_it(run, tmp_path):
    fault = f"free(rest), {STAMPS_DATE}"
    assert run(fault, "-fsanitize=address") == (1, ["clock"])
    (script,) = tmp_path.glob("linkdet-out/**/repro.sh")
    assert subprocess.run(["sh", script], capture_output=True).returncode == 1


def test_a_cache_that_cannot_run_programs_hides_nothing(run, helpers, tmp_path):
    for file in shutil.copytree(helpers.folder, tmp_path / "cache" / helpers.folder.name).iterdir():
        file.chmod(0o644)
    assert run(STAMPS_DATE, env={"LINKDET_CACHE": str(tmp_path / "cache")}) == (1, ["clock"])


def test_without_helpers_a_run_is_not_green(run, tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin" / "cc").symlink_to(need("false"))
    env = {"LINKDET_CACHE": str(tmp_path / "cache"), "PATH": f"{tmp_path}/bin:{os.environ['PATH']}"}
    assert run(STAMPS_DATE, env=env) == (2, [])
