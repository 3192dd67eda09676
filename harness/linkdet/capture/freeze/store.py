"""Keeping one copy of inputs that many links share, such as libc or Rust's standard library."""

import contextlib
import hashlib
import os
import shutil
import stat
import threading
from collections.abc import Callable, Hashable
from pathlib import Path

from linkdet.system.mapping import mapped

# A digest and a mode.
_Key = tuple[bytes, int]


def version_of(path: Path) -> Hashable:
    """Return a key that changes whenever the file does."""
    status = path.stat()
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


class Store:
    """Copies files. Equal ones become hard links to the first copy, never to the original."""

    def __init__(self) -> None:
        self._digests: dict[Hashable, bytes] = {}
        self._copies: dict[_Key, Path] = {}
        self._locks: dict[int, threading.Lock] = {}
        # The copies that `adopt` found and that are not read yet, by size and inode.
        self._older: dict[int, dict[int, Path]] = {}

    def adopt(self, folder: Path) -> None:
        """Share the copies that an earlier run left in `folder`. None is read unless needed."""
        for parent, _, names in os.walk(folder):
            for path in (Path(parent, name) for name in names):
                if stat.S_ISREG((status := path.lstat()).st_mode):
                    self._older.setdefault(status.st_size, {})[status.st_ino] = path

    def copy(self, original: Path, target: Path) -> None:
        key = self._key(original)
        self._place(key, original.stat().st_size, target, lambda: shutil.copy2(original, target))

    def write(self, content: bytes, target: Path, program: bool = False) -> None:
        key = hashlib.sha256(content).digest(), 0o755 if program else 0o644
        self._place(key, len(content), target, lambda: target.write_bytes(content))

    def digest(self, path: Path) -> bytes:
        version = version_of(path)
        if version not in self._digests:
            with mapped(path) as data:
                self._digests[version] = hashlib.sha256(data).digest()
        return self._digests[version]

    def _key(self, path: Path) -> _Key:
        return self.digest(path), 0o755 if os.access(path, os.X_OK) else 0o644

    def _place(self, key: _Key, size: int, target: Path, create: Callable[[], object]) -> None:
        # The links of a parallel build all ask for libc at the same moment.
        with self._locks.setdefault(size, threading.Lock()):
            for older in self._older.pop(size, {}).values():
                with contextlib.suppress(OSError):  # the build has removed it
                    self._copies.setdefault(self._key(older), older)
            try:
                os.link(self._copies[key], target)
            except (KeyError, OSError):  # new content, or a file system that takes no more links
                create()
                target.chmod(key[1])
                self._copies[key] = target
