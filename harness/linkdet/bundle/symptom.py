"""How a shell tells that a link shows a finding. repro.sh and test.sh both ask here.

They must answer as `replay` does, which knows the finding by its output and its key.
"""

import posixpath
import re
import shlex
import signal
from dataclasses import dataclass

from linkdet.bundle.record import Record
from linkdet.conditions.base import Mix
from linkdet.findings.describe import Explained
from linkdet.relink.masks import REMARKS
from linkdet.relink.stage import USUAL_FOLDERS
from linkdet.report.faults import place_keys
from linkdet.verdict.hits import COMMAND_LINE, EXTRA, LATE, MISSING, RENAMED, RUN_BIT, name_pattern
from linkdet.verdict.observation import CRASH, HANG, STREAMS
from linkdet.verdict.reading import Fault, Reading
from linkdet.verdict.triggers import needs_of

# The folders in $work that stand for $HOME and $TMPDIR.
FOLDERS = " ".join(f'"$work/{name.rstrip("/")}"' for both in USUAL_FOLDERS.items() for name in both)
# A shell reports a signal as this plus its number.
_KILLED = 128
# Faults in the names of the outputs, and not in their content.
_BY_NAME = (MISSING, EXTRA, RENAMED)


@dataclass(frozen=True)
class Symptom:
    record: Record
    # The link's folder in its case.
    cwd: str

    @property
    def stream(self) -> str | None:
        """The file in $work that must get what the link prints, if that is what differs."""
        return STREAMS.get(self.record.symptom)

    @property
    def hangs(self) -> bool:
        return HANG in place_keys(self.record.finding.key)

    @property
    def uses_folders(self) -> bool:
        return bool(self._in_folders())

    @property
    def file(self) -> str | None:
        """The output's quoted path from the link's folder, or None if it is not in the case."""
        name = self.record.symptom
        return None if name.startswith("/") else shlex.quote(self._path)

    @property
    def failures(self) -> str:
        """For a link that crashes: a pattern for the statuses that show it."""
        if self.record.symptom != CRASH:
            return ""
        statuses = [*map(_status_of, place_keys(self.record.finding.key))]
        return "" if statuses == [str(self.record.link_status)] else " | ".join(statuses)

    @property
    def look(self) -> str:
        """A command that prints what is compared, and fails if the linker wrote no such file.

        It runs in the link's folder, with the link's status in $status.
        """
        if self.record.symptom == CRASH:
            return ":" if self.failures else 'echo "$status"'
        if self.stream:
            return f'cat "$work/{self.stream}"'
        keys = place_keys(self.record.finding.key)
        if folders := self._in_folders():
            return self._look_in_folders(folders, is_content=keys[0] not in _BY_NAME)
        return " && ".join(dict.fromkeys(map(self._look_at_file, keys)))

    @property
    def _path(self) -> str:
        if (name := self.record.symptom).startswith("//"):
            return name[1:]
        return re.sub("^-", "./-", posixpath.relpath(name, self.cwd))

    def _look_at_file(self, key: str) -> str:
        path = shlex.quote(self._path)
        if key == RUN_BIT:
            return f"stat -c %A {path} | cut -c 4"
        if key == LATE:
            return f'{{ [ "$(cksum < {path})" = "$(sleep 2; cksum < {path})" ] || echo "$try"; }}'
        if key not in _BY_NAME:
            return f"cat {path}"
        folder, name = posixpath.split(self._path)
        pattern = posixpath.join(folder, name if key == MISSING else name_pattern(name))
        glob = "*".join(part and shlex.quote(part) for part in pattern.split("*"))
        # No file outside the case is ours to delete.
        tidy = f"rm -f {path}" if self.file else ":"
        return f"{{ stat -c '%F %N' {glob} 2> /dev/null; {tidy}; }}"

    def _in_folders(self) -> list[str]:
        """For an output in $HOME or $TMPDIR: both folders that the variable may name."""
        name = self.record.symptom
        pairs = (both for both in USUAL_FOLDERS.items() if name.startswith(f"/{both[1]}"))
        return [f'"$work/{folder.rstrip("/")}"' for both in pairs for folder in both]

    def _look_in_folders(self, folders: list[str], is_content: bool) -> str:
        if is_content:
            name = shlex.quote(self.record.symptom.split("/", 2)[2])
            one, other = (f"{folder}/{name}" for folder in folders)
            return f"{{ cat {one} || cat {other}; }} 2> /dev/null && rm -f {one} {other}"
        files = f"find {' '.join(folders)} ! -type d ! -path '*/.cache/*' -print -delete"
        return f"{files} | awk 'END {{ print (NR > 0) }}'"


def _status_of(key: str) -> str:
    ending = "SIGKILL" if key == HANG else key.removeprefix("crash:")
    if ending in signal.Signals.__members__:
        return str(_KILLED + signal.Signals[ending])
    return ending.removeprefix("exit-") if re.fullmatch(r"exit-\d+", ending) else "[1-9]*"


def rivals(reading: Reading, explained: Explained, mix: Mix, same_flags: bool = False) -> list[str]:
    """What else changes the finding's output under the mix, so that `cmp` cannot tell them apart.

    A fault with the finding's own trigger is taken to have its cause too.
    """
    own, name, needs = explained.faults[0], explained.example.name, needs_of(mix)

    def is_rival(fault: Fault) -> bool:
        ours, theirs = own.trigger, fault.trigger
        is_alike = theirs.needs == ours.needs or (ours.is_race and theirs.is_race)
        is_there = fault.site.output == own.site.output and theirs.narrowed and theirs.covers(mix)
        return is_there and not is_alike and fault.site.key not in (*_BY_NAME, RUN_BIT)

    if own.site.output == CRASH or own.site.key in (*_BY_NAME, RUN_BIT, LATE):
        return []
    found = [f"has the fault {fault.site.key}" for fault in reading.faults if is_rival(fault)]
    found += [
        hit.mask
        for hit in reading.masked
        if hit.mask and hit.name == name and needs_of(hit.observation.mix) <= needs
        if not (same_flags and hit.mask in (COMMAND_LINE, REMARKS))
    ]
    return [*dict.fromkeys(found)]
