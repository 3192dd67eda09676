"""Faults of released linkers that are shown as notices, so that a first run can pass.

Each is as narrow as an allowance can be, and names a bundled case. docs/findings.md lists them.
"""

import re

from linkdet.config import Allowance
from linkdet.linkers.identify import Linker


class ReleasedFault(Allowance, kw_only=True):
    # Matches the whole version line of the releases that have it, and of no later build.
    version: str

    @property
    def excuse(self) -> str:
        return f"a known fault of this release: {self.reason}"


_IN_IMPORT_LIBRARIES = (
    (
        "timestamp",
        "clock",
        "GNU ld dates the members of an import library, even with --no-insert-timestamp",
    ),
    ("content", "host", "GNU ld records the user's ids in the members of an import library"),
)
_FAULTS = [
    ReleasedFault(
        version=r"GNU ld (\(.*\) |version )2\.(3\d|4[0-5])(\.\d)?(-.*)?",
        case=case,
        output="*.dll.a",
        key=f"ar:member-header:{change}",
        trigger=trigger,
        reason=reason,
    )
    for case in ("mingw-exports", "mingw-import-libraries")
    for change, trigger, reason in _IN_IMPORT_LIBRARIES
]


def released_faults(linker: Linker) -> list[ReleasedFault]:
    return [fault for fault in _FAULTS if re.fullmatch(fault.version, linker.version)]
