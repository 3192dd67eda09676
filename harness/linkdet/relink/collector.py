"""Taking everything that one call of the linker wrote out of the stage."""

import contextlib
import filecmp
import os
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from linkdet.conditions.stale_output import has_filled_frame, is_stale
from linkdet.native.effects import Effects
from linkdet.relink.contents import Contents, not_a_file
from linkdet.relink.stage import CACHES, USUAL_FOLDERS, Stage
from linkdet.system import snapshot
from linkdet.system.outcome import Outcome
from linkdet.verdict.observation import OUTSIDE, STDERR, STDOUT, Content


@dataclass
class Written:
    """The fields of the same names in `Observation`."""

    outputs: dict[str, Content] = field(default_factory=dict)
    late: set[str] = field(default_factory=set)
    state: set[str] = field(default_factory=set)
    moved_aside: set[str] = field(default_factory=set)

    def fields(self) -> dict[str, Any]:
        names = {name: frozenset(getattr(self, name)) for name in ("late", "state", "moved_aside")}
        return {"outputs": self.outputs, **names}


class Collector:
    def __init__(self, stage: Stage, contents: Contents, private: Path) -> None:
        """Files under `private` are linkdet's own."""
        self._stage, self._contents, self._private = stage, contents, f"{private}/"
        # Old files that a link has rewritten.
        self._rewritten = {name for name in stage.link.written if name in stage.listing}
        # Paths outside the stage. One that some links read and others write is a cache.
        self._read: set[str] = set()
        self._written: set[str] = set()

    def first_call(self) -> Written:
        """This uses up the link's kept files."""
        link = self._stage.link
        written = self._streams(link.stdout, link.stderr)
        kept, old = snapshot.scan(link.kept), self._stage.old_outputs
        for name in self._stage.files_among(link.written):
            # A file that was only renamed has its old size and time.
            if name not in old and kept.get(name) in old.values():
                written.moved_aside.add(self._usual(name))
                continue
            path = f"{link.kept}/{name}"
            self._add(written, name, path if os.path.lexists(path) else None, may_move=True)
        link.kept = ""
        return written

    def relink(
        self, outcome: Outcome, effects: Effects, thorough: bool, stale: Collection[str] = ()
    ) -> Written:
        """`stale` had old outputs in their way. Afterwards the stage is as it was before."""
        stage, written = self._stage, self._streams(outcome.stdout, outcome.stderr)
        changes = stage.changes(thorough or not outcome.ok, self._rewritten)
        try:
            for name in stage.files_among(changes) if outcome.ok else ():
                if stale and name not in stale and _is_old_output(stage, stage.full(name)):
                    written.moved_aside.add(self._usual(name))
                    continue
                if name in stage.listing:
                    self._rewritten.add(name)
                if _changed_after(stage.full(name), outcome.ended_at) and not name.startswith(
                    CACHES
                ):
                    written.late.add(name)
                self._add(written, name, stage.full(name), may_move=True)
        finally:
            stage.clear(changes)
        if outcome.ok:
            self._add_outside(written, effects)
        return written

    def _streams(self, stdout: bytes, stderr: bytes) -> Written:
        add = self._contents.add_bytes
        return Written({STDOUT: add(stdout), STDERR: add(stderr)})

    def _usual(self, name: str) -> str:
        """The name that the file has when nothing is varied."""
        name = self._stage.temporary_names.usual(name)
        folder, _, rest = name.partition("/")
        return USUAL_FOLDERS[folder] + rest if rest and folder in USUAL_FOLDERS else name

    def _add(self, written: Written, name: str, path: str | None, may_move: bool) -> None:
        name = self._usual(name)
        if name.startswith(CACHES):
            written.state.add(CACHES[0])
        elif path:
            written.outputs[name] = self._contents.add_file(name, path, may_move)
        else:
            written.outputs[name] = Content("", 0, "a special file")

    def _add_outside(self, written: Written, effects: Effects) -> None:
        """These files are not ours, so they are copied and left where they are."""
        self._read |= effects.read
        self._written |= effects.written
        state = effects.state | (self._read & self._written)
        for path in effects.written | state:
            name = self._stage.name_of(path)
            if not name.startswith(OUTSIDE) or path.startswith(self._private) or not_a_file(path):
                continue
            if path in state:
                written.state.add(name)
                continue
            # Another worker's link may take it away.
            with contextlib.suppress(FileNotFoundError, PermissionError):
                self._add(written, name, path, may_move=False)


def _is_old_output(stage: Stage, path: str) -> bool:
    """wild renames an old output and deletes it in the background, which its exit can cut short."""
    if not_a_file(path):
        return False
    earlier = stage.earlier.get(stage.main_output)
    if earlier and (filecmp.cmp(earlier, path, shallow=False) or has_filled_frame(path, earlier)):
        return True
    return is_stale(path)


def _changed_after(path: str, moment: int) -> bool:
    status = os.lstat(path)
    # Both, since a linker may set one of them ahead, and chmod moves the other.
    return min(status.st_mtime_ns, status.st_ctime_ns) > moment
