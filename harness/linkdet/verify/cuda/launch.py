"""The command line that runs a program under compute-sanitizer, with the options CCCL uses."""

import re
import shlex
from dataclasses import dataclass
from pathlib import Path

from linkdet.system.errors import LinkdetError
from linkdet.system.mapping import mapped

# Not 1, which the sanitizer also returns for a missing program.
FINDING_STATUS = 86
BULK_COPY = "--check-bulk-copy"

_EVERY_TOOL = (
    *("--check-device-heap", "yes", BULK_COPY, "yes", "--check-exit-code", "yes"),
    *("--check-warpgroup-mma", "yes", "--nvtx", "true", "--error-exitcode", str(FINDING_STATUS)),
)
_MEMCHECK = (
    *("--leak-check", "full", "--padding", "512", "--track-stream-ordered-races", "all"),
    # The default up to CUDA 13.0. Later ones add a record to each error that nothing can suppress.
    *("--report-api-errors", "explicit"),
)

_SEPARATORS = {";", "&", "&&", "|", "||", "#", "(", ")"}
# One of Catch2's options, or the name of its shared library.
_CATCH2_MARKS = (b"--list-reporters\0", b"libCatch2")


@dataclass(frozen=True)
class Program:
    """A case's `run` line."""

    line: str
    # The first word that is not an assignment.
    path: str
    is_catch2: bool

    @property
    def name(self) -> str:
        return Path(self.path).name

    def argv(self, tool: str) -> list[str]:
        extra = ["--durations", "yes", f"~[skip-cs-{tool}]"] if self.is_catch2 else []
        if re.fullmatch(r"[\w./+-]+( +[\w./+=:,@%-]+)*", self.line):
            return [*self.line.split(), *extra]
        # The sanitizer follows the shell's children.
        return ["sh", "-c", f"{self.line} {shlex.join(extra)}".strip()]


def read_program(line: str, cwd: Path, is_catch2: bool | None) -> Program:
    line = line.strip()
    lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    try:
        words = list(lexer)
    except ValueError as error:
        raise LinkdetError(f"key `run`: {error}") from None
    path = next((word for word in words if not re.match(r"\w+=", word)), "")
    is_single = "\n" not in line and _SEPARATORS.isdisjoint(words)
    if is_catch2 and not is_single:
        raise LinkdetError("`run` must be a single command for Catch2's arguments to be added")
    if is_catch2 is None:
        is_catch2 = is_single and _holds_catch2(cwd / path)
    return Program(line, path, is_catch2)


def _holds_catch2(path: Path) -> bool:
    if not path.is_file():
        return False
    with mapped(path) as data:
        return any(data.find(mark) >= 0 for mark in _CATCH2_MARKS)


def sanitizer_options(tool: str, suppressions: Path | None) -> list[str]:
    return [
        *("--tool", tool, *_EVERY_TOOL),
        *(_MEMCHECK if tool == "memcheck" else ()),
        *(("--suppressions", str(suppressions)) if suppressions else ()),
    ]
