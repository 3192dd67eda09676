"""Response files (`@FILE`), which drivers delete as soon as the link is over."""

import codecs
import os
import re
from collections.abc import Sequence
from pathlib import Path

from linkdet.command.source import Source
from linkdet.system.errors import LinkdetError

MAX_DEPTH = 16
MAX_WORDS = 1_000_000

_POSIX_WORD = re.compile(r"""(?:\\.|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\S)+""", re.S | re.A)
_POSIX_QUOTING = re.compile(r"""\\(.)|"((?:\\.|[^"\\])*)"|'((?:\\.|[^'\\])*)'""", re.S)
_WINDOWS_WORD = re.compile(r'(?:\\[\\"]|"(?:\\[\\"]|[^"])*"|\S)+', re.A)


def read_text(path: Path) -> str:
    """Return the text of a file that may have come from Windows."""
    data = path.read_bytes()
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode("utf-16", errors="replace")
    return os.fsdecode(data.removeprefix(codecs.BOM_UTF8))


def split(text: str, windows: bool = False) -> list[str]:
    """Split as linkers do. Unlike in a shell, a backslash escapes inside single quotes too."""
    if windows:
        return [re.sub(r'(\\*)"', _windows_quote, word) for word in _WINDOWS_WORD.findall(text)]
    return [_POSIX_QUOTING.sub(_posix_quote, word) for word in _POSIX_WORD.findall(text)]


def _posix_quote(match: re.Match[str]) -> str:
    return match[1] or re.sub(r"(?s)\\(.)", r"\1", match[2] or match[3] or "")


def _windows_quote(match: re.Match[str]) -> str:
    pairs, escaped = divmod(len(match[1]), 2)
    return "\\" * pairs + '"' * escaped


def expand(args: Sequence[str], source: Source, format: str = "elf") -> list[str]:
    """Replace each `@FILE` by its words. A word that names no file stays, as `@rpath/x` must."""
    spelt = " ".join(args).replace("rsp-quoting ", "rsp-quoting=")
    windows = "rsp-quoting=windows" in spelt or (
        format == "coff" and "rsp-quoting=posix" not in spelt
    )
    words: list[str] = []

    def add(more: Sequence[str], depth: int) -> None:
        for word in more:
            path = source.file(word[1:]) if word.startswith("@") else None
            if path is None:
                words.append(word)
            elif depth == MAX_DEPTH or len(words) > MAX_WORDS:
                raise LinkdetError(
                    f"{word} includes itself, nests more than {MAX_DEPTH} deep "
                    f"or expands to more than {MAX_WORDS:,} words"
                )
            else:
                add(split(read_text(path), windows), depth + 1)

    add(args, 0)
    return words


def join(words: Sequence[str], windows: bool = False) -> str:
    """The opposite of `split`, with one word a line."""
    if windows:
        escaped = (re.sub(r'(\\*)("|\Z)', _windows_escape, word) for word in words)
    else:
        escaped = (re.sub(r'["\\]', r"\\\g<0>", word) for word in words)
    return "".join(f'"{word}"\n' for word in escaped)


def _windows_escape(match: re.Match[str]) -> str:
    return match[1] * 2 + ('\\"' if match[2] else "")
