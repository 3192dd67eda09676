"""What the links of a run have reached so far. All workers share it, through files."""

import fcntl
import hashlib
import mmap
import os
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

import msgspec

from linkdet.binary.blob import Malformed
from linkdet.binary.debug_files import file_with_lines
from linkdet.binary.functions import function_entries
from linkdet.native.schedules import Trace
from linkdet.system.text import one_line
from linkdet.triage.reach.changes import ChangedCode, changed_code
from linkdet.triage.reach.diff import Diff
from linkdet.triage.source.libraries import is_library_module


class ModuleChanges(msgspec.Struct):
    path: bytes
    functions: list[ChangedCode] = []
    # Why its lines could not be read.
    damage: str | None = None
    has_lines: bool = False


class Module:
    def __init__(self, changes: ModuleChanges, file: Path) -> None:
        self.changes, self.path = changes, Path(os.fsdecode(changes.path))
        self.functions = function_entries(self.path)
        with file.with_suffix(".marks").open("a+b") as marks:
            # A byte for each function that ran, and then one for each that ran beside a thread.
            self._count = len(self.functions) + len(changes.functions)
            marks.truncate(2 * self._count + 1)
            self._marks = mmap.mmap(marks.fileno(), 0)
        self.changed_at: dict[int, list[int]] = {}
        for index, function in enumerate(changes.functions, len(self.functions)):
            for address in function.addresses:
                self.changed_at.setdefault(address, []).append(index)

    def mark(self, address: int, beside: bool) -> bool:
        """Return whether its function had not been reached in this way before."""
        index = self.functions.index_at(address)
        is_new = index is not None and not self._marks[index + beside * self._count]
        for each in ([] if index is None else [index]) + self.changed_at.get(address, []):
            self._marks[each] = self._marks[each + beside * self._count] = 1
        return is_new

    def reached(self, *, beside: bool = False) -> list[int]:
        """Indexes of functions. Those of the changed ones follow all others."""
        marks = self._marks[beside * self._count :][: self._count]
        return [index for index, mark in enumerate(marks) if mark]


class Gain(NamedTuple):
    """What one link reaches."""

    # The functions that no link had reached, or none beside another thread.
    new_functions: int = 0
    # The instructions of changed functions, by module and address.
    changed: frozenset[tuple[str, int]] = frozenset()


class ReachRecord:
    def __init__(self, folder: Path, diff: Diff | None) -> None:
        self._folder, self.diff = folder, diff
        self._modules: dict[str, Module] = {}
        folder.mkdir(exist_ok=True)

    def changed_addresses(self, module: str) -> Collection[int]:
        """The instructions to watch besides the entries of functions."""
        return () if is_library_module(module) else self._module(module).changed_at.keys()

    def add(self, trace: Trace) -> Gain:
        own = {path: self._module(path) for path in trace.modules if not is_library_module(path)}
        visits = [visit for visit in trace.visits if visit.module in own]
        changed = ((v.module, v.address) for v in visits if v.address in own[v.module].changed_at)
        new = sum(own[visit.module].mark(visit.address, visit.beside) for visit in visits)
        return Gain(new, frozenset(changed))

    def add_problem(self, why: str) -> None:
        """Note that a link could not be followed."""
        with (self._folder / "problems").open("a", errors="backslashreplace") as problems:
            problems.write(f"{one_line(why)}\n")

    def problems(self) -> list[str]:
        path = self._folder / "problems"
        return path.read_text(errors="replace").splitlines() if path.exists() else []

    def modules(self) -> list[Module]:
        """Those of all workers."""
        stored = filter(None, map(_stored, self._folder.glob("*.changes")))
        return [self._module(path) for path in sorted(os.fsdecode(each.path) for each in stored)]

    def _module(self, path: str) -> Module:
        if path not in self._modules:
            file = self._folder / f"{hashlib.sha256(os.fsencode(path)).hexdigest()}.changes"
            with file.open("a+b") as stored:
                # The first worker reads the debug information, and the others wait for it.
                fcntl.flock(stored, fcntl.LOCK_EX)
                if not (changes := _stored(file)):
                    stored.truncate(0)
                    stored.write(msgspec.msgpack.encode(changes := self._changes(path)))
            self._modules[path] = Module(changes, file)
        return self._modules[path]

    def _changes(self, path: str) -> ModuleChanges:
        changes = ModuleChanges(os.fsencode(path), has_lines=bool(file_with_lines(Path(path))))
        try:
            changes.functions = changed_code(path, self.diff) if self.diff else []
        except Malformed as damage:
            changes.damage = str(damage)
        return changes


def _stored(file: Path) -> ModuleChanges | None:
    try:
        return msgspec.msgpack.decode(file.read_bytes(), type=ModuleChanges)
    except msgspec.MsgspecError:
        return None
