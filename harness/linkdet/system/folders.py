"""Scratch space, and names for new files. Changes anywhere else go through `owned`."""

import contextlib
import itertools
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path


def home_folder() -> str | None:
    """The user's home, if there is one. A user in a container may have none."""
    home = os.path.expanduser("~") if os.environ.get("HOME") != "" else ""
    return home if os.path.isabs(home) and os.path.isdir(home) else None


@contextlib.contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    # Unlike a plain rmtree, this also removes folders that a linker made read-only.
    with tempfile.TemporaryDirectory(prefix="" if parent else "linkdet-", dir=parent) as folder:
        yield Path(folder).resolve()


def numbered(name: str, separator: str = "-") -> Iterator[str]:
    return itertools.chain([name], (f"{name}{separator}{n}" for n in itertools.count(2)))


def free_path(folder: Path, name: str, separator: str = "-") -> Path:
    """Return `name` in `folder`, numbered from 2 if it is taken."""
    return next(folder / n for n in numbered(name, separator) if not os.path.lexists(folder / n))


def remove(path: str | Path) -> None:
    """Remove whatever is at `path`, without following a symbolic link."""
    try:
        os.unlink(path)
    except (FileNotFoundError, NotADirectoryError):
        pass
    except IsADirectoryError:
        shutil.rmtree(path)
