"""False alarms: default runs of the known bugs' cases on linkers that lack the bug."""

import math
from pathlib import Path

from benchmarks.inputs import known_bug
from benchmarks.known_bugs import CLEAN, repeat
from benchmarks.measure import say

RUNS_EACH = math.ceil(200 / len(CLEAN))


def run(folder: Path) -> None:
    for name, command in CLEAN.items():
        results = repeat(known_bug(folder, name), *command, runs=RUNS_EACH)
        quiet = sum(cost.status == 0 and not any(report.findings()) for cost, report in results)
        links = sum(case.links for _, report in results for case in report.cases)
        keys = {finding.key for _, report in results for _, finding in report.findings()}
        say(
            f"{name}, {' '.join(command)}",
            f"{quiet} of {RUNS_EACH} without a finding, {links:,} links {' '.join(keys)}",
        )
