"""Running this tree and an earlier release alike, with the CPU of every process counted."""

import json
import os
import resource
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from benchmarks.measure import measure
from linkdet.system import process
from linkdet.system.outcome import Outcome

ROOT = Path(__file__).resolve().parents[1]
RELEASE = "92ec7a0"


class Run(NamedTuple):
    wall: float
    cpu: float
    links: int
    cases: int


def linkers() -> list[str]:
    return os.environ.get("LINKERS", "ld.lld-22 mold-2.40.4 wild").split()


def trees(folder: Path) -> dict[str, Path]:
    measure("git", "archive", "--prefix=release/", "-o", folder / "release.tar", RELEASE, cwd=ROOT)
    measure("tar", "xf", "release.tar", cwd=folder)
    return {RELEASE: folder / "release", "now": ROOT}


def with_cpu(argv: Sequence[str], cwd: Path, **env: str) -> tuple[Outcome, float]:
    """mold and wild leave their work to a child that they do not wait for."""
    with process.contained():
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        outcome = process.run(argv, env={**os.environ, **env}, cwd=cwd, timeout=3600)
        return outcome, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def run_of(tree: Path, folder: Path, linker: str, *args: str) -> Run:
    out = folder / f"out-{tree.name}"
    argv = [sys.executable, "-m", "linkdet", "run", "--linker", linker, "--out", str(out), *args]
    # An installed package has its bytecode, so a tree's first run must leave some.
    bytecode = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": f"{folder}/bytecode"}
    outcome, cpu = with_cpu(argv, folder, PYTHONPATH=str(tree / "harness"), **bytecode)
    if outcome.status not in (0, 1):
        raise SystemExit(f"linkdet in {tree} {outcome.describe()}")
    cases = json.loads((out / "report.json").read_text())["cases"]
    linked = sum(case["status"] != "skipped" for case in cases)
    return Run(outcome.seconds, cpu, sum(case["links"] for case in cases), linked)
