"""Timing whole processes."""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from linkdet.report.load import load_report
from linkdet.report.model import Report

LINKDET = Path(sys.executable).with_name("linkdet")


@dataclass
class Cost:
    wall: float
    # Of the process and all that it waited for.
    cpu: float
    megabytes: float
    status: int
    output: str


def measure(*argv: object, cwd: Path | None = None, allowed: tuple[int, ...] = (0,)) -> Cost:
    with tempfile.TemporaryFile() as output:
        started = time.perf_counter()
        child = subprocess.Popen([str(word) for word in argv], cwd=cwd, stdout=output)
        _, status, usage = os.wait4(child.pid, 0)
        wall, child.returncode = time.perf_counter() - started, os.waitstatus_to_exitcode(status)
        output.seek(0)
        text = output.read(1 << 20).decode(errors="replace")
    if child.returncode not in allowed:
        raise SystemExit(f"{argv[:6]} exited with status {child.returncode}:\n{text[-2000:]}")
    cpu = usage.ru_utime + usage.ru_stime
    return Cost(wall, cpu, usage.ru_maxrss * 1024 / 1e6, child.returncode, text)


def best_of(times: int, *argv: object, allowed: tuple[int, ...] = (0,)) -> Cost:
    return min((measure(*argv, allowed=allowed) for _ in range(times)), key=lambda cost: cost.cpu)


def check(linker: object, *args: object, out: Path | None = None) -> tuple[Cost, Report]:
    with tempfile.TemporaryDirectory() as scratch:
        out = out or Path(scratch)
        command = sys.executable, "-m", "linkdet", "run", "--linker", linker, "--out", out
        cost = measure(*command, *args, allowed=(0, 1, 2))
        return cost, load_report(out)


def say(label: str, figure: str) -> None:
    print(f"{label:<58} {figure}", flush=True)
