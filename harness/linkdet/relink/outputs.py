"""Comparing and keeping the files that a link wrote. They are untrusted: nothing is followed."""

import os
import re
import stat
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

# Names that no output has: the two streams, and the link as a whole.
STDOUT, STDERR, CRASH = "/stdout", "/stderr", "/crash"

_CHUNK = 1 << 18
_MASKED_UP_TO = 32 << 20
# GCC's plugin compiles into temporary files with random names, and maps list them.
_GCC_TEMPORARY = re.compile(rb"/cc[A-Za-z0-9]{6}(?=\.)")
_NOT_FILES = {stat.S_IFLNK: "a symbolic link", stat.S_IFIFO: "a FIFO", stat.S_IFDIR: "a folder"}


def not_a_file(path: str | Path) -> str | None:
    """Return what is at `path` instead of a regular file."""
    try:
        mode = os.lstat(path).st_mode
    except (FileNotFoundError, NotADirectoryError):
        return "nothing"
    return None if stat.S_ISREG(mode) else _NOT_FILES.get(stat.S_IFMT(mode), "a special file")


def same_content(reference: str, path: str) -> bool:
    if not_a_file(path) or os.path.getsize(path) != os.path.getsize(reference):
        return False
    with open(reference, "rb", buffering=0) as left, open(path, "rb", buffering=0) as right:
        while chunk := left.read(_CHUNK):
            if chunk != right.read(_CHUNK):
                return False
    return True


def same_but_for_temporaries(reference: str, path: str) -> bool:
    if not_a_file(path) or not os.path.getsize(path) == os.path.getsize(reference) < _MASKED_UP_TO:
        return False
    return masked(Path(reference).read_bytes()) == masked(Path(path).read_bytes())


def masked(text: bytes) -> bytes:
    return _GCC_TEMPORARY.sub(b"/ccXXXXXX", text)


def comparable_messages(text: bytes, flags: list[str]) -> bytes:
    """Leave out what we caused ourselves: remarks on our flags, and a locale's curly quotes."""
    text = masked(text).replace("‘".encode(), b"'").replace("’".encode(), b"'")
    names = [os.fsencode(re.split("[=:]", flag)[0]) for flag in flags if flag[0] in "-/"]
    if not any(name in text for name in names):
        return text
    lines = text.splitlines(keepends=True)
    return b"".join(line for line in lines if not any(name in line for name in names))


@dataclass
class Outputs:
    """All that one link wrote."""

    # name: where the file is now
    files: dict[str, str]
    # STDOUT and STDERR
    streams: dict[str, bytes]
    flags: list[str]

    def keep(self, folder: Path) -> "Outputs":
        folder.mkdir()
        kept = {name: f"{folder}/{number}" for number, name in enumerate(self.files)}
        for name, path in kept.items():
            os.rename(self.files[name], path)
        return replace(self, files=kept)

    def differing(self, other: "Outputs", names: Iterable[str], gcc_lto: bool = False) -> set[str]:
        return {name for name in names if not self._same(other, name, gcc_lto)}

    def _same(self, other: "Outputs", name: str, gcc_lto: bool) -> bool:
        if name in self.streams:
            if self.streams[name] == other.streams[name]:
                return True
            ours, theirs = self.messages(other, name)
            return ours == theirs
        if name not in self.files or name not in other.files:
            return name not in self.files and name not in other.files
        pair = self.files[name], other.files[name]
        return same_content(*pair) or (gcc_lto and same_but_for_temporaries(*pair))

    def messages(self, other: "Outputs", name: str) -> list[bytes]:
        flags = self.flags + other.flags
        return [comparable_messages(side.streams[name], flags) for side in (self, other)]
