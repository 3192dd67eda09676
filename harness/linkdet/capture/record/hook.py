"""Diverting the linkers that a build starts to the relay, through native/hook.c."""

import contextlib
import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from linkdet.capture.record import programs
from linkdet.capture.record.listener import SOCKET_VARIABLE, Watcher, listening

LINKER_NAMES = (
    *("ld", "ld.*", "ld-[0-9]*", "*-ld", "*-ld.*", "*-ld-[0-9]*", "ld64", "ld64.*"),
    *("lld", "lld-*", "*-lld", "mold", "mold-[0-9]*", "wild", "qld", "nvlink"),
)
ASKED_VARIABLE = "LINKDET_CAPTURE_ASKED"
_NOT_FOR_LD_PRELOAD = re.compile(r"[\s:$]")


@contextlib.contextmanager
def hooked(
    env: Mapping[str, str], watcher: Watcher, more_names: Sequence[str] = (), only: str = ""
) -> Iterator[dict[str, str]]:
    """Give the environment under which each linker is shown to `watcher`.

    With `only`, a program's name does not count: all that have the size of that file are shown.
    """
    parent = "/tmp" if _NOT_FOR_LD_PRELOAD.search(tempfile.gettempdir()) else None
    with tempfile.TemporaryDirectory(prefix="linkdet-", dir=parent) as name:
        folder = Path(os.path.abspath(name))
        variables = {
            **_preloading(env, folder),
            SOCKET_VARIABLE: str(folder / "socket"),
            "LINKDET_CAPTURE_RELAY": str(programs.built(programs.RELAY, folder)),
            "LINKDET_CAPTURE_NAMES": "/".join([*LINKER_NAMES, *more_names, ""]),
            "LINKDET_CAPTURE_ONLY": only,
        }
        with listening(folder / "socket", watcher):
            yield {**env, **variables}


def asking(env: Mapping[str, str], log: Path, scratch: Path) -> dict[str, str]:
    """Return what to add to `env`, so that `log` gets the variables that a program asks for."""
    return {**_preloading(env, scratch), ASKED_VARIABLE: str(log)}


def names_asked(log: Path) -> set[str]:
    return set(os.fsdecode(log.read_bytes()).split("\0")[:-1]) if log.is_file() else set()


def _preloading(env: Mapping[str, str], scratch: Path) -> dict[str, str]:
    library = programs.built(programs.HOOK, scratch)
    # The cache is the better place, as a compiler's daemon may outlive the scratch folder.
    if _NOT_FOR_LD_PRELOAD.search(str(library)) and not library.is_relative_to(scratch):
        library = Path(shutil.copy(library, scratch))
    return {
        "LD_PRELOAD": _joined(env.get("LD_PRELOAD"), str(library)),
        # For programs whose own defaults replace those in the library.
        "ASAN_OPTIONS": _joined(env.get("ASAN_OPTIONS"), "verify_asan_link_order=0"),
    }


def _joined(old: str | None, new: str) -> str:
    return f"{old}:{new}" if old else new
