"""Reading a large file without holding all of it in memory."""

import contextlib
import mmap
import os
from collections.abc import Iterator
from pathlib import Path

Data = bytes | mmap.mmap


@contextlib.contextmanager
def mapped(path: Path) -> Iterator[Data]:
    with path.open("rb") as file:
        if not os.fstat(file.fileno()).st_size:
            yield b""
            return
        with mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data:
            yield data
