"""`linkdet.check.outputs`"""

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from linkdet.relink.contents import not_a_file, same_content
from linkdet.triage.masks import with_plain_quotes, without_remarks, without_temporary_names

_MASKED_UP_TO = 32 << 20


def same_but_for_temporaries(reference: str, path: str) -> bool:
    if not_a_file(path) or not os.path.getsize(path) == os.path.getsize(reference) < _MASKED_UP_TO:
        return False
    return masked(Path(reference).read_bytes()) == masked(Path(path).read_bytes())


def masked(text: bytes) -> bytes:
    return without_temporary_names(text)


def comparable_messages(text: bytes, flags: list[str]) -> bytes:
    return without_remarks(flags)(with_plain_quotes(masked(text)))


@dataclass
class Outputs:
    """All that one link wrote."""

    # name: where the file is now
    files: dict[str, str]
    # STDOUT and STDERR
    streams: dict[str, bytes]
    flags: list[str]

    def keep(self, folder: Path) -> "Outputs":
        folder.mkdir()
        kept = {name: f"{folder}/{number}" for number, name in enumerate(self.files)}
        for name, path in kept.items():
            os.rename(self.files[name], path)
        return replace(self, files=kept)

    def differing(self, other: "Outputs", names: Iterable[str], gcc_lto: bool = False) -> set[str]:
        return {name for name in names if not self._same(other, name, gcc_lto)}

    def _same(self, other: "Outputs", name: str, gcc_lto: bool) -> bool:
        if name in self.streams:
            if self.streams[name] == other.streams[name]:
                return True
            ours, theirs = self.messages(other, name)
            return ours == theirs
        if name not in self.files or name not in other.files:
            return name not in self.files and name not in other.files
        pair = self.files[name], other.files[name]
        return same_content(*pair) or (gcc_lto and same_but_for_temporaries(*pair))

    def messages(self, other: "Outputs", name: str) -> list[bytes]:
        flags = self.flags + other.flags
        return [comparable_messages(side.streams[name], flags) for side in (self, other)]
