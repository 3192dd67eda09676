"""The files that a unified diff changes. None is left out because its entry was not understood."""

import codecs
import io
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from linkdet.reach import diff_names
from linkdet.reach.hunks import HUNK, ChangedFile, Hunks, first_line
from linkdet.system.errors import LinkdetError

__all__ = ["MOST_BYTES", "ChangedFile", "Diff", "may_be_code", "parse_diff", "read_diff"]

Diff = dict[str, ChangedFile]

MOST_BYTES = 64 << 20
_ADVICE = "make one with `git diff --no-color BASE...HEAD`"
_SOURCE = re.compile(r"\.(?:[ch](?:c|h|pp|xx|\+\+)?|rs|zig|go|s|asm|inc|inl|def|[it]pp|tcc)$", re.I)
_NEVER_COMPILED = re.compile(
    r"\.(?:md|rst|txt|ya?ml|toml|json|lock|sh|py|test|ll|html)$|(?:^|/)(?:\.|LICENSE|README)[^/]*$"
)
_COLOURED = re.compile(rb"^\x1b\[[\d;]*m(?:diff |--- |Submodule )", re.MULTILINE)
_COLOUR = re.compile(rb"\x1b\[[\d;]*m")
_MAIL = re.compile(rb"From [0-9a-f]{40,64} |(?:From|Subject): ")
_SUBMODULE = re.compile(rb"Submodule (.+) (?:\w+\.\.\.?\w+(?::| \(.*)|contains \w+ content)$")
_GIT_HEADER = re.compile(rb"(?:(?:old|new|new file|deleted file) mode|(?:dis)?similarity|index) ")
_MOVE = re.compile(rb"(rename|copy) (from|to) (.+)")
_DIFFERS = re.compile(rb"(?:Binary files|Files) (.+ and .+) differ$")
_ONLY_IN = re.compile(rb"Only in (.+?): (.+)")
_EMPTY_BLOBS = (b"e69de29", b"473a0f4")

_NO_LINES = "the diff shows none of its lines; make it with `--text`"
_SERIES = "the diff changes it twice, as a series of commits does"
_COPY = "the diff shows it as a copy; make it without `-C`"
_IN_SUBMODULE = "the diff shows none of the submodule's lines; make it with `--submodule=diff`"
_IN_ONE_TREE = "the diff shows none of its lines; make it with `diff -ruN`"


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


def may_be_code(name: str, file: ChangedFile) -> bool:
    """Guess from its name whether a file is compiled, for where no debug information can tell."""
    if file.is_gone:
        return False
    if _SOURCE.search(name):
        return True
    return not _NEVER_COMPILED.search(name) and (file.is_folder or not file.unread)


def parse_diff(data: bytes) -> Diff:
    """The changed files by name. Raise ValueError if a file or a line could have been missed."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        data = data.decode("utf-16", errors="replace").encode()
    data = data.removeprefix(codecs.BOM_UTF8)
    if _COLOURED.search(data):
        data = _COLOUR.sub(b"", data)
    entries = _Parser(data).entries
    if not entries and data.strip():
        raise ValueError("it has no hunks, and names no changed file as `git diff` does")
    return _by_name(entries)


@dataclass
class _Entry:
    """What the diff says of one file. The names are as it spells them, with their prefixes."""

    old: str
    new: str
    hunks: Hunks = field(default_factory=Hunks)
    needs_hunks: bool = True
    # Whether git has renamed or copied it, and so has given its names without prefixes.
    move: bytes = b""
    is_deleted: bool = False
    is_folder: bool = False
    is_in_one_tree: bool = False

    def read_git_header(self, line: bytes) -> bool:
        if move := _MOVE.match(line):
            self.move, name = move[1], diff_names.unquoted(move[3])
            self.old, self.new = (name, self.new) if move[2] == b"from" else (self.old, name)
        elif not _GIT_HEADER.match(line):
            return False
        self.is_deleted |= line.startswith(b"deleted ")
        self.is_folder |= line.endswith(b" 160000")
        if line.startswith(b"index "):
            self.needs_hunks = not line.partition(b"..")[2].startswith(_EMPTY_BLOBS)
        elif line.startswith((b"old mode ", b"similarity index 100%")):
            self.needs_hunks = False
        return True

    def files(self, names: diff_names.Names) -> Iterator[tuple[str, ChangedFile]]:
        file = replace(self.hunks.changed_file(), is_swapped=names.is_swapped)
        if self.is_folder:
            unread = _IN_ONE_TREE if self.is_in_one_tree else _IN_SUBMODULE
            file = ChangedFile(unread=unread, is_folder=True)
        elif self.move == b"copy":
            file = ChangedFile(unread=_COPY)
        elif self.needs_hunks and not self.hunks.count:
            file.unread = _NO_LINES
        if not (file.added or file.after_removal or file.unread):
            return
        if self.is_deleted or (names.old != names.new and self.move != b"copy"):
            yield names.old, replace(file, is_gone=True)
        if not self.is_deleted:
            yield names.new, replace(file, is_misnamed=names.is_unsure)


class _Parser:
    """Splits a diff into entries. It skips prose, as in a mail or a log, but never a change."""

    def __init__(self, data: bytes) -> None:
        self.entries: list[_Entry] = []
        self._data, self._file = data, io.BytesIO(data)
        self._lines = enumerate(self._file, 1)
        # The entry that the next line may go on with: in its git header, or with a hunk.
        self._header: _Entry | None = None
        self._body: _Entry | None = None
        self._in_message = self._compares_trees = False
        self._previous = b""
        for number, line in self._lines:
            line = line.removesuffix(b"\n").removesuffix(b"\r")
            if not (self._goes_on(line) or self._starts_entry(line)):
                self._skip(number, line)
            self._previous = line

    def _goes_on(self, line: bytes) -> bool:
        if self._body and (hunk := HUNK.match(line)):
            start = self._file.tell()
            self._body.hunks.read(hunk, self._lines)
            self._body.hunks.texts.add(first_line(hunk), self._data, start, self._file.tell())
            self._body.is_folder |= self._body.hunks.is_submodule
            return True
        if self._header:
            return self._header.read_git_header(line) or line.startswith((b"--- ", b"Binary "))
        return line.startswith(b"\\")

    def _starts_entry(self, line: bytes) -> bool:
        header = body = None
        if line.startswith(b"+++ ") and self._previous.startswith(b"--- "):
            old, new = (diff_names.unquoted(each[4:]) for each in (self._previous, line))
            body = (
                self._header if self._header and self._header.needs_hunks else self._add(old, new)
            )
            body.is_deleted |= new == os.devnull
            if not body.move and os.devnull not in (old, new):
                body.old, body.new = old, new
        elif line.startswith(b"diff --git "):
            header = self._add(*diff_names.pair(line.removeprefix(b"diff --git "), b" "))
        elif submodule := _SUBMODULE.match(line):
            name = os.fsdecode(submodule[1])
            self._add(name, name).is_folder = True
        elif self._in_message:
            return False
        elif differs := _DIFFERS.match(line):
            self._add(*diff_names.pair(differs[1], b" and "))
        elif only := _ONLY_IN.match(line):
            name = os.fsdecode(only[1].rstrip(b"/") + b"/" + only[2])
            self.entries.append(_Entry(name, name, is_folder=True, is_in_one_tree=True))
        else:
            return False
        self._header, self._body, self._in_message = header, body, False
        return True

    def _add(self, old: str, new: str) -> _Entry:
        self.entries.append(_Entry(old, new))
        return self.entries[-1]

    def _skip(self, number: int, line: bytes) -> None:
        if line.startswith((b"diff --cc ", b"diff --combined ")):
            raise ValueError("it is the combined diff of a merge, which leaves out most changes")
        if _MAIL.match(line) or line.startswith(b"commit "):
            self._in_message, self._compares_trees = True, False
        elif line == b"---" or (self._in_message and line.startswith(b"diff -r")):
            self._in_message = False
        elif line == b"*" * 15 and self._previous.startswith(b"--- "):
            raise ValueError("it is a context diff")
        elif not self._in_message and self._is_lost_change(line):
            raise ValueError(f"line {number:,} is part of no hunk that can be read")
        # `diff -r` writes no prose. What it says in another language must not pass for some.
        self._compares_trees |= line.startswith(b"diff -") and not self._in_message
        self._header = self._body = None

    def _is_lost_change(self, line: bytes) -> bool:
        if line.startswith((b"--- ", b"*** ", b"diff -")) or line.rstrip() in (b"", b"--"):
            return False
        return bool(
            HUNK.match(line)
            or (self._body and line.startswith((b"+", b"-", b"@@", b"~")))
            or self._previous.startswith(b"diff -")
            or (self._compares_trees and not line.startswith((b"Index: ", b"===", b"#")))
        )


def _by_name(entries: list[_Entry]) -> Diff:
    named = list(_named(entries))
    diff: Diff = {}
    for name, file in (each for entry, names in named for each in entry.files(names)):
        if name not in diff or diff[name].is_gone:
            diff[name] = file
        elif not (file.is_gone or file.is_folder):
            diff[name] = ChangedFile(unread=_SERIES)
    for entry, names in named:
        # One commit changes it, and another gives it the name that the linker knows.
        if entry.move == b"rename" and names.old in diff and not diff[names.old].is_gone:
            diff[names.new] = ChangedFile(unread=_SERIES)
    # With `--submodule=diff`, a submodule's files follow its name.
    shown = {str(folder) for _, names in named for folder in Path(names.new).parents}
    shown -= {names.new for entry, names in named if entry.is_in_one_tree}
    return {name: file for name, file in diff.items() if not (file.is_folder and name in shown)}


def _named(entries: list[_Entry]) -> Iterator[tuple[_Entry, diff_names.Names]]:
    """Each entry with its names. Only a file that is in both trees shows what their prefix is."""
    found = [diff_names.without_prefixes(x.old, x.new, is_exact=bool(x.move)) for x in entries]
    trees = sorted({tree for names in found for tree in names.trees}, key=len, reverse=True)

    def within(name: str, otherwise: str) -> str:
        return next((name.removeprefix(tree) for tree in trees if name.startswith(tree)), otherwise)

    for entry, names in zip(entries, found, strict=True):
        if entry.is_in_one_tree:
            name = within(names.new, os.path.basename(names.new))
            names = diff_names.Names(name, name)
        elif not names.trees:
            old, new = (within(name, name) for name in (names.old, names.new))
            names = names._replace(old=old, new=new)
        yield entry, names
