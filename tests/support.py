"""Helpers that every test may import."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
KNOWN_BUGS = ROOT / "tests" / "known-bugs"
TOOL_PATH = os.pathsep.join(
    [str(ROOT / ".tools" / "bin"), str(Path(sys.executable).parent), os.environ["PATH"]]
)


def missing(what):
    """Skip the test on a developer's machine; in CI, fail it."""
    if os.environ.get("CI"):
        pytest.fail(f"{what} is missing, and CI must install it")
    pytest.skip(f"{what} is missing")


def need(tool):
    return shutil.which(tool, path=TOOL_PATH) or missing(tool)


def linkdet(*args, env=None, timeout=300, **options):
    """Run the CLI as a user would. An internal error fails the test."""
    done = subprocess.run(
        [sys.executable, "-m", "linkdet", *map(str, args)],
        env={**os.environ, **(env or {})},
        capture_output=True,
        text=True,
        timeout=timeout,
        **options,
    )
    assert "Traceback (most recent call last)" not in done.stderr, done.stderr
    assert "a bug in linkdet" not in done.stderr, done.stderr
    return done


def read_report(out):
    return json.loads((Path(out) / "report.json").read_text())


def is_within(old, new):
    """Whether `new` holds all of `old`. It may have more fields."""
    if isinstance(old, dict):
        return all(is_within(value, new[name]) for name, value in old.items())
    if isinstance(old, list):
        return len(old) == len(new) and all(map(is_within, old, new))
    return old == new


def write_files(folder, files):
    for name, content in files.items():
        path = Path(folder) / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return Path(folder)
