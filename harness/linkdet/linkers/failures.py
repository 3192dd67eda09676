"""Telling a linker's error from its crash, and both from the machine's own trouble."""

import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from linkdet.system.errors import LinkdetError
from linkdet.system.outcome import Outcome
from linkdet.system.text import one_line

# A linker may fail by chance, so a refusal counts only if it comes this many times.
TRIES_FOR_PROOF = 3
_CRASH = re.compile(
    rb"panicked at|PLEASE submit a bug report|internal error|[Aa]ssertion.* fail|Sanitizer:"
    rb"|terminated with signal|Segmentation fault"
)
_DISK_FULL = re.compile(rb"No space left on device|Disk quota exceeded|[Dd]isk full")


def is_crash(outcome: Outcome) -> bool:
    # Status 101 is Rust's panic; from 126 on, a shell reports a signal or a failure to start.
    # But 255 is exit(-1), which is how wild ends after any error.
    abnormal = outcome.status == 101 or not (0 <= outcome.status < 126 or outcome.status == 255)
    return abnormal or outcome.timed_out or outcome.flooded or bool(_CRASH.search(outcome.stderr))


def steady_error(outcomes: Sequence[Outcome]) -> str | None:
    """Return what the calls say if they all fail, in the same way, and without crashing."""
    ways = {(each.status, _without_numbers(each.stderr)) for each in outcomes}
    if len(ways) != 1 or any(each.ok or is_crash(each) for each in outcomes):
        return None
    lines = (outcomes[0].stderr or outcomes[0].stdout).strip().splitlines()
    said = next((line for line in lines if b"warning" not in line), b"")
    return one_line(said.rpartition(b"error: ")[2], 120) or f"it {outcomes[0].ending()}"


def _without_numbers(message: bytes) -> bytes:
    """Drop long numbers: a message may hold a process id or a time."""
    return re.sub(rb"\d{3,}", b"", message)


def quotes(message: str, flags: Sequence[str]) -> bool:
    return any(re.search(rf"(?<![\w-]){re.escape(flag)}(?![\w=-])", message) for flag in flags)


def check_disk(outcome: Outcome, folder: Path, needed: int = 0) -> None:
    """Raise if the disk is full: a link that failed there says nothing about the linker."""
    if _DISK_FULL.search(outcome.stderr) or shutil.disk_usage(folder).free < needed + (1 << 16):
        raise LinkdetError(
            f"no space left on the disk that holds {folder}; free some, or set TMPDIR"
        )
