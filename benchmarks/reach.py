"""What a diff of 500 lines adds to a run, in CPU time.

Every so many bundled cases get their floors, with the diff and without. What is done once in a run
is timed apart, so that it can be held against the whole suite.
"""

import resource
import shutil
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import mock

from benchmarks.measure import say
from linkdet.cases.discover import discover
from linkdet.plan import allocator
from linkdet.reach import measure, record
from linkdet.reach.changes import module_changes
from linkdet.reach.diff import ChangedFile
from linkdet.report.reach import reach_sentences
from linkdet.run.case import CaseCheck
from linkdet.run.reporting import new_report
from linkdet.run.session import Options, open_session
from linkdet.run.whole_run import run_cases

EVERY_NTH_CASE = 8
# Each file has 100 changed lines from this one on, in code that nearly every link runs.
CHANGES = {
    "wild": {
        "libwild/src/elf_writer.rs": 600,
        "libwild/src/layout.rs": 1500,
        "libwild/src/resolution.rs": 300,
        "libwild/src/string_merging.rs": 300,
        "libwild/src/symbol_db.rs": 600,
    },
    "qld": {
        "src/elf/dynsym.rs": 400,
        "src/elf/layout.rs": 500,
        "src/elf/scan.rs": 150,
        "src/elf/symtab.rs": 200,
        "src/elf/write.rs": 600,
    },
}


def run(folder: Path) -> None:
    for linker in filter(shutil.which, CHANGES):
        compare(linker, folder)


def compare(linker: str, folder: Path) -> None:
    lines = {file: set(range(first, first + 100)) for file, first in CHANGES[linker].items()}
    diff = {file: ChangedFile(added, added) for file, added in lines.items()}
    # This fills the cache of inputs, but for those of the larger cases.
    seconds_of(Options(linker=linker, relinks=2), folder)
    plain = seconds_of(Options(linker=linker), folder)["all"]
    say(f"{linker}: the floors without a diff", f"{plain:.1f} s")
    for inputs in ("made", "cached"):
        with mock.patch("linkdet.run.session.read_diff", return_value=diff):
            spent = seconds_of(Options(linker=linker, diff=folder), folder)
        once = spent["reading"] + spent["conditions"] + spent["larger"]
        added = spent["all"] - once - plain
        say(f"{linker}: what the diff adds to them", f"{added / plain:.1%}")
        say(f"{linker}: finding its lines", f"{spent['reading']:.1f} s")
        say(f"{linker}: looking for them under conditions", f"{spent['conditions']:.1f} s")
        say(f"{linker}: its larger cases, with their inputs {inputs}", f"{spent['larger']:.1f} s")
        say(f"{linker}: for the whole suite", f"{(added + once / EVERY_NTH_CASE) / plain:.1%}")


def cpu_seconds() -> float:
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def seconds_of(options: Options, folder: Path) -> dict[str, float]:
    """Further relinks are left out: a run has as many with a diff as without."""
    log = folder / "seconds"
    log.write_text("")

    def timed(work: Callable[..., Any], part: Callable[..., str]) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            before, result = cpu_seconds(), work(*arguments)
            with log.open("a") as file:
                print(part(*arguments), cpu_seconds() - before, file=file)
            return result

        return call

    begin = timed(CaseCheck.begin, lambda _, floor, *__: "larger" if floor.only_for else "usual")
    looking = timed(measure._under_conditions, lambda *_: "conditions")
    options.reach, options.gpu, cases = True, "off", discover([], [])[0][::EVERY_NTH_CASE]
    with (
        open_session(options) as session,
        mock.patch.object(CaseCheck, "begin", begin),
        mock.patch.object(record, "module_changes", timed(module_changes, lambda *_: "reading")),
        mock.patch.object(measure, "_under_conditions", looking),
        mock.patch.object(allocator, "extra_relinks", return_value={}),
        mock.patch.object(allocator, "larger_cases", return_value=allocator.larger_cases(10**6)),
    ):
        timed(run_cases, lambda *_: "all")(session, cases, report := new_report(session))
    if options.diff:
        assert report.reach and report.reach.changed, report.reach
        print(*reach_sentences(report.reach), sep="\n")
    spent: dict[str, float] = defaultdict(float)
    for part, seconds in map(str.split, log.read_text().splitlines()):
        spent[part] += float(seconds)
    return spent
