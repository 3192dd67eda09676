"""An explanation as rows of plain text, shared by `explain`, the terminal and annotations."""

from itertools import groupby

from linkdet.report.explanation import Cause, Echo
from linkdet.system.text import plural

_NAMED = 3
_ECHO_ROWS = 3


def sizes_text(sizes: tuple[int, int]) -> str:
    first, second = sizes
    return f"{first:,} bytes both" if first == second else f"{first:,} and {second:,} bytes"


def labelled(label: str, lines: list[str]) -> list[tuple[str, str]]:
    """(label, text) rows for several lines under one label."""
    return [("" if index else label, line) for index, line in enumerate(lines)]


def explanation_rows(
    cause: Cause | None, echoes: list[Echo], notes: list[str]
) -> list[tuple[str, str]]:
    """(label, text) rows; an empty label continues the row above."""
    rows = []
    if cause:
        rows += labelled("cause", [cause.summary + _inferred(cause.inferred), *cause.details])
    if others := [echo for echo in echoes if echo.independent]:
        rows.append(("also", _listing(others, reasons=True)))
    lines = []
    following = [echo for echo in echoes if not echo.independent]
    for (why, inferred), group in groupby(following, lambda echo: (echo.why, echo.inferred)):
        lines.append(_listing(list(group)) + (f": {why}" if why else "") + _inferred(inferred))
    if len(lines) > _ECHO_ROWS:
        lines[_ECHO_ROWS - 1 :] = ["; ".join(lines[_ECHO_ROWS - 1 :])]
    if lines:
        lines[-1] += "; every other byte is equal"
    elif cause and cause.bytes and not others:
        lines.append(f"none; {plural(cause.bytes, 'differing byte')} in all")
    return rows + labelled("echo", lines) + [("note", note) for note in notes]


def _inferred(inferred: bool) -> str:
    return " (inferred)" if inferred else ""


def _listing(echoes: list[Echo], reasons: bool = False) -> str:
    shown = []
    for echo in echoes[:_NAMED]:
        facts = [reasons and echo.why, echo.bytes and plural(echo.bytes, "byte")]
        said = ", ".join(fact for fact in facts if fact)
        shown.append(f"{echo.what} ({said})" if said else echo.what)
    if rest := echoes[_NAMED:]:
        shown.append(f"{len(rest)} more ({plural(sum(echo.bytes for echo in rest), 'byte')})")
    return ", ".join(shown)
