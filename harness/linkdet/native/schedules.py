"""A schedule, which decides every switch between the linker's threads, and its trace.

The scheduler itself is in scheduler/, which says how a schedule is carried out.
"""

import hashlib
import os
import platform
import re
from array import array
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

SUPPORTED = platform.machine() == "x86_64"
# More decisions than any link makes.
ALL_DECISIONS = 1 << 62
# As in scheduler.h.
MOST_MODULES = 32
# Any line of a trace but those that `_visits` reads.
_OTHER_LINE = re.compile(r"\n(?!visit |pause )([a-z_]+) ?(.*)")
# A script's pipeline does not make its interpreter the linker.
_INTERPRETER = re.compile(r"/(?:(?:ba|da|[akz])?sh|busybox|(?:python|perl)[\d.]*)$")


class Point(Struct, frozen=True, order=True, array_like=True):
    """The thread that makes this hit of an instruction is paused before it."""

    module: str
    # As in the ELF file, whatever address it is loaded at.
    address: int
    hit: int = 1
    # Of the paused threads, the one with the lowest rank goes on first, and the others lose one.
    rank: int = 0
    # It first runs this many more instructions.
    steps: int = 0


class Schedule(Struct, frozen=True, omit_defaults=True):
    # The time of day, in seconds since 1970. Some hash tables are seeded with it.
    time: int
    # How many CPUs the linker sees, unless that is varied. 0 for those of this machine.
    cpus: int = 0
    points: tuple[Point, ...] = ()
    seed: int = 0
    # The seed makes the decisions from the first number up to the second.
    decides: tuple[int, int] = (0, 0)
    # The seeds of what the kernel draws for a process. 0 gives the usual ones.
    random_bytes: int = 0
    addresses: int = 0


def schedule_digest(schedule: Schedule) -> str:
    return hashlib.sha256(repr(schedule).encode()).hexdigest()[:12]


class Probe(NamedTuple):
    """What to find out about a scheduled link. None of it changes who runs."""

    # Instructions whose first visits are listed, by module.
    watched: Mapping[str, Sequence[int]] = {}
    # The point, or the number of the decision, at which a snapshot of the thread is taken.
    focus: Point | int | None = None
    # Leave the linker stopped there, for a debugger.
    stop: bool = False
    # Unless 0, later visits are listed too, with registers; past this many, only a few of each.
    follows: int = 0


class Visit(NamedTuple):
    module: str
    address: int
    # The threads of all processes are numbered as they start, from 0.
    thread: int
    # Whether another thread could have run.
    beside: bool
    # In hexadecimal, with a space before each. Only a probe that follows gives them.
    registers: str = ""


class Trace(NamedTuple):
    # The files with code in the linker's process, its program first.
    modules: tuple[str, ...] = ()
    # A watched instruction is listed for its first visit, and for its first beside another thread.
    visits: tuple[Visit, ...] = ()
    pauses: tuple[Visit, ...] = ()
    decisions: int = 0
    # Equal for links in which the same threads had the same turns.
    turns: str = ""
    # Why another link under this schedule may go differently.
    inexact: str | None = None
    # Why the scheduler could not do its part. The link then says nothing about the linker.
    failed: str | None = None
    snapshot: bytes = b""
    # The files with code in any process: wrappers and helpers too.
    all_modules: tuple[str, ...] = ()
    decisions_before_last_pause: int = 0
    # Every thread waited for another, so the scheduler killed the linker.
    deadlocked: bool = False


def _modules(schedule: Schedule, probe: Probe) -> list[str]:
    return sorted({*probe.watched, *(point.module for point in schedule.points)})[:MOST_MODULES]


def schedule_text(schedule: Schedule, probe: Probe) -> bytes:
    """Return the file that scheduler/files.c reads."""
    lines = [
        f"time {schedule.time}",
        f"seed {schedule.seed} decides {schedule.decides[0]} {schedule.decides[1]}",
        f"random {schedule.random_bytes} addresses {schedule.addresses}",
        f"focus {probe.focus if isinstance(probe.focus, int) else -1} stop {probe.stop:d}"
        f" follow {probe.follows:d}",
    ]
    parts = [_encoded(lines)]
    for module in _modules(schedule, probe):
        points = {point.address: point for point in schedule.points if point.module == module}
        lines = ["module " + module.replace("\n", "\\012")]  # as /proc spells it
        lines += [
            f"{at:#x} pause {p.hit} {p.rank} {p.steps} {p == probe.focus:d}"
            for at, p in points.items()
        ]
        # As text, tens of thousands of these would cost as much as a small link.
        watched = array("Q", probe.watched.get(module, ()))
        parts += [_encoded([*lines, f"watch {len(watched)}"]), watched.tobytes()]
    return b"".join(parts)


def _encoded(lines: list[str]) -> bytes:
    return os.fsencode("\n".join(lines) + "\n")


def read_trace(text: str, modules: Sequence[str]) -> Trace:
    """Read what scheduler/ wrote. The linker could have written to that file as well."""
    code: list[str] = []
    linker: list[str] = []
    programs: list[list[str]] = []
    threaded = False
    said: dict[str, str] = {}
    for word, rest in _OTHER_LINE.findall("\n" + text):
        if word == "program":
            programs.append(code := [rest[2:]])
            # Scripts and wrappers run before the linker, which is the last program that ran
            # threads (1) or processes (2) side by side. If none did, it is the last of all.
            is_parallel = rest[:1] == "1" or (rest[:1] == "2" and not _INTERPRETER.search(rest))
            if is_parallel or not threaded:
                linker, threaded = code, is_parallel
        elif word == "code":
            code.append(rest)
        else:
            said[word] = rest
    decisions, _, turns = said.get("end", "").partition(" ")
    failed = said.get("failed", None if decisions.isdecimal() else "the link did not end")
    return Trace(
        tuple(dict.fromkeys(linker)),
        _visits("visit", text, modules),
        _visits("pause", text, modules),
        _count(decisions),
        turns,
        said.get("inexact"),
        failed,
        all_modules=tuple(dict.fromkeys(path for program in programs for path in program)),
        decisions_before_last_pause=_count(said.get("paused_after", "")),
        deadlocked="deadlocked" in said,
    )


def _visits(word: str, text: str, modules: Sequence[str]) -> tuple[Visit, ...]:
    names = {str(index): module for index, module in enumerate(modules)}
    found = re.findall(word + r" (\d+) ([0-9]{1,20}) ([0-9]{1,9}) ([01])([ 0-9a-f]*)\n", text)
    return tuple(
        Visit(names[module], int(address), int(thread), beside == "1", registers)
        for module, address, thread, beside, registers in found
        if module in names
    )


def _count(text: str) -> int:
    return int(text[:18]) if text.isdecimal() else 0


def stopped_thread(folder: Path) -> tuple[int, int] | None:
    """The ids of the process and the thread, once a probe with `stop` has come to its focus."""
    with suppress(OSError):
        if found := re.search(rb"^stopped (\d+) (\d+)\n", (folder / "trace").read_bytes(), re.M):
            return int(found[1]), int(found[2])
    return None


class ScheduleFiles:
    """The files through which one link gets its schedule and gives back its trace."""

    def __init__(self, folder: Path, schedule: Schedule, probe: Probe | None = None) -> None:
        probe = probe or Probe()
        self._modules = _modules(schedule, probe)
        self._trace, self._snapshot = folder / "trace", folder / "trace.snapshot"
        for path in (self._trace, self._snapshot):
            path.write_bytes(b"")
        (folder / "schedule").write_bytes(schedule_text(schedule, probe))
        self.variables = {
            "LINKDET_SCHEDULE": str(folder / "schedule"),
            "LINKDET_TRACE": str(self._trace),
        }

    def read(self) -> Trace:
        try:
            trace = read_trace(os.fsdecode(self._trace.read_bytes()), self._modules)
            return trace._replace(snapshot=self._snapshot.read_bytes())
        except OSError as error:
            return Trace(failed=f"its trace is gone: {error.strerror}")
