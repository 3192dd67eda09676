"""The hunks of a change, with their text and with what a link ran of them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from linkdet.reach.changes import ChangedCode
from linkdet.reach.diff import ChangedFile
from linkdet.reach.record import ReachRecord
from linkdet.report.model import Excerpt, Frame, SourceLine
from linkdet.source.frames import Address
from linkdet.system.text import one_line

_LINES_AROUND, _WIDEST = 8, 200
_OUTSIDE_FUNCTIONS = "(declaration)"


@dataclass(eq=False)
class Hunk:
    # As in the diff.
    file: str
    lines: Sequence[SourceLine]
    # The changed lines that the link ran, by number, in the order of their first runs.
    ran: dict[int, Frame] = field(default_factory=dict)
    # Whether it lies outside all functions, so that `ran` only has its first changed line.
    is_declaration: bool = False

    def __contains__(self, number: int) -> bool:
        return self.lines[0].number <= number <= self.lines[-1].number

    def excerpt(self, number: int) -> Excerpt:
        at = min(range(len(self.lines)), key=lambda at: abs(self.lines[at].number - number))
        shown = self.lines[max(at - _LINES_AROUND, 0) : at + _LINES_AROUND + 1]
        return Excerpt(file=self.file, lines=[*shown])


def hunks_that_ran(
    record: ReachRecord, ran: Sequence[Frame], visited: Iterable[Address]
) -> list[Hunk]:
    """`ran` has the changed lines with code that a link ran, and `visited` its instructions."""
    visited, hunks = set(visited), []
    functions = [
        (code, any((module.path, address) in visited for address in code.addresses))
        for module in record.modules()
        for code in module.changes.functions
    ]
    compiled = {name for module in record.modules() for name in module.changes.files}
    for name, file in (record.diff or {}).items():
        if (name := one_line(name, 1000)) in compiled:
            own = [each for each in functions if each[0].file == name]
            frames = {frame.line or 0: frame for frame in ran if frame.file == name}
            for hunk in _hunks(name, file):
                hunk.ran = {number: frames[number] for number in frames if number in hunk}
                _add_lines_without_code(hunk, file, own)
                if hunk.ran:
                    hunks.append(hunk)
    return hunks


def _add_lines_without_code(
    hunk: Hunk, file: ChangedFile, functions: Sequence[tuple[ChangedCode, bool]]
) -> None:
    """A removal has no instruction, nor has a type. They count if the function around them ran."""
    after_removed = {line.number + 1 for line in hunk.lines if line.mark == "-"}
    numbers = sorted({line.number for line in hunk.lines} | after_removed)
    silent = [number for number in numbers if number in file.after_removal]
    if not any(number in hunk for code, _ in functions for number in code.lines):
        silent = silent or [number for number in numbers if number in file.added_code][:1]
    for number in silent:
        around = [each for each in functions if each[0].line <= number <= each[0].last_line]
        if names := [code.function for code, has_run in around if has_run]:
            hunk.ran.setdefault(number, Frame(function=names[-1], file=hunk.file, line=number))
        elif not (around or hunk.ran):
            hunk.ran[number] = Frame(function=_OUTSIDE_FUNCTIONS, file=hunk.file, line=number)
            hunk.is_declaration = True


def _hunks(name: str, file: ChangedFile) -> Iterator[Hunk]:
    for number, rows in file.texts:
        lines = []
        for row in rows:
            shown = row[1 : _WIDEST * 4].decode(errors="replace").expandtabs(4)
            lines.append(SourceLine(number, chr(row[0]), one_line(shown, _WIDEST)))
            if not row.startswith(b"-"):
                number += 1
        if lines:
            yield Hunk(name, lines)
