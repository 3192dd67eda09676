"""Changed code that no test is expected to reach: by lcov's markers, or by linkdet.toml."""

import re
from collections.abc import Sequence

from linkdet.config import Waiver
from linkdet.reach.changes import ChangedCode
from linkdet.system.text import one_line

_MARKER = re.compile(rb"LCOV_EXCL_(LINE|START|STOP)\b")


def marked_lines(source: dict[int, bytes]) -> dict[int, str]:
    """Each waived line, and why. A START that no STOP follows waives nothing."""
    waived, start = {}, None
    for line, text in source.items():
        markers = _MARKER.findall(text)
        if b"LINE" in markers:
            waived[line] = "LCOV_EXCL_LINE"
        if b"START" in markers:
            start = start or line
        if b"STOP" in markers and start:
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
