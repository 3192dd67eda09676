"""Telling a linker's error from its crash, and both from the machine's own trouble."""

import re
import shutil
from pathlib import Path

from linkdet.system.errors import LinkdetError
from linkdet.system.outcome import Outcome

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


def check_disk(outcome: Outcome, folder: Path, needed: int = 0) -> None:
    """A link that went wrong on a full disk says nothing about the linker."""
    if _DISK_FULL.search(outcome.stderr) or shutil.disk_usage(folder).free < needed + (1 << 16):
        raise LinkdetError(
            f"no space left on the disk that holds {folder}; free some, or set TMPDIR"
        )
