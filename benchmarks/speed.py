"""What the harness costs beside the links themselves."""

import json
import shutil
import statistics
import sys
from functools import partial
from pathlib import Path

from benchmarks.inputs import link_of, llvm_archives, llvm_link, write_case
from benchmarks.measure import LINKDET, best_of, check, measure, say

LARGE_RUNS, BARE_LINKS = 5, 16


def run(folder: Path) -> None:
    for part in (start_up, tiny_links, many_cases, large_link, huge_output):
        part(folder)


def alone(linker: object, case: Path, relinks: int) -> dict[str, float]:
    cost = measure(sys.executable, "-m", "benchmarks.harness_alone", linker, case, relinks)
    return dict(json.loads(cost.output))


def tiny_case(case: Path, data: str = "") -> Path:
    write_case(case, ["a.o", "-o", "out"])
    (case / "a.s").write_text(f".globl _start\n_start: .long 0\n.data\n{data}\n")
    measure("as", "a.s", "-o", "a.o", cwd=case)
    return case


def copies(case: Path, folder: Path, count: int) -> Path:
    for number in range(count):
        shutil.copytree(case, folder / str(number))
    return folder


def start_up(_folder: Path) -> None:
    ours, bare = best_of(20, LINKDET, "--help"), best_of(20, sys.executable, "-c", "")
    say("--help over a bare interpreter", f"{ours.cpu / bare.cpu:.1f}× ({ours.cpu * 1e3:.0f} ms)")


def tiny_links(folder: Path) -> None:
    case = tiny_case(folder / "tiny")
    check("ld.bfd", "--fixtures", case)
    figures = alone("ld.bfd", case, 2000)
    own = (figures["own"] - figures["start"]) / figures["links"]
    say("tiny links: the harness's CPU for a relink", f"{own * 1e3:.2f} ms")
    cases = copies(case, folder / "200", 200)
    one, two = (check("ld.bfd", "--fixtures", cases, "--jobs", jobs)[0] for jobs in (1, 2))
    say("tiny links: two jobs over one", f"{one.wall / two.wall:.2f}× ({one.wall:.1f} s for one)")


def many_cases(folder: Path) -> None:
    few, many = (
        check("ld.bfd", "--fixtures", copies(folder / "tiny", folder / str(count), count))[0]
        for count in (100, 1000)
    )
    say("1,000 cases over 100", f"{many.wall / few.wall:.1f}×, {many.megabytes:.0f} MB")


def large_link(folder: Path) -> None:
    case = write_case(folder / "llvm", llvm_link(llvm_archives()))
    bare_link = partial(measure, "ld.lld-22", *link_of(case), cwd=folder)

    def bare_cpu() -> float:
        return statistics.mean(bare_link().cpu for _ in range(BARE_LINKS))

    bare_link()
    # A machine's speed drifts, so each run is held against the bare links before and after it.
    ratios, bare = [], [bare_cpu()]
    for _ in range(LARGE_RUNS):
        cost, report = check("ld.lld-22", "--fixtures", case)
        links, coverage = report.cases[0].links, report.cases[0].coverage
        bare.append(bare_cpu())
        ratios.append(cost.cpu / (links * statistics.mean(bare[-2:])))
    size = (folder / "out.so").stat().st_size / 1e6
    say(
        f"LLVM, {size:.0f} MB: a run's CPU over {links} bare links",
        f"{statistics.median(ratios):.2f}× ({min(ratios):.2f} to {max(ratios):.2f})",
    )
    assert coverage
    figures = alone("ld.lld-22", case, coverage.relinks)
    share = figures["own"] / (figures["own"] + figures["linkers"])
    say("LLVM: the harness's own share", f"{share:.1%}")


def huge_output(folder: Path) -> None:
    case = tiny_case(folder / "huge", ".fill 1 << 27, 8, 1")
    linker = folder / "faulty-ld"
    linker.write_text('#!/bin/sh\nld.lld-22 "$@" && if [ "$TZ" ]; then echo >> out; fi\n')
    linker.chmod(0o755)
    figures = alone(linker, case, 10)
    say(
        f"1 GiB output, {figures['findings']} finding: the harness's peak memory",
        f"{figures['megabytes']:.0f} MB",
    )
