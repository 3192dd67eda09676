"""From the changed lines to the changed functions of one module, and to their instructions.

The debug information gives the instructions of a line, and llvm-symbolizer the function that each
is written in.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path

from msgspec import Struct

from linkdet.binary.blob import Malformed
from linkdet.binary.debug_files import file_with_lines
from linkdet.binary.functions import function_entries
from linkdet.reach.diff import ChangedFile, Diff
from linkdet.reach.extents import Function, Seen, functions_by_line
from linkdet.reach.file_code import FileCode, code_of_files
from linkdet.reach.source_text import derived_lines, numbered_lines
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
    # Its first changed line.
    line: int
    function: str
    # The line on which it starts, or else its first with code.
    start: int
    # It ran if any of these instructions did.
    addresses: set[int]
    # The instructions of each changed line that has some.
    lines: dict[int, set[int]] = {}
    # Those of them that follow code which has not changed.
    after_gap: set[int] = set()
    # Its last line that is changed, or that follows a removal.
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
    """Whether its own functions have lines. Those of static libraries may have them regardless."""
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
                files[line.file].seen[line.line][_seen(lines[depth:])].add(address)
    return [function for path, file in files.items() for function in file.changed_functions(path)]


def _seen(lines: Sequence[Line]) -> Seen:
    closure = names.is_closure(names.demangled(lines[0].function))
    return Seen(lines[0].function_line, innermost_name(lines), closure)


class _File:
    """One changed file, as it was compiled into one module."""

    def __init__(self, module: str, name: str, changes: ChangedFile, code: FileCode) -> None:
        self.name = one_line(name, 1000)
        self._module, self._changes, self._code = module, changes, code
        self._entries = function_entries(module)
        # line: function: the instructions that were found to be on that line
        self.seen: dict[int, dict[Seen, set[int]]] = defaultdict(lambda: defaultdict(set))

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

    def _changed_lines(self, functions: dict[int, list[Function]]) -> dict[Function, set[int]]:
        changes, lines = self._changes, defaultdict[Function, set[int]](set)
        for line, here in functions.items():
            for function in here:
                if line in changes.added:
                    lines[function].add(line)
                elif function.start in changes.added_code:
                    lines[function].add(function.start)
        for line in changes.after_removal:
            before, after = self._code.neighbours(line)
            for function in functions.get(after, ()):
                if function.start < line or function in functions.get(before, ()):
                    lines[function] |= {line, after}
        return lines

    def changed_functions(self, path: str) -> list[ChangedCode]:
        changes = self._changes
        is_rust = path.endswith(".rs")
        rust = numbered_lines(self._module, path, self.name, changes) if is_rust else {}
        written = {line: self.seen[line] for line in self.seen.keys() - derived_lines(rust)}
        touched, found = sorted(changes.added_code | changes.after_removal), []
        for function, lines in self._changed_lines(functions_by_line(written)).items():
            span = range(min(function.start, *lines), max(lines) + 1)
            instructions = {line: self._instructions(line) for line in lines}
            own = sorted(n for n in lines if n in changes.added_code and n in written)
            code = ChangedCode(
                file=self.name,
                line=next((line for line in touched if line in span), min(lines)),
                last_line=max(lines),
                function=one_line(function.name),
                start=function.start,
                addresses=set(self._signs_of_a_run(function)).union(*instructions.values()),
                lines={line: instructions[line] for line in own},
                after_gap={b for a, b in pairwise(own) if any(map(self._is_old_code, range(a, b)))},
            )
            found.append(code)
        return sorted(found, key=lambda code: (code.line, code.function))

    def _is_old_code(self, line: int) -> bool:
        return line not in self._changes.added and bool(self._code.of_line(line))

    def _instructions(self, line: int) -> set[int]:
        as_caller = self.seen.get(line, {}).values() if self._code.surroundings else ()
        return set(self._code.of_line(line)).union(*as_caller)

    def _signs_of_a_run(self, function: Function) -> Iterator[int]:
        """The entry of each copy that has one, and the instructions of those that are inlined."""
        by_host = defaultdict(list)
        for address in (
            at for line in function.lines[:_FIRST_LINES] for at in self._instructions(line)
        ):
            by_host[self._host(address)].append(address)
        for entry, addresses in by_host.items():
            is_own = entry and symbol_name((self._module, entry)) in function.names
            yield from [entry] if is_own else addresses
