"""Telling the parts of a path that will be different in the next run."""

import contextlib
import itertools
import os
import re
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path

# The temporary names that each program makes. The group is the random part.
_PATTERNS = {
    "gcc": r"^cc([A-Za-z0-9]{6})(?=\.|$)",
    "clang": r"-([0-9a-f]{6})(?=\.(?:o|obj|bc)$)",
    "clang's folder for ThinLTO": r"(?<=^thinlto)-([0-9a-f]{6})$",
    "rustc": r"^rustc([A-Za-z0-9]{6})$",
    "rustc's incremental objects": r"\.([a-z0-9]{7})(?=\.rcgu\.o$)",
    "Rust's tempfile": r"^\.tmp([A-Za-z0-9]{6})(?=\.|$)",
    "mktemp": r"^tmp\.([A-Za-z0-9]{10})(?=\.|$)",
    "Python": r"^tmp([a-z0-9_]{8})(?=\.|$)",
    "Go": r"^go-(?:build|link-)([0-9]{6,10})$",
    "nvcc": r"^tmpxft_\w+-\d+_",
}
RANDOM_NAME = re.compile("|".join(_PATTERNS.values()), re.ASCII)
# People choose names such as ccConfig.o and data-202401.o, but not in a folder such as these.
_CHOSEN = re.compile(r"(cc|tmp|-)([A-Z]{0,2}[a-z_]+\d*|\d+)")
_TEMPORARY_FOLDER = re.compile(r"(?i:te?mp)|^T$")
# A container's first processes have numbers such as 1, 32 and 64, which are part of many names.
_LEAST_PID = 100


def random_parts(path: str) -> Iterator[tuple[str, str]]:
    """For each temporary name in `path`, give the fixed text and the random part after it."""
    for folder, name in itertools.pairwise(["", *path.split("/")]):
        if (found := RANDOM_NAME.search(name)) and found.lastindex:
            part = found[found.lastindex]
            if _TEMPORARY_FOLDER.search(folder) or not _CHOSEN.fullmatch(found[0]):
                yield found[0].removesuffix(part), part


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
