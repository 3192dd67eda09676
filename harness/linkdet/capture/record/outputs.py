"""The files that a linker's call names as its outputs, and what it has left in them."""

import os
import posixpath
from collections.abc import Hashable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from linkdet.capture.freeze import Frozen
from linkdet.capture.freeze.mirror import STREAMS
from linkdet.capture.freeze.store import Store, version_of
from linkdet.command.arguments import Argument, parse
from linkdet.command.options import Role
from linkdet.command.source import Source
from linkdet.system.errors import LinkdetError

# In a case: what the recorded call wrote, each file at the path where the copy writes it.
BUILT = "built"
# A test's output may be a sparse file of many gigabytes.
_LARGEST = 64 << 20
# A plugin's files are its own, and mold writes its debug file after it has exited.
_NOT_FINISHED = ("plugin-opt", "separate-debug-file")


class Written(NamedTuple):
    # A SHA-256, or "" if there is no such file.
    digest: str = ""
    can_run: bool = False


def version(path: str) -> Hashable:
    return version_of(Path(path)) if path not in STREAMS and os.path.isfile(path) else None


class Outputs:
    """Made before the call. All names are relative to the folder of the frozen link."""

    def __init__(
        self, main: str, arguments: Sequence[Argument], source: Source, frozen: Frozen
    ) -> None:
        self._main = frozen.output
        own, copied = _side_files(arguments), _side_files(parse(frozen.args, frozen.format))
        self._paths: dict[str, str] = {}
        for option, path in own.items():
            if option in copied:
                name = posixpath.normpath(posixpath.join(frozen.cwd, copied[option]))
                self._paths[name] = str(source.on_host(path))
        self._paths[self._main] = main
        self._before = {name: version(path) for name, path in self._paths.items()}

    @property
    def paths(self) -> set[str]:
        return set(self._paths.values()) - STREAMS

    def keep(self, draft: Path, store: Store, room: int) -> dict[str, Written]:
        """Copy the files to `draft`. One that is larger than `room` gets only its digest."""
        found: dict[str, Written] = {}
        # A side file may name the main output, and the copy gives a stream another name.
        if self._paths[self._main] in STREAMS:
            return found
        for name, path in self._paths.items():
            now = version(path)
            if not os.path.lexists(path):
                found[name] = Written()
            elif now and (name == self._main or now != self._before[name]):
                if (size := os.path.getsize(path)) > _LARGEST:
                    raise LinkdetError(f"one is larger than {_LARGEST >> 20} MiB")
                found[name] = Written(store.digest(Path(path)).hex(), os.access(path, os.X_OK))
                if size <= room:
                    (draft / BUILT / name).parent.mkdir(parents=True, exist_ok=True)
                    store.copy(Path(path), draft / BUILT / name)
        return found


def _side_files(arguments: Iterable[Argument]) -> dict[str, str]:
    return {
        each.name: each.value
        for each in arguments
        if each.role is Role.WRITE and each.value not in STREAMS and each.name not in _NOT_FINISHED
    }
