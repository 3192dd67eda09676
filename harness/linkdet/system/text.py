"""Making text from an untrusted linker safe to store and show."""

import fnmatch
import re

_WILDCARD = re.compile(r"[*?[]")


def printable(text: str | bytes, limit: int = 2000) -> str:
    """Return bounded text with control characters spelt out; newlines are kept."""
    if isinstance(text, bytes):
        text = text[: limit * 4 + 4].decode(errors="backslashreplace")
    shown = text[: limit + 1].replace("\t", " ")
    if not shown.replace("\n", "").isprintable():
        shown = "".join(
            char if char.isprintable() or char == "\n" else char.encode("unicode_escape").decode()
            for char in shown
        )
    return shown if len(shown) <= limit else shown[: limit - 1] + "…"


def one_line(text: str | bytes, limit: int = 300) -> str:
    """Like `printable`, for names: a newline is spelt out too."""
    return printable(text, limit).replace("\n", "\\n")


def defused(text: str) -> str:
    """For a log. GitHub's runner obeys `##[command]` anywhere in a line, and has no escape."""
    return text.replace("##[", "## [")


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def matches(name: str, pattern: str) -> bool:
    """Match a glob. Names may hold brackets, so a pattern also matches itself."""
    if pattern in (name, "*"):
        return True
    # Compiling a glob is slow, and a list may hold very many.
    start, *rest = _WILDCARD.split(pattern)
    is_possible = rest and name.startswith(start) and name.endswith(rest[-1].rpartition("]")[2])
    return bool(is_possible) and fnmatch.fnmatchcase(name, pattern)


def is_pattern(text: str) -> bool:
    return bool(_WILDCARD.search(text))
