"""The instructions of the changed files, line by line."""

from array import array
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache, cached_property, partial
from pathlib import Path, PurePosixPath

from linkdet.binary.functions import function_entries
from linkdet.binary.line_tables import LineTables, Row, Run
from linkdet.binary.program import opened_program
from linkdet.reach.diff import Diff
from linkdet.reach.paths import place
from linkdet.source.symbolizer import lines_at
from linkdet.system.text import one_line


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
        if not run.has_calls:
            for line in {row.line for row in rows}:
                self.surroundings[line].append(run.addresses)

    def of_line(self, line: int) -> Sequence[int]:
        return self._addresses.get(line, ())

    def neighbours(self, line: int) -> tuple[int, int]:
        """The last line before this one that has instructions, and the first from it on; or 0."""
        at, lines = bisect_left(self.lines, line), self.lines
        return lines[at - 1] if at else 0, lines[at] if at < len(lines) else 0

    @cached_property
    def lines(self) -> list[int]:
        """The lines that have instructions."""
        return sorted(self._addresses)


def code_of_files(
    module: str, debug_file: Path, diff: Diff
) -> tuple[dict[str, tuple[str, FileCode]], list[str]]:
    """The name in the diff and the code of each changed file, by its path; and what is in doubt."""
    with opened_program(debug_file) as program:
        tables = LineTables(program.elf)
        compiled = tables.files()
        names, doubts = place(diff, compiled, module)

        @cache
        def missing_from(table: int) -> str | None:
            split = tables.split_file(table)
            return split.path if split and not split.is_found(module) else None

        for path in list(names):
            if missing := next(filter(None, map(missing_from, compiled[path].tables)), None):
                why = f"its split DWARF {missing} cannot be found, or is of another build"
                doubts.append(one_line(f"{names.pop(path)}: {why}; a .dwp package will do too"))
        found = _by_path(module, tables.runs({path: compiled[path] for path in names}))
    spelled = _as_symbolizer_spells(module, found)
    return {spelled.get(path, path): (names[path], code) for path, code in found.items()}, doubts


def _by_path(module: str, runs: Iterable[Run]) -> dict[str, FileCode]:
    entries = set(function_entries(module).addresses)
    found: dict[str, FileCode] = defaultdict(FileCode)
    # The rows of discarded code count up from 0, and so fall into the middle of other code.
    for run in (run for run in runs if run.addresses[0] in entries):
        for path in {row.path for row in run.rows}:
            found[path].add(run, [row for row in run.rows if row.path == path])
    return found


def _as_symbolizer_spells(module: str, files: dict[str, FileCode]) -> dict[str, str]:
    """Each relative path as llvm-symbolizer gives it. Its versions put other folders in front."""
    samples = {
        path: code.of_line(code.lines[0])[0]
        for path, code in files.items()
        if not path.startswith("/")
    }
    known = lines_at(module, set(samples.values())) if samples else {}
    return {
        path: frame.file
        for path, address in samples.items()
        for frame in reversed(known.get(address, []))
        if frame.file and PurePosixPath(frame.file).name == PurePosixPath(path).name
    }
