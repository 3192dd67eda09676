"""Telling the parts of a path that will be different in the next run."""

import contextlib
import os
import re
import stat
from collections.abc import Iterable
from pathlib import Path

# From mktemp, Python, Rust, gcc and clang; and nvcc's prefix.
RANDOM_NAME = re.compile(
    r"^(\.tmp[A-Za-z0-9]{6}|tmp\.[A-Za-z0-9]{10}|tmp[a-z0-9_]{8}|(cc|rustc)[A-Za-z0-9]{6})(?=\.|$)"
    r"|-[0-9a-f]{6}(?=\.o$)|^tmpxft_\w+-\d+_"
)
# A container's first processes have numbers such as 1, 32 and 64, which are part of many names.
_LEAST_PID = 100


def lasting_parts(path: str, pids: Iterable[int]) -> tuple[str, ...]:
    """Return the parts of the absolute `path` without what is random, or is one of `pids`."""
    own = Path(path)
    numbers = "|".join(str(pid) for pid in (os.getpid(), *pids) if pid >= _LEAST_PID) or "(?!)"
    return tuple(
        ""
        if _is_from_mktemp(each)
        else re.sub(rf"[._-]?(?<!\d)({numbers})(?!\d)", "", RANDOM_NAME.sub("", each.name))
        for each in (*reversed(own.parents), own)
    )


def _is_from_mktemp(path: Path) -> bool:
    """Whatever the template, mktemp makes a folder or an empty file that only its owner can use."""
    with contextlib.suppress(OSError):
        status = path.stat()
        is_fresh = stat.S_ISDIR(status.st_mode) or not status.st_size
        return is_fresh and not status.st_mode & 0o077
    return False
