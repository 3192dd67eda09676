"""Whether a real race is called old or new, run after run."""

from pathlib import Path

from benchmarks.inputs import known_bug
from benchmarks.known_bugs import RUNS, repeat
from benchmarks.measure import say


def run(folder: Path) -> None:
    case = known_bug(folder, "lld-nocombreloc-order")
    for baseline, status in (("ld.lld-19", 0), ("ld.lld-22", 1)):
        results = repeat(case, "ld.lld-19", "--baseline", baseline)
        right = sum(cost.status == status and any(report.findings()) for cost, report in results)
        say(f"ld.lld-19 against {baseline}: found, and exit {status}", f"{right} of {RUNS}")
