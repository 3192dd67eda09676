"""Changed code that no test is expected to reach: by lcov's markers, or by linkdet.toml."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from linkdet.binary.blob import opened
from linkdet.config import Waiver
from linkdet.reach.changes import ChangedCode
from linkdet.reach.diff import ChangedFile
from linkdet.system.errors import LinkdetError
from linkdet.system.text import one_line

_MARKER = re.compile(rb"LCOV_EXCL_(LINE|START|STOP)\b")
_MOST_SOURCE_BYTES = 64 << 20


def markers_of(paths: Iterable[str], change: ChangedFile) -> dict[int, str]:
    """The marker on each line that has one. Without the source, those that the diff shows."""
    lines: Iterable[tuple[int, bytes]] = (
        numbered
        for first, hunk in change.texts
        for numbered in enumerate((line for line in hunk if not line.startswith(b"-")), first)
    )
    for path in paths:
        with suppress(OSError, LinkdetError), opened(Path(path)) as source:
            lines = enumerate(source.read(0, _MOST_SOURCE_BYTES).split(b"\n"), 1)
            break
    return {number: found[1].decode() for number, line in lines if (found := _MARKER.search(line))}


def marked_lines(markers: dict[int, str]) -> dict[int, str]:
    """Each waived line, and why. A START that no STOP follows waives nothing."""
    waived, start = {}, None
    for line, marker in sorted(markers.items()):
        if marker == "LINE":
            waived[line] = "LCOV_EXCL_LINE"
        elif marker == "START":
            start = start or line
        elif start:
            waived |= dict.fromkeys(range(start, line + 1), "LCOV_EXCL_START")
            start = None
    return waived


def waived_lines(
    code: ChangedCode, marked: dict[int, str], waivers: Sequence[Waiver]
) -> dict[int, str]:
    """Of the function's start and its changed lines, those that are waived, and why."""
    lines = [code.start, code.line, *code.lines]
    for waiver in waivers:
        if waiver.covers(code.file, code.function):
            return dict.fromkeys(lines, one_line(f"linkdet.toml: {waiver.reason}"))
    return {line: marked[line] for line in lines if line in marked}
