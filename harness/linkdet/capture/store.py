"""Keeping one copy of inputs that many links share, such as libc or Rust's standard library."""

import contextlib
import hashlib
import mmap
import os
import shutil
from collections.abc import Hashable, Iterator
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
        self._contents: dict[Hashable, Hashable] = {}
        self._copies: dict[Hashable, Path] = {}

    def copy(self, original: Path, target: Path) -> None:
        version = version_of(original)
        executable = os.access(original, os.X_OK)
        if version not in self._contents:
            with mapped(original) as data:
                self._contents[version] = hashlib.sha256(data).digest(), executable
        content = self._contents[version]
        try:
            os.link(self._copies[content], target)
        except (KeyError, OSError):  # new content, or a file system that takes no more links
            shutil.copy2(original, target)
            target.chmod(0o755 if executable else 0o644)
            self._copies[content] = target
