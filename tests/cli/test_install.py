"""linkdet works outside its checkout, bundled cases and C helpers included."""

import subprocess
import sys

import pytest

from support import ROOT, need, read_report


def from_wheel(folder):
    command = [sys.executable, "-m", "build", "--outdir", folder / "dist", ROOT]
    subprocess.run(command, check=True)
    return next((folder / "dist").glob("*.whl"))


def from_git(_folder):
    need("git")
    return f"git+{ROOT.as_uri()}"


@pytest.mark.slow
@pytest.mark.parametrize("source", [from_wheel, from_git])
def test_installed_elsewhere(tmp_path, source):
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    programs = tmp_path / "venv/bin"
    subprocess.run([programs / "pip", "install", "--no-compile", source(tmp_path)], check=True)
    command = [programs / "linkdet", "run", "--linker", "ld", "--only", "c-*"]
    assert subprocess.run(command, cwd=tmp_path).returncode == 0
    cases = read_report(tmp_path / "linkdet-out")["cases"]
    assert len(cases) >= 4
    assert all("clock" in case["coverage"]["conditions"] for case in cases)
