"""Whether a real race is called old or new, run after run, and what a known one costs."""

from pathlib import Path
from statistics import fmean

from benchmarks.inputs import known_bug
from benchmarks.known_bugs import RUNS, repeat
from benchmarks.measure import say

ALLOWANCE = '[[allow]]\nkey = "elf:.rela.dyn:reordered"\ntrigger = "threads"\nreason = "known"\n'


def mean_links(case: Path, linker: str, *args: str) -> float:
    reports = (report for _, report in repeat(case, linker, "--relinks", "24", *args))
    return fmean(each.links + each.baseline_links for report in reports for each in report.cases)


def run(folder: Path) -> None:
    case = known_bug(folder, "lld-nocombreloc-order")
    for baseline, status in (("ld.lld-19", 0), ("ld.lld-22", 1)):
        results = repeat(case, "ld.lld-19", "--baseline", baseline)
        right = sum(cost.status == status and any(report.findings()) for cost, report in results)
        say(f"ld.lld-19 against {baseline}: found, and exit {status}", f"{right} of {RUNS}")
    (config := folder / "linkdet.toml").write_text(ALLOWANCE)
    healthy = mean_links(case, "ld.lld-22")
    for flag, value in (("--config", str(config)), ("--baseline", "ld.lld-19")):
        links = mean_links(case, "ld.lld-19", flag, value)
        say(f"links with {flag}, over those of a healthy linker", f"{links / healthy:.2f}×")
