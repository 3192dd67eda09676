"""What the links of a run have reached so far. All workers share it, through files."""

import fcntl
import hashlib
import mmap
import os
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import msgspec

from linkdet.binary.functions import Functions, function_entries
from linkdet.native.schedules import Trace
from linkdet.races.survey import own_modules
from linkdet.reach.changes import ModuleChanges, module_changes
from linkdet.reach.diff import Diff
from linkdet.report.model import Frame
from linkdet.source.libraries import is_library_module
from linkdet.system.text import one_line


class Module:
    """Its functions go by their indexes. Those of the changed ones follow all others."""

    def __init__(self, path: str, changes: ModuleChanges, marks: Path) -> None:
        self.path, self.changes, self._marks_file = path, changes, marks
        self.changed_at: dict[int, list[int]] = {}
        self.lines_at: dict[int, list[Frame]] = {}
        for number, function in enumerate(changes.functions):
            for line, addresses in function.lines.items():
                frame = Frame(function=function.function, file=function.file, line=line)
                for address in addresses:
                    self.lines_at.setdefault(address, []).append(frame)
            for address in function.addresses:
                self.changed_at.setdefault(address, []).append(len(self.functions) + number)

    @cached_property
    def functions(self) -> Functions:
        """Most of a linker's libraries are never watched, and some are huge."""
        return function_entries(self.path)

    @property
    def _count(self) -> int:
        return len(self.functions) + len(self.changes.functions)

    @cached_property
    def _marks(self) -> mmap.mmap:
        """A byte for each function that ran, and then one for each that ran beside a thread."""
        with self._marks_file.open("a+b") as file:
            file.truncate(2 * self._count + 1)
            return mmap.mmap(file.fileno(), 0)

    def indexes_at(self, address: int) -> list[int]:
        index = self.functions.index_at(address)
        return ([] if index is None else [index]) + self.changed_at.get(address, [])

    def mark(self, index: int, beside: bool) -> None:
        self._marks[index] = self._marks[index + beside * self._count] = 1

    def reached(self, *, beside: bool = False) -> set[int]:
        marks = self._marks[beside * self._count :][: self._count]
        return {index for index, mark in enumerate(marks) if mark}

    def unreached_entries(self) -> list[int]:
        reached = self.reached()
        return [at for index, at in enumerate(self.functions.addresses) if index not in reached]


class LinkReach(NamedTuple):
    # The instructions of changed functions that it ran, by module and address.
    changed: frozenset[tuple[str, int]] = frozenset()
    # Whether the diff changes any function at all.
    has_changes: bool = False
    # The changed lines that it ran, in the order of their first runs. Files are as in the diff.
    ran_lines: tuple[Frame, ...] = ()


class _Stored(msgspec.Struct):
    path: bytes
    changes: ModuleChanges


class ReachRecord:
    def __init__(self, folder: Path, diff: Diff | None = None, *, required: bool = False) -> None:
        self._folder, self.diff, self.required = folder, diff, required
        self._modules: dict[str, Module] = {}
        folder.mkdir(exist_ok=True)

    def add(self, trace: Trace) -> LinkReach:
        own = {
            path: self._module(path) for path in trace.all_modules if not is_library_module(path)
        }
        visits = [visit for visit in trace.visits if visit.module in own]
        for visit in visits:
            for index in own[visit.module].indexes_at(visit.address):
                own[visit.module].mark(index, visit.beside)
        for path in own_modules(trace.modules):
            self._file(path, "counted").touch()
        changed = ((v.module, v.address) for v in visits if v.address in own[v.module].changed_at)
        has_changes = any(each.changed_at for each in own.values())
        return LinkReach(frozenset(changed), has_changes, self.ran_lines(trace))

    def changed_lines(self) -> dict[str, list[int]]:
        """What a link has to watch for `ran_lines`."""
        return {each.path: [*each.lines_at] for each in self.modules() if each.lines_at}

    def ran_lines(self, trace: Trace) -> tuple[Frame, ...]:
        lines_at = {each.path: each.lines_at for each in self.modules()}
        ran = (f for v in trace.visits for f in lines_at.get(v.module, {}).get(v.address, ()))
        return tuple({(frame.file, frame.line): frame for frame in ran}.values())

    def add_problem(self, why: str) -> None:
        """Note that a link could not be followed."""
        with (self._folder / "problems").open("a", encoding="utf-8") as problems:
            problems.write(f"{one_line(why)}\n")

    def problems(self) -> list[str]:
        path = self._folder / "problems"
        return path.read_text(encoding="utf-8").splitlines() if path.exists() else []

    def modules(self) -> list[Module]:
        """Those of all workers."""
        stored = filter(None, map(_read, self._folder.glob("*.changes")))
        return [self._module(path) for path in sorted(os.fsdecode(each.path) for each in stored)]

    def is_counted(self, module: Module) -> bool:
        """Whether it is the linker itself, and not a library or helper that it uses."""
        return module.changes.has_files or self._file(module.path, "counted").exists()

    def _file(self, name: str, kind: str) -> Path:
        return self._folder / f"{hashlib.sha256(os.fsencode(name)).hexdigest()[:32]}.{kind}"

    def _module(self, path: str) -> Module:
        if path not in self._modules:
            with self._file(path, "changes").open("ab") as file:
                # The first worker reads the debug information, and the others wait for it.
                fcntl.flock(file, fcntl.LOCK_EX)
                if not (stored := _read(self._file(path, "changes"))):
                    stored = _Stored(os.fsencode(path), module_changes(path, self.diff or {}))
                    file.truncate(0)
                    file.write(msgspec.msgpack.encode(stored))
            self._modules[path] = Module(path, stored.changes, self._file(path, "marks"))
        return self._modules[path]


def _read(file: Path) -> _Stored | None:
    try:
        return msgspec.msgpack.decode(file.read_bytes(), type=_Stored)
    except msgspec.MsgspecError:
        return None
