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
        self._statements: dict[int, array[int]] = defaultdict(partial(array, "Q"))
        self._others: dict[int, array[int]] = defaultdict(partial(array, "Q"))
        # line: the addresses of all rows in the first run that has it
        self.surroundings: dict[int, Sequence[int]] = {}

    def add(self, run: Run, rows: list[Row]) -> None:
        statements = {(row.address, row.line) for row in rows if row.statement}
        for row in rows:
            # Of the rows at one address, only the last has an instruction.
            if row.address not in run.addresses[row.position + 1 : row.position + 2]:
                kind = self._statements if (row.address, row.line) in statements else self._others
                kind[row.line].append(row.address)
                self.surroundings.setdefault(row.line, run.addresses)

    def absorb(self, other: "FileCode") -> None:
        for mine, theirs in ((self._statements, other._statements), (self._others, other._others)):
            for line, addresses in theirs.items():
                mine[line] += addresses
        self.surroundings = other.surroundings | self.surroundings

    def of_line(self, line: int) -> Sequence[int]:
        return self._statements.get(line) or self._others.get(line) or ()

    def neighbours(self, line: int) -> tuple[int, int]:
        """The last line before this one that has instructions, and the first from it on; or 0."""
        at = bisect_left(self._lines, line, 1, len(self._lines) - 1)
        return self._lines[at - 1], self._lines[at]

    @cached_property
    def _lines(self) -> list[int]:
        return [0, *sorted(self.surroundings), 0]


def code_of_files(module: str, files: Collection[str]) -> dict[str, tuple[str, FileCode]]:
    """For each path in the debug information that is one of these files: which, and its code."""
    spelled = _by_spelling(module, files)
    # Only llvm-symbolizer reads the folder that a relative path starts from.
    samples = {
        key: code.of_line(next(iter(code.surroundings)))[0]
        for key, code in spelled.items()
        if not key[0].startswith("/")
    }
    known = lines_at(module, set(samples.values())) if samples else {}
    by_path: dict[str, FileCode] = defaultdict(FileCode)
    for key, code in spelled.items():
        lines = known.get(samples.get(key, -1))
        by_path[lines[0].file or key[0] if lines else key[0]].absorb(code)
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
    return {key: code for key, code in found.items() if code.surroundings}
