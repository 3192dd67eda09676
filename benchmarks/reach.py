"""What finding out the reach costs: on the bundled cases, and for a diff of a debug build."""

import resource
import shutil
from pathlib import Path
from typing import Any
from unittest import mock

from benchmarks.measure import say
from linkdet.cases.discover import discover
from linkdet.plan.rotation import FIRST_ROUND
from linkdet.reach.changes import module_changes
from linkdet.reach.diff import ChangedFile
from linkdet.reach.measure import measure
from linkdet.run.reporting import new_report
from linkdet.run.session import Options, open_session
from linkdet.run.whole_run import run_cases

LINKERS = ("ld.bfd", "ld.lld-22", "mold-2.40.4", "wild")
EVERY_NTH_CASE = 25
QLD_FILES = ("src/elf/write.rs", "src/elf/dynsym.rs", "src/elf/symtab.rs", "src/elf/link.rs")


def run(folder: Path) -> None:
    for linker in filter(shutil.which, LINKERS):
        share = share_of_reach(linker, folder / linker)
        say(f"{linker}: what reach adds to a run, at most", f"{share / (1 - share):.1%}")
    if qld := shutil.which("qld"):
        lines = set(range(100, 600))
        diff, before = {file: ChangedFile(lines, lines) for file in QLD_FILES}, cpu_seconds()
        functions = module_changes(qld, diff).functions
        say(
            f"2,000 changed lines in a qld of {Path(qld).stat().st_size / 1e6:.0f} MB",
            f"{len(functions)} functions in {cpu_seconds() - before:.1f} s",
        )


def cpu_seconds() -> float:
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def share_of_reach(linker: str, log: Path) -> float:
    """Timed within one run, as two runs differ by more. More relinks would lower the share."""

    def timed(*arguments: Any) -> object:
        before, reach = cpu_seconds(), measure(*arguments)
        with log.open("a") as file:
            print(cpu_seconds() - before, file=file)
        return reach

    cases = discover([], [])[0][::EVERY_NTH_CASE]
    options = Options(linker=linker, relinks=FIRST_ROUND, reach=True, gpu="off")
    with open_session(options) as session, mock.patch("linkdet.run.case.measure", timed):
        before = cpu_seconds()
        run_cases(session, cases, new_report(session))
    return sum(map(float, log.read_text().split())) / (cpu_seconds() - before)
