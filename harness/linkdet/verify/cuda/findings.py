"""Turning compute-sanitizer's records into findings that point at the user's own source."""

import re
from collections import defaultdict
from pathlib import Path

from linkdet.report.model import Finding, Location
from linkdet.system.text import one_line, plural
from linkdet.verify.cuda.records import Frame, Record

_LIBRARY_HEADER = re.compile(r"^/usr/(include|lib)/|/(cuda[^/]*|cu\d+)/(.*/)?include/|/tmpxft_")


def findings(
    tool: str, program: str, records: list[Record], root: Path, folder: Path
) -> list[Finding]:
    """One finding for each kind of record at each line: every thread reports the same fault.

    `root` is the working copy of the case in `folder`.
    """
    # Cached inputs were compiled in the working copy of an earlier run.
    any_copy = f"/{root.parent.name}/{root.name}/"
    groups: dict[tuple[str, str | None, Frame | None], list[Record]] = defaultdict(list)
    for record in records:
        in_case = (frame for frame in record.frames if any_copy in frame.path)
        own = (frame for frame in record.frames if not _LIBRARY_HEADER.search(frame.path))
        groups[record.kind, record.kernel, next(in_case, next(own, None))].append(record)
    found = []
    for (kind, kernel, frame), group in groups.items():
        place = f" in kernel {kernel}" if kernel else ""
        place += f" at {Path(frame.path).name}:{frame.line}" if frame else ""
        needs = "-lineinfo" if kernel else "-g"
        advice = f"the record has no line; compiling with {needs} may help"
        found.append(
            Finding(
                kind="sanitizer",
                level="failure" if any(record.is_error for record in group) else "warning",
                tool=tool,
                output=one_line(program),
                message=one_line(group[0].text.rstrip(".") + place, 600)
                + f"\n{plural(len(group), 'record')} of kind {one_line(kind)}",
                key=one_line(f"sanitizer:{tool}:{kind}"),
                location=_source(frame, any_copy, folder) if frame else None,
                advice=None if frame else advice,
            )
        )
    return found


def _source(frame: Frame, any_copy: str, folder: Path) -> Location | None:
    original = (folder / frame.path.rpartition(any_copy)[2]).resolve()
    return Location(path=str(original), line=frame.line) if original.is_file() else None
