"""File names that GitHub's artifact store refuses. One of them would lose the whole artifact.

As under Cygwin, each such character is stored as its twin in Unicode's private use area.
"""

import contextlib
import os
from collections.abc import Mapping
from pathlib import Path

from linkdet.system import snapshot

# The surrogates stand for bytes that are not UTF-8.
_REFUSED = [*b'":<>|*?\\\r\n', *range(0xDC80, 0xDD00)]
_STORED = {code: 0xF000 | code & 0xFF for code in _REFUSED}
_ORIGINAL = {twin: code for code, twin in _STORED.items()}


def stored_name(name: str) -> str:
    return name.translate(_STORED)


def store_names(folder: Path) -> None:
    _rename_all(folder, _STORED)


def restore_names(folder: Path) -> None:
    _rename_all(folder, _ORIGINAL)


def _rename_all(folder: Path, table: Mapping[int, int]) -> None:
    odd = [name for name in snapshot.scan(str(folder)) if name.translate(table) != name]
    for path in (folder / name for name in sorted(odd, reverse=True)):
        if not os.path.lexists(target := path.with_name(path.name.translate(table))):
            # The name may have grown too long.
            with contextlib.suppress(OSError):
                path.rename(target)
