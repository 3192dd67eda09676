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
        library = programs.built(programs.HOOK, folder)
        # The cache is the better place, as a compiler's daemon may outlive this folder.
        if _NOT_FOR_LD_PRELOAD.search(str(library)):
            library = Path(shutil.copy(library, folder))
        variables = {
            "LD_PRELOAD": _joined(env.get("LD_PRELOAD"), str(library)),
            # For programs whose own defaults replace those in the library.
            "ASAN_OPTIONS": _joined(env.get("ASAN_OPTIONS"), "verify_asan_link_order=0"),
            SOCKET_VARIABLE: str(folder / "socket"),
            "LINKDET_CAPTURE_RELAY": str(programs.built(programs.RELAY, folder)),
            "LINKDET_CAPTURE_NAMES": "/".join([*LINKER_NAMES, *more_names, ""]),
            "LINKDET_CAPTURE_ONLY": only,
        }
        with listening(folder / "socket", watcher):
            yield {**env, **variables}


def _joined(old: str | None, new: str) -> str:
    return f"{old}:{new}" if old else new
