"""Rewriting an archive with only some of its members."""

import shutil
from collections.abc import Collection
from pathlib import Path

from linkdet.binary import ar
from linkdet.cases.workspace import Workspace
from linkdet.system.mapping import mapped


def is_archive(path: Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(ar.MAGIC)) in (ar.MAGIC, ar.THIN_MAGIC)


class Archive:
    """Members are known by their offsets in the original, as names may repeat."""

    def __init__(self, path: Path, backup: Path, workspace: Workspace) -> None:
        self._path, self._original, self._workspace = path, backup, workspace
        shutil.copy2(path, backup)
        with mapped(backup) as data:
            # BSD's index looks like a member.
            self._entries = [
                entry
                for entry in ar.entries(data)
                if entry.name == ar.LONG_NAMES
                or (entry.is_member and b"__.SYMDEF" not in data[entry.offset : entry.offset + 72])
            ]
        self.members = [entry.offset for entry in self._entries if entry.is_member]
        self._present = set(self.members)

    def keep(self, members: Collection[int]) -> None:
        if (wanted := set(members)) == self._present:
            return
        # No set of members equals this, so a write that is interrupted is done again.
        self._present = {-1}
        if wanted == set(self.members):
            shutil.copy2(self._original, self._path)
        else:
            self._write(wanted)
        self._present = wanted

    def _write(self, members: set[int]) -> None:
        with mapped(self._original) as data, self._path.open("wb") as file:
            file.write(data[: len(ar.MAGIC)])
            for entry in self._entries:
                if entry.offset in members or (members and not entry.is_member):
                    file.write(data[entry.offset : entry.body.stop + entry.body.stop % 2])
        # Where no index can be made, the link fails and the members stay.
        self._workspace.run([shutil.which("llvm-ar") or "ar", "s", self._path])
