"""Giving a driver's temporary files and folders other random names, for one link.

A new name is as long as the old one, so an output that holds it keeps its layout.
"""

import contextlib
import os
import posixpath
import random
import re
import string
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from linkdet.capture.record.random_names import random_parts
from linkdet.conditions.input_names import DRAWN, REVERSED

# Each in the order in which it sorts. A name is drawn from the first that can spell the old one.
_ALPHABETS = (
    string.digits,
    string.digits + "abcdef",
    string.digits + string.ascii_lowercase,
    string.digits + "_" + string.ascii_lowercase,
    string.digits + string.ascii_uppercase + string.ascii_lowercase,
)


class TemporaryNames:
    """All paths are relative to the stage."""

    def __init__(
        self,
        used: Iterable[str],
        fixed: Sequence[str],
        present: Iterable[str],
        responses: Iterable[str],
    ) -> None:
        """The link names the `used` paths. The `fixed` ones must stay as they are."""
        self._response_files = [*responses]
        found = {pair for path in used for pair in random_parts(path)}
        found = {pair for pair in found if not any("".join(pair) in path for path in fixed)}
        # For each value of the condition, the new text for each old one.
        self.new = {
            value: {start + part: start + _other(part, value) for start, part in sorted(found)}
            for value in (REVERSED, DRAWN)
            if found
        }
        self._old = {new: old for each in self.new.values() for old, new in each.items()}
        names = self.new.get(DRAWN, {})
        paths = (
            path for path in {*present} if any(name in posixpath.basename(path) for name in names)
        )
        # Each before the folder that it lies in.
        self._paths = sorted(paths, reverse=True)

    def renamed(self, text: str, value: str) -> str:
        return _replaced(text, self.new.get(value, {}))

    def usual(self, text: str) -> str:
        return _replaced(text, self._old)

    def usual_bytes(self, data: bytes) -> bytes:
        for new, old in self._old.items():
            data = data.replace(new.encode(), old.encode())
        return data

    def moves(self, value: str) -> Iterator[tuple[str, str]]:
        for path in self._paths if value else ():
            folder, name = posixpath.split(path)
            yield path, posixpath.join(folder, self.renamed(name, value))

    @contextlib.contextmanager
    def applied(self, value: str, stage: str) -> Iterator[None]:
        with contextlib.ExitStack() as undo:
            for path in (Path(stage, name) for name in self._response_files if value):
                undo.enter_context(_rewritten(path, self.new.get(value, {})))
            for old, new in self.moves(value):
                undo.enter_context(_moved(Path(stage, old), Path(stage, new)))
            yield


def _other(part: str, value: str) -> str:
    letters = next(each for each in _ALPHABETS if {*part} <= {*each})
    if value == REVERSED:
        return part.translate(str.maketrans(letters, letters[::-1]))
    draw = random.Random(part)
    return "".join(draw.choice(letters.replace(each, "")) for each in part)


def _replaced(text: str, names: Mapping[str, str]) -> str:
    if not names:
        return text
    return re.sub("|".join(map(re.escape, names)), lambda found: names[found[0]], text)


@contextlib.contextmanager
def _rewritten(path: Path, names: Mapping[str, str]) -> Iterator[None]:
    def write(data: bytes) -> None:
        # A new file, as a saved case's equal files are hard links to one.
        path.unlink(missing_ok=True)
        path.write_bytes(data)
        path.chmod(status.st_mode)
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))

    status, old = path.stat(), path.read_bytes()
    if (new := os.fsencode(_replaced(os.fsdecode(old), names))) == old:
        yield
        return
    write(new)
    try:
        yield
    finally:
        write(old)


@contextlib.contextmanager
def _moved(old: Path, new: Path) -> Iterator[None]:
    """An output may not exist yet. Afterwards it has its usual name all the same."""
    if existed := os.path.lexists(old):
        old.rename(new)
        # A script or a thin archive may hold the old name.
        old.symlink_to(new.name)
    try:
        yield
    finally:
        if existed:
            old.unlink(missing_ok=True)
        if os.path.lexists(new):
            new.rename(old)
