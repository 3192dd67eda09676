"""Seeing which files of one folder any program opens."""

import contextlib
import ctypes
import os
import struct
from collections.abc import Iterator
from pathlib import Path

_IN_OPEN = 0x20
# struct inotify_event, whose last field is the size of the name that follows.
_EVENT = struct.Struct("iIII")


@contextlib.contextmanager
def opened_files(folder: Path) -> Iterator[set[str]]:
    """Give a set that, once the block has ended, has the names of the files that were opened."""
    libc = ctypes.CDLL(None, use_errno=True)
    queue = libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
    if queue < 0:
        raise OSError(ctypes.get_errno(), "cannot watch a folder")
    with open(queue, "rb", buffering=0) as events:
        if libc.inotify_add_watch(queue, os.fsencode(folder), _IN_OPEN) < 0:
            raise OSError(ctypes.get_errno(), "cannot watch a folder")
        names: set[str] = set()
        yield names
        while data := events.read(1 << 16):
            while data:
                end = _EVENT.size + _EVENT.unpack_from(data)[-1]
                names.add(os.fsdecode(data[_EVENT.size : end].rstrip(b"\0")))
                data = data[end:]
