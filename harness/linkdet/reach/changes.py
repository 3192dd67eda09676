"""From the changed lines to the changed functions of one module, and to their instructions.

The line tables give the instructions of a line, and llvm-symbolizer the function that each is
written in. A line that only calls inlined functions has no instruction of its own: it is found as
the caller of others, by asking about all the code around it.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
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


class ChangedCode(Struct, kw_only=True):
    """One changed function."""

    # As in the diff.
    file: str
    # The first that is changed.
    line: int
    function: str
    # It ran if any of these instructions did.
    addresses: set[int]
    # The instructions of each changed line that has some.
    lines: dict[int, set[int]] = {}


class ModuleChanges(Struct, kw_only=True):
    functions: list[ChangedCode] = []
    # Whether any changed file was compiled into it.
    has_files: bool = False
    # Whether its own code has debug information.
    has_lines: bool = False
    # Why that could not be read.
    trouble: str | None = None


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
    if not (diff and file_with_lines(Path(module))):
        return ModuleChanges()
    if not symbolizer():
        return ModuleChanges(trouble="reading its debug information needs llvm-symbolizer")
    try:
        files = {
            path: _File(module, name, diff[name], code)
            for path, (name, code) in code_of_files(module, diff).items()
        }
        functions = _changed_code(module, files)
    except (Malformed, OSError) as damage:
        return ModuleChanges(trouble=one_line(str(damage)))
    has_lines = bool(files) or _has_own_lines(module)
    return ModuleChanges(functions=functions, has_files=bool(files), has_lines=has_lines)


def _has_own_lines(module: str) -> bool:
    """A program that is built without debug information may still have that of its libraries."""
    entries = function_entries(module).addresses
    spread = entries[:: len(entries) // _SAMPLES_OF_A_MODULE + 1]
    own = [at for at in spread if not is_library_function(symbol_name((module, at)))]
    samples = own[:: len(own) // _SAMPLES_OF_A_LINE + 1]
    return 3 * len(lines_at(module, samples)) >= len(samples)


def _changed_code(module: str, files: dict[str, "_File"]) -> list[ChangedCode]:
    for question in (_File.samples, _File.around_lines_without_code):
        wanted = {address for file in files.values() for address in question(file)}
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


class _File:
    def __init__(self, module: str, name: str, changes: ChangedFile, code: FileCode) -> None:
        self._module, self._name, self._changes, self._code = module, name, changes, code
        self._entries = function_entries(module)
        # line: function: the instructions that were found to be on that line
        self.seen: dict[int, dict[_Function, set[int]]] = defaultdict(lambda: defaultdict(set))

    def samples(self) -> Iterator[int]:
        removals = self._changes.after_removal
        nearby = (near for line in removals for near in self._code.neighbours(line))
        for line in {*self._changes.added, *nearby}:
            addresses = self._code.of_line(line)
            yield from addresses[:: len(addresses) // _SAMPLES_OF_A_LINE + 1]

    def around_lines_without_code(self) -> Iterator[int]:
        known = {
            line
            for function, lines in self._changed_lines().items()
            for line in range(function.start or min(lines), max(lines) + 1)
        }
        unknown = self._changes.added_code - known
        hosts = {
            self._entries.index_at(self._code.of_line(near)[0]): self._code.surroundings[near]
            for near in {near for line in unknown for near in self._code.neighbours(line) if near}
        }
        for host, addresses in hosts.items():
            yield from (address for address in addresses if self._entries.index_at(address) == host)

    def _changed_lines(self) -> dict[_Function, set[int]]:
        lines: dict[_Function, set[int]] = defaultdict(set)
        for line, functions in self.seen.items():
            for function in functions:
                if line in self._changes.added or function.start in self._changes.added_code:
                    lines[function].add(line)
        for line in self._changes.after_removal:
            before, after = self._code.neighbours(line)
            for function in self.seen.get(after, ()):
                if 0 < function.start < line or function in self.seen.get(before, ()):
                    lines[function] |= {line, after}
        return lines

    def changed_functions(self) -> list[ChangedCode]:
        """A closure counts as part of its function, unless only the closure has changed."""
        changed: dict[tuple[str, int], ChangedCode] = {}
        last_start: dict[str, int] = {}
        touched = sorted(self._changes.added_code | self._changes.after_removal)
        by_function = self._changed_lines()
        for function in sorted(by_function, key=lambda each: (each.start, each.closure, each.name)):
            lines = by_function[function]
            if not function.closure:
                last_start[function.own_name] = function.start
            span = range(function.start or min(lines), max(lines) + 1)
            first = next((line for line in touched if line in span), min(lines))
            code = changed.setdefault(
                (function.own_name, last_start.get(function.own_name, 0)),
                ChangedCode(
                    file=one_line(self._name, 1000), line=first, function="", addresses=set()
                ),
            )
            code.line = min(code.line, first)
            code.function = max(code.function, one_line(function.name), key=len)
            code.addresses.update(self._instructions(function, span))
            for line in lines.intersection(self._changes.added_code):
                found = {*self._code.of_line(line), *self.seen[line][function]}
                code.lines.setdefault(line, set()).update(found)
        return list(changed.values())

    def _instructions(self, function: _Function, lines: Iterable[int]) -> Iterator[int]:
        """Those of its lines up to the change, and the entry of each copy that is not inlined."""
        addresses: set[int] = set()
        for line in lines:
            addresses.update(self._code.of_line(line), self.seen.get(line, {}).get(function, ()))
        yield from addresses
        for host in {self._entries.index_at(address) for address in addresses}:
            entry = None if host is None else self._entries.addresses[host]
            if (
                entry
                and not function.closure
                and symbol_name((self._module, entry)) == function.name
            ):
                yield entry
