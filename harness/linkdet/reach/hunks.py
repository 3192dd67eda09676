"""The lines that a file's hunks change, as they are numbered after the change."""

import re
import zlib
from array import array
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import dataclass, field
from operator import lt
from typing import Any, TypeVar

T = TypeVar("T")

HUNK = re.compile(rb"@@ -(\d{1,9})(?:,(\d{1,9}))? \+(\d{1,9})(?:,(\d{1,9}))? @@")
# Blank, a comment, a directive, an attribute or only punctuation, in C, C++ and Rust.
_NO_CODE = re.compile(rb"[\s{}()\[\];,]*(?:$|//|/\*(?!.*\*/\s*\S)|\*(?:[\s/]|$)|#)")
# Line ends, tabs and encodings change on a diff's way here.
_NOT_COMPARED = bytes([*range(ord(" ") + 1), *range(0x7F, 0x100)])
_BY_WORDS = "as in a diff of words"


class _Lines(Set[int]):
    """A set of line numbers in four bytes each, not sixty: a diff may have millions."""

    def __init__(self, lines: "array[int]") -> None:
        is_sorted = all(map(lt, lines, lines[1:]))
        self._lines = lines if is_sorted else array("I", sorted(set(lines)))

    @classmethod
    def _from_iterable(cls, lines: Iterable[T]) -> set[T]:
        return set(lines)

    def __contains__(self, line: Any) -> bool:
        at = bisect_left(self._lines, line)
        return line in self._lines[at : at + 1]

    def __iter__(self) -> Iterator[int]:
        return iter(self._lines)

    def __len__(self) -> int:
        return len(self._lines)


class Side:
    """What the hunks show of the file before or after the change, as a checksum for each."""

    def __init__(self) -> None:
        self._starts, self._counts, self._checksums = array("I"), array("I"), array("I")

    def add(self, start: int, count: int, checksum: int) -> None:
        if count:
            self._starts.append(start)
            self._counts.append(count)
            self._checksums.append(checksum)

    def __len__(self) -> int:
        return sum(self._counts)

    def fits(self, source: Sequence[bytes]) -> bool:
        for start, count, wanted in zip(self._starts, self._counts, self._checksums, strict=True):
            checksum = 0
            for line in source[start - 1 : start - 1 + count]:
                checksum = _with_line(checksum, line)
            if checksum != wanted:
                return False
        return True


class Texts:
    """The hunks' own lines, each with its mark. They stay where they are in the diff."""

    def __init__(self) -> None:
        self._diff = b""
        self._numbers, self._starts, self._ends = array("I"), array("I"), array("I")

    def add(self, number: int, diff: bytes, start: int, end: int) -> None:
        self._diff = diff
        self._numbers.append(number)
        self._starts.append(start)
        self._ends.append(end)

    def __iter__(self) -> Iterator[tuple[int, list[bytes]]]:
        """Each comes with the number of its first line after the change."""
        for number, start, end in zip(self._numbers, self._starts, self._ends, strict=True):
            lines = self._diff[start:end].removesuffix(b"\n").split(b"\n")
            yield number, [line.rstrip(b"\r") or b" " for line in lines if line[:1] != b"\\"]


@dataclass
class ChangedFile:
    # New or rewritten.
    added: Set[int] = frozenset()
    # Those of them that look like code.
    added_code: Set[int] = frozenset()
    # The lines before which code was removed, and no other code put in its place.
    after_removal: Set[int] = frozenset()
    # Why the diff does not tell which lines have changed.
    unread: str = ""
    # It stands for all the files in it, as a submodule does.
    is_folder: bool = False
    # It was deleted or renamed, so the linker cannot have been built from it.
    is_gone: bool = False
    # Its prefixes are those of `git diff -R`.
    is_swapped: bool = field(default=False, compare=False)
    # Its name may be only a label.
    is_misnamed: bool = False
    old: Side = field(default_factory=Side, compare=False, repr=False)
    new: Side = field(default_factory=Side, compare=False, repr=False)
    texts: Texts = field(default_factory=Texts, compare=False, repr=False)


class Hunks:
    """Reads the hunks of one file, and gathers them into a `ChangedFile`."""

    def __init__(self) -> None:
        self.count, self.is_submodule = 0, False
        self._added, self._added_code, self._after_removal = array("I"), array("I"), array("I")
        self._old, self._new = Side(), Side()
        self.texts = Texts()

    def changed_file(self) -> ChangedFile:
        added, code, removal = map(_Lines, (self._added, self._added_code, self._after_removal))
        return ChangedFile(added, code, removal, old=self._old, new=self._new, texts=self.texts)

    def read(self, hunk: re.Match[bytes], lines: Iterator[tuple[int, bytes]]) -> None:
        old_left, new_left = old_count, new_count = int(hunk[2] or 1), int(hunk[4] or 1)
        at = first_line(hunk)
        # The last of `after_removal`, while new code could still take its place.
        removal = None
        old_sum = new_sum = context = number = 0
        while old_left > 0 or new_left > 0:
            number, line = next(lines, (0, b"?"))
            # Editors and mailers strip the space that is all of an empty line of context.
            mark, text = line.lstrip(b"\r\n")[:1] or b" ", line[1:]
            if mark == b"+":
                if self._add(at, text) and removal is not None:
                    self._after_removal.pop()
                    removal = None
            elif mark == b"-":
                if removal != at and not _NO_CODE.match(text):
                    self._after_removal.append(removal := at)
            elif mark == b" ":
                context, removal = context + 1, None
            elif mark != b"\\":
                early = f"a hunk ends early at line {number:,}, {_BY_WORDS}"
                raise ValueError(early if number else f"its last hunk is cut off, {_BY_WORDS}")
            if mark in b" -":
                old_left, old_sum = old_left - 1, _with_line(old_sum, text)
            if mark in b" +":
                new_left, new_sum, at = new_left - 1, _with_line(new_sum, text), at + 1
        if old_left or new_left:
            raise ValueError(f"the hunk up to line {number:,} is longer than its header says")
        if old_count == new_count == context:
            raise ValueError(f"the hunk up to line {number:,} marks no line, {_BY_WORDS}")
        self._old.add(int(hunk[1]), old_count, old_sum)
        self._new.add(int(hunk[3]), new_count, new_sum)
        self.count += 1
        # A submodule with edits of its own has no header that gives its mode.
        self.is_submodule |= new_count == 1 and line.startswith(b"+Subproject commit ")

    def _add(self, at: int, text: bytes) -> bool:
        """Note an added line. Return whether it looks like code."""
        is_code = not _NO_CODE.match(text)
        if is_code:
            self._added_code.append(at)
        # What a Rust attribute derives is not the author's code.
        if is_code or not text.lstrip().startswith(b"#["):
            self._added.append(at)
        return is_code


def first_line(hunk: re.Match[bytes]) -> int:
    """Where the hunk starts in the new file. One with no new lines names the line before it."""
    start, count = int(hunk[3]), int(hunk[4] or 1)
    return start if count else start + 1


def _with_line(checksum: int, line: bytes) -> int:
    return zlib.crc32(line.translate(None, _NOT_COMPARED) + b"\n", checksum)
