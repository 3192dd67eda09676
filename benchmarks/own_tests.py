"""Recording and checking the many tiny links of a test suite, with `run -- COMMAND`.

LINKDET_BENCH_LINKS sets their number, and scales the time that the run may take with it.
"""

import os
import random
import shlex
import threading
from pathlib import Path

from benchmarks.measure import LINKDET, measure, say
from linkdet.report.load import load_report
from linkdet.report.wording import totals

LINKS, LINKS_A_TEST = 2000, 4
LINKERS = ("ld.lld-19", "mold-2.40.4")
MODES = ("", "-pie", "-shared", "-r")
OPTIONS = (
    *("--gc-sections", "--build-id", "-s", "-z now", "-z norelro", "--hash-style=both"),
    *("--eh-frame-hdr", "-Bsymbolic", "--export-dynamic", "--discard-all", "--no-undefined"),
)
SOURCE = """\
.globl _start, value{n}
.text
_start: lea own{n}(%rip), %rax
.data
value{n}:
own{n}: .quad {n}, own{n}
.section .rodata.str1.1, "aMS", @progbits, 1
.string "test {n}"
"""


def write_suite(folder: Path, links: int) -> None:
    """One link in twenty is meant to fail. No two are the same."""
    draw = random.Random(0)
    (folder / "tests").mkdir()
    for test in range(links // LINKS_A_TEST):
        lines = [f"t=out/{test}; mkdir -p $t", "as -o $t/a.o <<'EOF'", SOURCE.format(n=test), "EOF"]
        for number, mode in enumerate(MODES):
            options = " ".join(draw.sample(OPTIONS, 2)) if mode != "-r" else ""
            link = f'"$LD" {mode} {options} $t/a.o -o $t/out{number}'
            lines.append(f"! {link} -lmissing 2> $t/log" if draw.random() < 0.05 else link)
        (folder / f"tests/test{test}.sh").write_text("\n".join(lines) + "\n")


class Peaks(threading.Thread):
    """The most that all processes below this one, and the files in `folder`, take at once."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.folder, self.done = folder, threading.Event()
        self.memory = self.disk = 0.0

    def run(self) -> None:
        looks = 0
        while not self.done.wait(0.5):
            self.memory = max(self.memory, sum(map(_megabytes, _below(os.getpid()))))
            if (looks := looks + 1) % 40 == 10:
                said = measure("sh", "-c", 'du -sk "$0" 2> /dev/null; true', self.folder).output
                self.disk = max(self.disk, int(said.split()[0]) * 1024 / 1e6)


def _read(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:  # the process has ended
        return ""


def _below(pid: int) -> list[int]:
    try:
        lists = list(Path(f"/proc/{pid}/task").glob("*/children"))
    except OSError:
        return []
    children = [int(word) for path in lists for word in _read(path).split()]
    return children + [each for child in children for each in _below(child)]


def _megabytes(pid: int) -> float:
    lines = _read(Path(f"/proc/{pid}/smaps_rollup")).splitlines()
    return sum(int(line.split()[1]) for line in lines if line.startswith("Pss:")) * 1024 / 1e6


def run(folder: Path) -> None:
    links = int(os.environ.get("LINKDET_BENCH_LINKS", LINKS))
    write_suite(folder, links)
    (scratch := folder / "tmp").mkdir()
    for linker in LINKERS:
        suite = f"ls tests/*.sh | LD={shlex.quote(linker)} xargs -P 2 -n 1 sh -e"
        alone = measure("sh", "-c", suite, cwd=folder)
        (peaks := Peaks(scratch)).start()
        words = ("run", "--linker", linker, "--quiet", "--", "sh", "-c", suite)
        cost = measure("env", f"TMPDIR={scratch}", LINKDET, *words, cwd=folder, allowed=(0, 1, 2))
        peaks.done.set()
        peaks.join()
        report = load_report(folder / "linkdet-out")
        say(f"{linker}: {links:,} links", totals(report))
        say("  the tests alone", f"{alone.wall:.0f} s, {alone.cpu:.0f} s of CPU")
        say("  recorded and checked", f"{cost.wall:.0f} s, {cost.cpu:.0f} s of CPU")
        say(
            "  peak of all processes, and of temporary files",
            f"{peaks.memory:.0f} MB, {peaks.disk:.0f} MB",
        )
