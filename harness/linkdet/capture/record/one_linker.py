"""Knowing one linker among all that a test suite starts, under any name and in any copy."""

import os
from collections.abc import Sequence
from pathlib import Path

from linkdet.capture.freeze.store import Store
from linkdet.capture.record.listener import Call


class OneLinker:
    def __init__(self, command: Sequence[str], store: Store) -> None:
        self.path, *words = command
        # In `zig ld.lld` or `python3 ld.py` the next word matters. Options after it do not.
        while words and (words[-1].startswith("-") or words[-2:-1] == ["-flavor"]):
            words.pop()
        self._words, self._store = words, store

    def own_words(self, call: Call) -> int | None:
        """Return how many of the arguments are part of the linker's name; None for another's."""
        given = [call.program, *call.args][: len(self._words) + 1]
        wanted = [self.path, *self._words]
        if len(given) == len(wanted) and all(
            word == own or self._is_copy(os.path.join(call.cwd, word), own)
            for word, own in zip(given, wanted, strict=True)
        ):
            return len(self._words)
        return None

    def _is_copy(self, path: str, own: str) -> bool:
        if not (os.path.isfile(path) and os.path.isfile(own)):
            return False
        digest = self._store.digest
        return os.path.samefile(path, own) or digest(Path(path)) == digest(Path(own))
