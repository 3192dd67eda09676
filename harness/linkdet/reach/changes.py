"""From the changed lines to the changed functions of one module, and to their instructions.

The debug information gives the instructions of a line, and llvm-symbolizer the function that each
is written in.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from linkdet.binary.blob import Malformed
from linkdet.binary.debug_files import file_with_lines
from linkdet.binary.functions import function_entries
from linkdet.reach.diff import ChangedFile, Diff
from linkdet.reach.file_code import FileCode, code_of_files
from linkdet.source import names
from linkdet.source.frames import innermost_name, symbol_name
from linkdet.source.libraries import is_library_function
from linkdet.source.symbolizer import Line, lines_at, symbolizer
from linkdet.system.text import one_line

# Most lines are in one function, however often they are instantiated; a macro can make several.
_SAMPLES_OF_A_LINE = 6
_SAMPLES_OF_A_MODULE = 200
# So many lines with code on each side of a change tell which functions it lies in.
_LINES_AROUND = 100
# An inlined function has no entry. It ran if any of its first lines did, or a changed one.
_FIRST_LINES = 24


class ChangedCode(Struct, kw_only=True):
    """One changed function."""

    # As in the diff.
    file: str
    # The first that is changed.
    line: int
    function: str
    # The line on which it starts, or 0.
    start: int
    # It ran if any of these instructions did.
    addresses: set[int]
    # The instructions of each changed line that has some.
    lines: dict[int, set[int]] = {}
    # Those of them that follow code which has not changed.
    after_gap: set[int] = set()
    # The last that is changed, or that follows a removal.
    last_line: int = 0


class CompiledFile(Struct):
    # As in the debug information.
    path: str
    # The entries of the functions that hold any of its code.
    hosts: set[int]


class ModuleChanges(Struct, kw_only=True):
    functions: list[ChangedCode] = []
    # The changed files that were compiled into it, by their names in the diff.
    files: dict[str, CompiledFile] = {}
    # Whether its own code has debug information.
    has_lines: bool = False
    # Why that could not be read.
    trouble: str | None = None
    # What the diff may change in it besides, and why that is not known.
    doubts: list[str] = []


class _Function(NamedTuple):
    # The line on which it starts, or 0.
    start: int
    name: str
    closure: bool

    @property
    def own_name(self) -> str:
        """With line tables only, that is all that an inlined function has."""
        return self.name.rpartition("::")[2]


def module_changes(module: str, diff: Diff) -> ModuleChanges:
    if not (diff and (debug_file := file_with_lines(Path(module)))):
        return ModuleChanges()
    if not symbolizer():
        return ModuleChanges(trouble="reading its debug information needs llvm-symbolizer")
    try:
        found, doubts = code_of_files(module, debug_file, diff)
        files = {
            path: _File(module, name, diff[name], code) for path, (name, code) in found.items()
        }
        functions = _changed_code(module, files)
    except (Malformed, OSError) as damage:
        return ModuleChanges(trouble=one_line(str(damage)))
    has_lines = bool(files) or _has_own_lines(module)
    compiled = {file.name: CompiledFile(path, file.hosts()) for path, file in files.items()}
    return ModuleChanges(functions=functions, files=compiled, has_lines=has_lines, doubts=doubts)


def _has_own_lines(module: str) -> bool:
    """A program that is built without debug information may still have that of its libraries."""
    entries = function_entries(module).addresses
    spread = entries[:: len(entries) // _SAMPLES_OF_A_MODULE + 1]
    own = [at for at in spread if not is_library_function(symbol_name((module, at)))]
    samples = own[:: len(own) // _SAMPLES_OF_A_LINE + 1]
    return 3 * len(lines_at(module, samples)) >= len(samples)


def _changed_code(module: str, files: dict[str, "_File"]) -> list[ChangedCode]:
    wanted = {address for file in files.values() for address in file.samples()}
    answers = lines_at(module, sorted(wanted))
    if 2 * len(answers) < len(wanted):
        raise Malformed("llvm-symbolizer cannot read its debug information")
    for address, lines in answers.items():
        for depth, line in enumerate(lines):
            if line.file in files and line.line:
                files[line.file].seen[line.line][_function(lines[depth:])].add(address)
    return [function for file in files.values() for function in file.changed_functions()]


def _function(lines: Sequence[Line]) -> _Function:
    closure = names.is_closure(names.demangled(lines[0].function))
    return _Function(lines[0].function_line, innermost_name(lines), closure)


def _written_in(part: _Function, extents: dict[_Function, list[int]]) -> _Function:
    """A closure is a branch of its function: many run only to make an error message."""
    start = part.start or extents[part][0]
    around = (
        each
        for each, lines in extents.items()
        if part.closure and not each.closure and (each.start or lines[0]) <= start
        if start <= lines[-1] or each.own_name == part.own_name
    )
    return max(around, key=lambda each: (each.start, _fullness(each.name)), default=part)


def _fullness(name: str) -> tuple[int, str]:
    return len(name), name


class _File:
    def __init__(self, module: str, name: str, changes: ChangedFile, code: FileCode) -> None:
        self.name = one_line(name, 1000)
        self._module, self._changes, self._code = module, changes, code
        self._entries = function_entries(module)
        # line: function: the instructions that were found to be on that line
        self.seen: dict[int, dict[_Function, set[int]]] = defaultdict(lambda: defaultdict(set))

    def hosts(self) -> set[int]:
        found = {self._host(at) for line in self._code.lines for at in self._code.of_line(line)}
        return found - {0}

    def _host(self, address: int) -> int:
        index = self._entries.index_at(address)
        return 0 if index is None else self._entries.addresses[index]

    def samples(self) -> Iterator[int]:
        code, changes = self._code, self._changes
        nearby = (near for line in changes.after_removal for near in code.neighbours(line))
        lines = {*changes.added, *nearby}
        for line in lines:
            addresses = code.of_line(line)
            yield from addresses[:: len(addresses) // _SAMPLES_OF_A_LINE + 1]
        places = {bisect_left(code.lines, line) for line in lines}
        windows = (code.lines[max(at - _LINES_AROUND, 0) : at + _LINES_AROUND] for at in places)
        yield from (code.of_line(line)[0] for line in set[int]().union(*windows))
        # With split DWARF, a line that only calls is found as the caller of the code around it.
        around = {near for line in changes.added_code for near in code.neighbours(line)}
        runs = {run[0]: run for near in around for run in code.surroundings.get(near, ())}
        yield from (address for run in runs.values() for address in run)

    def _lines_of_functions(self) -> dict[_Function, list[int]]:
        lines = defaultdict(list)
        for line in sorted(self.seen):
            for function in self.seen[line]:
                lines[function].append(line)
        return lines

    def _changed_lines(self, extents: dict[_Function, list[int]]) -> dict[_Function, set[int]]:
        lines: dict[_Function, set[int]] = defaultdict(set)
        for function, own in extents.items():
            if changed := {line for line in own if line in self._changes.added}:
                lines[function] = changed
            elif function.start in self._changes.added_code:
                lines[function] = {own[0]}
        for line in self._changes.after_removal:
            before, after = self._code.neighbours(line)
            for function in self.seen.get(after, ()):
                if 0 < function.start < line or function in self.seen.get(before, ()):
                    lines[function] |= {line, after}
        return lines

    def changed_functions(self) -> list[ChangedCode]:
        changed: dict[tuple[str, int], ChangedCode] = {}
        touched = sorted(self._changes.added_code | self._changes.after_removal)
        extents = self._lines_of_functions()
        for part, lines in self._changed_lines(extents).items():
            function = _written_in(part, extents)
            span = range(part.start or min(lines), max(lines) + 1)
            first = next((line for line in touched if line in span), min(lines))
            code = changed.setdefault(
                (function.own_name, function.start),
                ChangedCode(
                    file=self.name, line=first, function="", start=function.start, addresses=set()
                ),
            )
            code.line, code.last_line = min(code.line, first), max(code.last_line, *lines)
            code.function = max(code.function, one_line(function.name), key=_fullness)
            code.addresses.update(self._signs_of_a_run(function, extents[function][:_FIRST_LINES]))
            for line in lines:
                code.addresses.update(instructions := self._instructions(line))
                if line in self._changes.added_code:
                    code.lines[line] = instructions
        for code in changed.values():
            code.after_gap = {
                line
                for before, line in pairwise(sorted(code.lines))
                if any(self._is_old_code(between) for between in range(before + 1, line))
            }
        return sorted(changed.values(), key=lambda code: (code.line, code.function))

    def _is_old_code(self, line: int) -> bool:
        return line not in self._changes.added and bool(self._code.of_line(line))

    def _instructions(self, line: int) -> set[int]:
        as_caller = self.seen.get(line, {}).values() if self._code.surroundings else ()
        return set(self._code.of_line(line)).union(*as_caller)

    def _signs_of_a_run(self, function: _Function, lines: list[int]) -> Iterator[int]:
        """The entry of each copy that has one, and the instructions of those that are inlined."""
        by_host = defaultdict(list)
        for address in (at for line in lines for at in self._instructions(line)):
            by_host[self._host(address)].append(address)
        for entry, addresses in by_host.items():
            is_own = entry and symbol_name((self._module, entry)) == function.name
            yield from [entry] if is_own and not function.closure else addresses
