"""Where linkdet keeps its own files: a cache between runs, and scratch space within one."""

import contextlib
import itertools
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path


def cache_folder(fallback: Path) -> Path:
    """Return the cache. A user with no writable home, as in a container, gets `fallback`."""
    base = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    folder = Path(os.environ.get("LINKDET_CACHE") or f"{base}/linkdet").absolute()
    with contextlib.suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return folder if folder.is_dir() and os.access(folder, os.W_OK) else fallback


@contextlib.contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    # Unlike a plain rmtree, this also removes folders that a linker made read-only.
    with tempfile.TemporaryDirectory(prefix="" if parent else "linkdet-", dir=parent) as folder:
        yield Path(folder).resolve()


@contextlib.contextmanager
def filling(folder: Path) -> Iterator[Path]:
    """Give a draft that becomes `folder` in one step. If another run was faster, it wins."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with scratch_folder(folder.parent) as scratch:
        draft = scratch / "draft"
        draft.mkdir()
        yield draft
        try:
            draft.rename(folder)
        except OSError:
            if not folder.is_dir():
                raise


def free_path(folder: Path, name: str, separator: str = "-") -> Path:
    """Return `name` in `folder`, numbered from 2 if it is taken."""
    names = itertools.chain([name], (f"{name}{separator}{n}" for n in itertools.count(2)))
    return next(folder / each for each in names if not os.path.lexists(folder / each))


def remove(path: str | Path) -> None:
    """Remove whatever is at `path`, without following a symbolic link."""
    try:
        os.unlink(path)
    except (FileNotFoundError, NotADirectoryError):
        pass
    except IsADirectoryError:
        shutil.rmtree(path)
