"""What finding out the reach costs: on the bundled cases, and for a diff of a debug build."""

import resource
import shutil
from pathlib import Path

from benchmarks.measure import say
from linkdet.cases.discover import discover
from linkdet.run.whole_run import new_report, run_cases
from linkdet.session import Options, open_session
from linkdet.triage.planners.detect import FIRST_ROUND
from linkdet.triage.reach.changes import module_changes
from linkdet.triage.reach.diff import ChangedFile

LINKERS = ("ld.bfd", "ld.lld-22", "mold-2.40.4", "wild")
EVERY_NTH_CASE = 25
QLD_FILES = ("src/elf/write.rs", "src/elf/dynsym.rs", "src/elf/symtab.rs", "src/elf/link.rs")


def run(_folder: Path) -> None:
    for linker in filter(shutil.which, LINKERS):
        # Fills the cache of compiled inputs.
        cpu_of_run(linker, relinks=1, reach=False)
        runs = [cpu_of_run(linker, FIRST_ROUND, reach) for reach in (False, True) * 2]
        without, with_reach = min(runs[::2]), min(runs[1::2])
        say(f"{linker}: a run with reach over one without", f"{with_reach / without:.2f}×")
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


def cpu_of_run(linker: str, relinks: int, reach: bool) -> float:
    """Without spare time, which would hide the cost."""
    cases, before = discover([], [])[0][::EVERY_NTH_CASE], cpu_seconds()
    with open_session(Options(linker=linker, relinks=relinks, reach=reach, gpu="off")) as session:
        run_cases(session, cases, new_report(session))
    return cpu_seconds() - before
