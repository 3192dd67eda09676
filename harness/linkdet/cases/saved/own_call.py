"""The call that a linker's own test made, to be held against the links of its copy."""

from dataclasses import dataclass, field
from pathlib import Path

from linkdet.capture.record.outputs import BUILT
from linkdet.cases.case import Case
from linkdet.system.digests import file_digest
from linkdet.system.text import one_line


@dataclass(frozen=True)
class OwnCall:
    """All names are relative to the case's root. A call that failed has only its status."""

    # Negative for a signal.
    status: int = 0
    # Why it cannot be compared with the copy, whose result may then rightly be another.
    obstacle: str | None = None
    # Each output that an option names, and the file that has its bytes.
    outputs: dict[str, Path] = field(default_factory=dict)
    # Outputs that an option names, and that did not exist when the call had ended.
    absent: frozenset[str] = frozenset()


def own_call(case: Case, linker_sha256: str) -> OwnCall | None:
    """Return None unless the case was recorded from a test that called this very linker."""
    recorded = case.spec.recorded
    if not recorded or recorded.linker != linker_sha256:
        return None
    if recorded.status is None:
        return OwnCall(obstacle="the recording does not say how the test's call ended")
    if recorded.not_comparable:
        return OwnCall(recorded.status, one_line(recorded.not_comparable))
    built = case.folder / BUILT
    files = {name: built / name for name, digest in recorded.outputs.items() if digest}
    for name, file in files.items():
        is_there = file.is_file() and file.resolve().is_relative_to(built)
        if not is_there or file_digest(str(file)) != recorded.outputs[name]:
            return OwnCall(recorded.status, f"the case lacks the test's own {one_line(name)}")
    absent = frozenset(recorded.outputs.keys() - files.keys())
    return OwnCall(recorded.status, None, files, absent)
