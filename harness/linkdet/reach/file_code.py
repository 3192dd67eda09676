"""The instructions of the changed files, line by line."""

from array import array
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import cached_property, partial
from pathlib import Path, PurePosixPath

from linkdet.binary.debug_files import file_with_lines
from linkdet.binary.functions import function_entries
from linkdet.binary.line_tables import Row, Run, runs_with_files
from linkdet.binary.program import opened_program
from linkdet.reach.paths import match_paths, may_match
from linkdet.source.symbolizer import lines_at


class FileCode:
    def __init__(self) -> None:
        self._addresses: dict[int, array[int]] = defaultdict(partial(array, "Q"))
        # line: the addresses of each run that has it, where the inlined calls are not known
        self.surroundings: dict[int, list[Sequence[int]]] = defaultdict(list)

    def add(self, run: Run, rows: list[Row]) -> None:
        with_statement = {row.line for row in rows if row.statement}
        for row in rows:
            if row.statement or row.line not in with_statement:
                self._addresses[row.line].append(row.address)
        for line in () if run.has_calls else {row.line for row in rows}:
            self.surroundings[line].append(run.addresses)

    def absorb(self, other: "FileCode") -> None:
        for line, addresses in other._addresses.items():
            self._addresses[line] += addresses
        for line, runs in other.surroundings.items():
            self.surroundings[line] += runs

    def of_line(self, line: int) -> Sequence[int]:
        return self._addresses.get(line, ())

    def neighbours(self, line: int) -> tuple[int, int]:
        """The last line before this one that has instructions, and the first from it on; or 0."""
        at, lines = bisect_left(self.lines, line), self.lines
        return lines[at - 1] if at else 0, lines[at] if at < len(lines) else 0

    @cached_property
    def lines(self) -> list[int]:
        """Those that have instructions."""
        return sorted(self._addresses)


def code_of_files(module: str, files: Collection[str]) -> dict[str, tuple[str, FileCode]]:
    """For each path in the debug information that is one of these files: which, and its code."""
    spelled = _by_spelling(module, files)
    # Only llvm-symbolizer reads the folder that a relative path starts from.
    samples = {
        key: code.of_line(code.lines[0])[0]
        for key, code in spelled.items()
        if not key[0].startswith("/")
    }
    known = lines_at(module, set(samples.values())) if samples else {}
    by_path: dict[str, FileCode] = defaultdict(FileCode)
    for key, code in spelled.items():
        frames = known.get(samples.get(key, -1), ())
        name = PurePosixPath(key[0]).name
        paths = (f.file for f in frames if f.file and PurePosixPath(f.file).name == name)
        by_path[next(paths, key[0])].absorb(code)
    matches = match_paths(files, by_path, module)
    return {path: (file, by_path[path]) for path, file in matches.items()}


def _by_spelling(module: str, files: Collection[str]) -> dict[tuple[str, int], FileCode]:
    """By path, and for a relative path by line table too."""
    debug_file = file_with_lines(Path(module))
    if not debug_file:
        return {}
    by_name: dict[str, list[str]] = defaultdict(list)
    for file in files:
        by_name[PurePosixPath(file).name].append(file)

    def is_wanted(path: str) -> bool:
        return any(may_match(file, path) for file in by_name[PurePosixPath(path).name])

    entries = set(function_entries(module).addresses)
    found: dict[tuple[str, int], FileCode] = defaultdict(FileCode)
    with opened_program(debug_file) as program:
        for run in runs_with_files(program.elf, set(by_name), is_wanted):
            # The rows of discarded code count up from 0, and so fall into the middle of other code.
            if run.addresses[0] in entries:
                for path in {row.path for row in run.rows}:
                    rows = [row for row in run.rows if row.path == path]
                    found[path, 0 if path.startswith("/") else run.table].add(run, rows)
    return found
