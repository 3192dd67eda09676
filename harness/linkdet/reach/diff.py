"""The lines that a unified diff changes, as they are numbered after the change."""

import codecs
import io
import os
import re
from array import array
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Set
from dataclasses import dataclass
from operator import lt
from pathlib import Path
from typing import Any, TypeVar

from linkdet.system.errors import LinkdetError
from linkdet.system.text import one_line

T = TypeVar("T")
# The fields of a ChangedFile, as they are read.
_Columns = list["array[int]"]

MOST_BYTES = 64 << 20
_ADVICE = "make one with `git diff --no-color BASE...HEAD`"
_HUNK = re.compile(rb"@@ -\d+(?:,(\d{1,9}))? \+(\d{1,9})(?:,(\d{1,9}))? @@")
# Blank, a comment, a directive, an attribute or only punctuation, in C, C++ and Rust.
_NO_CODE = re.compile(rb"[\s{}()\[\];,]*(?:$|//|/\*(?!.*\*/\s*\S)|\*(?:[\s/]|$)|#)")
_NEVER_COMPILED = re.compile(
    r"\.(?:md|rst|txt|ya?ml|toml|json|lock|sh|py|test|ll|html)$|(?:^|/)(?:\.|LICENSE|README)[^/]*$"
)
# Git's usual prefix, and those of diff.mnemonicPrefix.
_PREFIXES = (("a/", "b/"), *((f"{old}/", f"{new}/") for old, new in ("iw", "cw", "ci", "ow", "12")))


class _Lines(Set[int]):
    """Four bytes a line, where a set takes sixty: a diff may have millions."""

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


@dataclass
class ChangedFile:
    # New or rewritten.
    added: Set[int] = frozenset()
    # Those of them that look like code.
    added_code: Set[int] = frozenset()
    # The lines before which code was removed, and no other code put in its place.
    after_removal: Set[int] = frozenset()


Diff = dict[str, ChangedFile]


def read_diff(path: Path) -> Diff:
    try:
        with path.open("rb") as file:
            data = file.read(MOST_BYTES + 1)
    except OSError as error:
        raise LinkdetError(f"cannot read the diff {path}: {error.strerror}") from None
    if len(data) > MOST_BYTES:
        raise LinkdetError(
            f"the diff {path} is larger than {MOST_BYTES >> 20} MiB: limit it to the linker's"
            " source, as in `git diff BASE...HEAD -- src`"
        )
    try:
        return parse_diff(data)
    except ValueError as error:
        raise LinkdetError(f"{path} is not a unified diff: {error}; {_ADVICE}") from None


def parse_diff(data: bytes) -> Diff:
    """Files that are deleted, binary, only renamed or plainly no source code are left out."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise ValueError("it is in UTF-16")
    data = data.removeprefix(codecs.BOM_UTF8)
    lines = enumerate(io.BytesIO(data), 1)
    diff: dict[str, _Columns] = {}
    old, file, is_diff = None, None, not data or data.isspace()
    from_git = False
    for number, line in lines:
        line = line.removesuffix(b"\n").removesuffix(b"\r")
        if line.startswith(b"+++ ") and old is not None:
            path = _new_path(old, _path(line), from_git)
            if path in diff:
                raise ValueError(f"it changes {one_line(path)} twice, as a series of commits does")
            file = [array("I"), array("I"), array("I")]
            if path:
                diff[path] = file
        elif line.startswith(b"@@"):
            if not (hunk := _HUNK.match(line)) or file is None:
                raise ValueError(f"line {number:,} starts no hunk that can be read")
            _read_hunk(hunk, lines, file)
        old = _path(line) if line.startswith(b"--- ") else None
        from_git |= line.startswith(b"diff --git ")
        is_diff |= file is not None or from_git or line.startswith(b"Binary files ")
    if not is_diff:
        raise ValueError("it has colours" if b"\x1b[" in data else "it names no changed file")
    return {
        path: ChangedFile(*map(_Lines, file))
        for path, file in diff.items()
        if any(file) and not _NEVER_COMPILED.search(path)
    }


def _read_hunk(hunk: re.Match[bytes], lines: Iterator[tuple[int, bytes]], file: _Columns) -> None:
    added, added_code, after_removal = file
    old_left, new_left = int(hunk[1] or 1), int(hunk[3] or 1)
    # A hunk with no new lines gives the number of the line before it.
    at = int(hunk[2]) + (not new_left)
    # The last of `after_removal`, while new code could still take its place.
    removal = None
    while old_left > 0 or new_left > 0:
        number, line = next(lines, (0, b"?"))
        # Editors and mailers strip the space that is all of an empty line of context.
        mark = line.lstrip(b"\r\n")[:1] or b" "
        if mark == b"+":
            if not _NO_CODE.match(line, 1):
                added.append(at)
                added_code.append(at)
                if removal is not None:
                    after_removal.pop()
                    removal = None
            # What a Rust attribute derives is not the author's code.
            elif not line[1:].lstrip().startswith(b"#["):
                added.append(at)
            new_left, at = new_left - 1, at + 1
        elif mark == b"-":
            if removal != at and not _NO_CODE.match(line, 1):
                after_removal.append(removal := at)
            old_left -= 1
        elif mark == b" ":
            old_left, new_left, at, removal = old_left - 1, new_left - 1, at + 1, None
        elif mark != b"\\":
            raise ValueError(f"a hunk ends early at line {number:,}" if number else "it is cut off")


def _path(header: bytes) -> str:
    name = header[4:]
    if quoted := re.match(rb'"((?:[^"\\]|\\.)*)"', name):
        return os.fsdecode(quoted[1].decode("unicode_escape").encode("latin-1"))
    return os.fsdecode(name.partition(b"\t")[0])


def _new_path(old: str, new: str, from_git: bool) -> str:
    if new == os.devnull:
        return ""
    for old_prefix, new_prefix in _PREFIXES:
        if new.startswith(new_prefix) and (old.startswith(old_prefix) or old == os.devnull):
            return os.path.normpath(new.removeprefix(new_prefix))
    # `diff -ru OLD NEW` starts each path with the name of its tree. In git's, that is a move.
    inside = new.partition("/")[2]
    names_trees = not from_git and old != new and inside and old.partition("/")[2] == inside
    return os.path.normpath(inside if names_trees else new)
