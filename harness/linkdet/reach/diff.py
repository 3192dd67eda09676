"""The lines that a unified diff changes, as they are numbered after the change."""

import codecs
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from linkdet.system.errors import LinkdetError
from linkdet.system.text import one_line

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


@dataclass
class ChangedFile:
    # New or rewritten.
    added: set[int] = field(default_factory=set)
    # Those of them that look like code.
    added_code: set[int] = field(default_factory=set)
    # The lines before which code was removed, and no other code put in its place.
    after_removal: set[int] = field(default_factory=set)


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
    lines = enumerate(data.removeprefix(codecs.BOM_UTF8).removesuffix(b"\n").split(b"\n"), 1)
    diff: Diff = {}
    old, file, is_diff = None, None, not data.removeprefix(codecs.BOM_UTF8).strip()
    from_git = False
    for number, line in lines:
        line = line.removesuffix(b"\r")
        if line.startswith(b"+++ ") and old is not None:
            path = _new_path(old, _path(line), from_git)
            if path in diff:
                raise ValueError(f"it changes {one_line(path)} twice, as a series of commits does")
            file = diff.setdefault(path, ChangedFile()) if path else ChangedFile()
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
        path: file
        for path, file in diff.items()
        if (file.added or file.after_removal) and not _NEVER_COMPILED.search(path)
    }


def _read_hunk(
    hunk: re.Match[bytes], lines: Iterator[tuple[int, bytes]], file: ChangedFile
) -> None:
    old_left, new_left = int(hunk[1] or 1), int(hunk[3] or 1)
    # A hunk with no new lines gives the number of the line before it.
    at = int(hunk[2]) + (not new_left)
    removal = 0
    while old_left > 0 or new_left > 0:
        number, line = next(lines, (0, b"?"))
        # Editors and mailers strip the space that is all of an empty line of context.
        mark, is_code = line.strip(b"\r")[:1] or b" ", not _NO_CODE.match(line, 1)
        if mark not in b" +-\\":
            raise ValueError(f"a hunk ends early at line {number:,}" if number else "it is cut off")
        # What a Rust attribute derives is not the author's code.
        if mark == b"+" and not line[1:].lstrip().startswith(b"#["):
            file.added.add(at)
        if mark == b"+" and is_code:
            file.added_code.add(at)
            file.after_removal.discard(removal)
        elif mark == b"-" and is_code:
            file.after_removal.add(removal := at)
        elif mark == b" ":
            removal = 0
        old_left -= mark in b" -"
        new_left -= mark in b" +"
        at += mark in b" +"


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
