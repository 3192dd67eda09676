"""One copy of each distinct output of a link. Outputs are untrusted: no link is followed."""

import hashlib
import os
import shutil
import stat
from collections import defaultdict, deque
from collections.abc import Container
from pathlib import Path

from linkdet.verdict.observation import Content

_CHUNK = 1 << 18
_RECENT = 3
_NOT_FILES = {stat.S_IFLNK: "a symbolic link", stat.S_IFIFO: "a FIFO", stat.S_IFDIR: "a folder"}


def not_a_file(path: str | Path) -> str | None:
    """Return what is at `path` instead of a regular file."""
    try:
        mode = os.lstat(path).st_mode
    except (FileNotFoundError, NotADirectoryError):
        return "nothing"
    return None if stat.S_ISREG(mode) else _NOT_FILES.get(stat.S_IFMT(mode), "a special file")


def _same_bytes(reference: str, path: str, size: int) -> bool:
    """Both files have that size."""
    with open(reference, "rb", buffering=0) as left, open(path, "rb", buffering=0) as right:
        sizes = (min(_CHUNK, size - start) for start in range(0, size, _CHUNK))
        return all(left.read(each) == right.read(each) for each in sizes)


class Contents:
    def __init__(self, folder: Path) -> None:
        folder.mkdir()
        self._folder = folder
        self._sizes: dict[str, int] = {}
        # By output. Comparing with these takes a third of the time that hashing does.
        self._recent: defaultdict[str, deque[Content]] = defaultdict(lambda: deque(maxlen=_RECENT))
        self.size = 0

    def __contains__(self, content: Content) -> bool:
        return content.digest in self._sizes

    def path(self, content: Content) -> Path:
        return self._folder / content.digest

    def add_bytes(self, data: bytes) -> Content:
        content = Content(hashlib.sha256(data).hexdigest(), len(data))
        if content not in self:
            self.path(content).write_bytes(data)
            self._count(content)
        return content

    def add_file(self, name: str, path: str, may_move: bool) -> Content:
        if instead := not_a_file(path):
            return Content(os.readlink(path) if os.path.islink(path) else instead, 0, instead)
        status = os.lstat(path)
        runs, size = bool(status.st_mode & stat.S_IXUSR), status.st_size
        for known in (each for each in self._recent[name] if each.size == size and each in self):
            if _same_bytes(f"{self._folder}/{known.digest}", path, size):
                return known._replace(runs=runs)
        draft, digest = self._folder / "draft", hashlib.sha256()
        # A second name could be written through later.
        if may_move and status.st_nlink == 1:
            os.rename(path, draft)
        else:
            shutil.copyfile(path, draft)
        with draft.open("rb", buffering=0) as file:
            while chunk := file.read(_CHUNK):
                digest.update(chunk)
            content = Content(digest.hexdigest(), file.tell(), runs=runs)
        draft.replace(self.path(content))
        if content not in self:
            self._count(content)
        self._recent[name].appendleft(content)
        return content

    def _count(self, content: Content) -> None:
        self._sizes[content.digest] = content.size
        self.size += content.size

    def keep_only(self, digests: Container[str]) -> None:
        for digest in [each for each in self._sizes if each not in digests]:
            self.size -= self._sizes.pop(digest)
            (self._folder / digest).unlink()
