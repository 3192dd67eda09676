"""Telling a linker's polite refusal from its crash, and both from the machine's own trouble."""

import re
import shutil
from pathlib import Path

from linkdet.system.errors import LinkdetError
from linkdet.system.process import Outcome
from linkdet.system.text import one_line

_CRASH = re.compile(
    rb"panicked at|PLEASE submit a bug report|internal error|[Aa]ssertion.* fail|Sanitizer:"
    rb"|terminated with signal|Segmentation fault"
)
_REFUSAL = re.compile(
    r"unknown|unrecogni[sz]ed|unsupported|unexpected arg|not (yet )?(supported|implemented)"
    r"|ignor|invalid (option|arg)|cannot (find|open)|no such",
    re.IGNORECASE,
)
_DISK_FULL = re.compile(rb"No space left on device|Disk quota exceeded|[Dd]isk full")


def is_crash(outcome: Outcome) -> bool:
    # Status 101 is Rust's panic; from 126 on, a shell reports a signal or a failure to start.
    # But 255 is exit(-1), which is how wild ends after any error.
    abnormal = outcome.status == 101 or not (0 <= outcome.status < 126 or outcome.status == 255)
    return abnormal or outcome.timed_out or outcome.flooded or bool(_CRASH.search(outcome.stderr))


def refusal(outcome: Outcome, flags: tuple[str, ...]) -> str | None:
    """Return the line in which the linker says that it does not take one of `flags`."""
    if not outcome.stderr or is_crash(outcome):
        return None
    names = [re.split("[=:]", flag.lstrip("-/"))[0] for flag in flags if flag[0] in "-/"]
    # As an option, and not as part of a symbol's or a file's name.
    spellings = [rf"(?<![\w.])[-/]+{re.escape(name)}(?![\w/-]|\.\w)" for name in names]
    for line in outcome.stderr[:8000].decode(errors="replace").splitlines():
        if _REFUSAL.search(line) and any(re.search(flag, line) for flag in spellings):
            return one_line(line.rpartition("error: ")[2], 120)
    return None


def check_disk(outcome: Outcome, folder: Path, needed: int = 0) -> None:
    """A link that went wrong on a full disk says nothing about the linker."""
    if _DISK_FULL.search(outcome.stderr) or shutil.disk_usage(folder).free < needed + (1 << 16):
        raise LinkdetError(
            f"no space left on the disk that holds {folder}; free some, or set TMPDIR"
        )
