"""Whether a linker with known faults stays green, after `init` and against itself as a baseline.

LINKERS names the linkers, and SEEDS is how many new seeds to try in each way.
"""

import os
from pathlib import Path

from benchmarks.measure import LINKDET, check, measure, say
from linkdet.report.model import CaseResult, Report

NEW_SEEDS = range(100, 100 + int(os.environ.get("SEEDS", "10")))


def share_of_faults(report: Report) -> float:
    """The links that cases with a finding make beyond their relinks, over all links."""
    beyond = sum(_links(c) - c.coverage.relinks for c in report.cases if c.findings and c.coverage)
    return beyond / sum(map(_links, report.cases))


def _links(case: CaseResult) -> int:
    return case.links + case.baseline_links


def run(folder: Path) -> None:
    for linker in os.environ.get("LINKERS", "mold-2.40.4 wild").split():
        (folder / linker).mkdir()
        cost = measure(LINKDET, "init", "--linker", linker, cwd=folder / linker)
        say(f"{linker}: init", f"{cost.wall:.0f} s")
        ways = {"--config": folder / linker / "linkdet.toml", "--baseline": linker}
        for seed in NEW_SEEDS:
            for flag, value in ways.items():
                cost, report = check(linker, flag, value, "--seed", seed)
                figures = f"{cost.wall:.0f} s, {share_of_faults(report):.0%} on known faults"
                say(f"{linker}, {flag}, seed {seed}", f"exit {cost.status}, {figures}")
                if cost.status:
                    print(cost.output)
