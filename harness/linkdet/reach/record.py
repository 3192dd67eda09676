"""What the links of a run have reached so far. All workers share it, through files."""

import fcntl
import hashlib
import mmap
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from enum import IntEnum
from functools import cached_property
from pathlib import Path

import msgspec

from linkdet.binary.functions import Functions, function_entries
from linkdet.config import Waiver
from linkdet.native.schedules import Trace, Visit
from linkdet.races.survey import own_modules
from linkdet.reach.changes import ModuleChanges, module_changes
from linkdet.reach.diff import Diff
from linkdet.report.model import Frame
from linkdet.source.libraries import is_library_module
from linkdet.system.text import one_line


class Mark(IntEnum):
    RAN = 0
    # While another thread could run too.
    BESIDE = 1
    # A thread was paused here during the floor. Later links are planned from this mark, so they
    # set one of their own: otherwise the plan would depend on their order.
    PAUSED_IN_FLOOR = 2
    PAUSED_LATER = 3
    # A link ran this line beside another thread, and paused no thread at it.
    UNPAUSED = 4


class Module:
    """The linker's program, or one of its libraries.

    Marks go by index: first its functions, then the changed functions, then their changed lines.
    """

    def __init__(self, path: str, changes: ModuleChanges, marks: Path) -> None:
        self.path, self.changes, self._marks_file = path, changes, marks
        self.changed_at: dict[int, list[int]] = defaultdict(list)
        self.lines: dict[int, Frame] = {}
        self.lines_at: dict[int, list[int]] = defaultdict(list)
        for number, code in enumerate(changes.functions):
            for address in code.addresses:
                self.changed_at[address].append(len(self.functions) + number)
            for line, addresses in code.lines.items():
                index = len(self.functions) + len(changes.functions) + len(self.lines)
                self.lines[index] = Frame(function=code.function, file=code.file, line=line)
                for address in addresses:
                    self.lines_at[address].append(index)

    @cached_property
    def functions(self) -> Functions:
        """Most of a linker's libraries are never watched, and some are huge."""
        return function_entries(self.path)

    @cached_property
    def _count(self) -> int:
        return len(self.functions) + len(self.changes.functions) + len(self.lines)

    @cached_property
    def _marks(self) -> mmap.mmap:
        """A byte for each mark and index."""
        with self._marks_file.open("a+b") as file:
            file.truncate(len(Mark) * self._count + 1)
            return mmap.mmap(file.fileno(), 0)

    def indexes_at(self, address: int) -> list[int]:
        index = self.functions.index_at(address)
        changed = self.changed_at.get(address, []) + self.lines_at.get(address, [])
        return changed if index is None else [index, *changed]

    def mark(self, mark: Mark, indexes: Iterable[int]) -> None:
        for index in indexes:
            self._marks[mark * self._count + index] = 1

    def marked(self, mark: Mark) -> set[int]:
        marks = self._marks[mark * self._count : (mark + 1) * self._count]
        return {index for index, is_set in enumerate(marks) if is_set}

    def unreached_entries(self) -> list[int]:
        reached = self.marked(Mark.RAN)
        return [at for index, at in enumerate(self.functions.addresses) if index not in reached]


class _Stored(msgspec.Struct):
    path: bytes
    changes: ModuleChanges


class ReachRecord:
    def __init__(
        self, folder: Path, diff: Diff | None, waivers: Sequence[Waiver], *, required: bool
    ) -> None:
        self._folder, self.diff, self.waivers, self.required = folder, diff, waivers, required
        self._modules: dict[str, Module] = {}
        # The cases that were made at a larger size. Only the main process knows them.
        self.enlarged: list[str] = []
        folder.mkdir(exist_ok=True)

    def add(self, trace: Trace) -> None:
        for path in (path for path in trace.all_modules if not is_library_module(path)):
            self._module(path)
        for path in own_modules(trace.modules):
            self._file(path, "counted").touch()
        self.add_visits(trace.visits)

    def add_visits(self, visits: Iterable[Visit], *marks: Mark) -> None:
        for module, visit in self.in_modules(visits):
            indexes = module.indexes_at(visit.address)
            for mark in (Mark.RAN, *marks):
                module.mark(mark, indexes)
            if visit.beside:
                module.mark(Mark.BESIDE, indexes)

    def in_modules(self, visits: Iterable[Visit]) -> Iterator[tuple[Module, Visit]]:
        modules = {each.path: each for each in self.modules()}
        return ((modules[visit.module], visit) for visit in visits if visit.module in modules)

    def changed_code(self) -> dict[str, list[int]]:
        """For each module, the instructions that show whether a changed function ran."""
        return {each.path: [*each.changed_at] for each in self.modules() if each.changed_at}

    def changed_lines(self) -> dict[str, list[int]]:
        """What a link has to watch for `ran_lines`."""
        return {each.path: [*each.lines_at] for each in self.modules() if each.lines_at}

    def ran_lines(self, trace: Trace) -> tuple[Frame, ...]:
        ran = (
            module.lines[index]
            for module, visit in self.in_modules(trace.visits)
            for index in module.lines_at.get(visit.address, ())
        )
        return tuple({(frame.file, frame.line): frame for frame in ran}.values())

    def add_problem(self, why: str) -> None:
        """Note that a link could not be followed."""
        with (self._folder / "problems").open("a", encoding="utf-8") as problems:
            problems.write(f"{one_line(why)}\n")

    def problems(self) -> list[str]:
        path = self._folder / "problems"
        return path.read_text(encoding="utf-8").splitlines() if path.exists() else []

    def modules(self) -> list[Module]:
        """The modules that any worker has seen."""
        known = {self._file(path, "changes") for path in self._modules}
        for stored in filter(None, map(_read, set(self._folder.glob("*.changes")) - known)):
            self._module(os.fsdecode(stored.path))
        return [self._modules[path] for path in sorted(self._modules)]

    def is_counted(self, module: Module) -> bool:
        """Whether it is the linker itself, and not a library or helper that it uses."""
        return bool(module.changes.files) or self._file(module.path, "counted").exists()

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
