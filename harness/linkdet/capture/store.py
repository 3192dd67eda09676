"""Keeping one copy of inputs that many links share, such as libc or Rust's standard library."""

import contextlib
import hashlib
import mmap
import os
import shutil
import threading
from collections.abc import Callable, Hashable, Iterator
from pathlib import Path

Data = bytes | mmap.mmap


@contextlib.contextmanager
def mapped(path: Path) -> Iterator[Data]:
    """Give a file's bytes without reading all of them."""
    with path.open("rb") as file:
        if not os.fstat(file.fileno()).st_size:
            yield b""
            return
        with mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data:
            yield data


def version_of(path: Path) -> Hashable:
    """Return a key that changes whenever the file does."""
    stat = path.stat()
    return stat.st_dev, stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns


class Store:
    """Copies files. Equal ones become hard links to the first copy, never to the original."""

    def __init__(self) -> None:
        self._digests: dict[Hashable, bytes] = {}
        self._copies: dict[tuple[bytes, int], Path] = {}
        self._locks: dict[bytes, threading.Lock] = {}

    def copy(self, original: Path, target: Path) -> None:
        version = version_of(original)
        if version not in self._digests:
            with mapped(original) as data:
                self._digests[version] = hashlib.sha256(data).digest()
        mode = 0o755 if os.access(original, os.X_OK) else 0o644
        self._place(self._digests[version], mode, target, lambda: shutil.copy2(original, target))

    def write(self, content: bytes, target: Path) -> None:
        digest = hashlib.sha256(content).digest()
        self._place(digest, 0o644, target, lambda: target.write_bytes(content))

    def _place(self, digest: bytes, mode: int, target: Path, create: Callable[[], object]) -> None:
        # The links of a parallel build all ask for libc at the same moment.
        with self._locks.setdefault(digest, threading.Lock()):
            try:
                os.link(self._copies[digest, mode], target)
            except (KeyError, OSError):  # new content, or a file system that takes no more links
                create()
                target.chmod(mode)
                self._copies[digest, mode] = target
