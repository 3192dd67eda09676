"""Two folders, such as pocl's caches: file by file, then down into the one that matters most."""

import os
import re
from pathlib import Path

from msgspec.structs import replace

from linkdet.binary.blob import opened
from linkdet.explain import first_difference
from linkdet.explain.compare import compare, merged
from linkdet.explain.diagnose.diagnosis import both
from linkdet.explain.formats.poclbin import VOLATILE
from linkdet.explain.origins import Origins
from linkdet.report.explanation import Cause, Echo, Explanation, Place
from linkdet.system.text import one_line, plural

# The size of a regular file, or what stands there in its place.
Entry = int | str
# The parts of pocl's names that tell a reader nothing: a program's hash, a temporary suffix.
_RANDOM = r"([A-P]{2}/[A-P]{4})[A-P]{30,}|(tempfile_)\w+"


def compare_folders(a: Path, b: Path) -> Explanation:
    ours, theirs = _entries(a), _entries(b)
    sizes = _size(ours), _size(theirs)
    differing = [
        name
        for name in sorted(ours.keys() | theirs.keys())
        if ours.get(name) != theirs.get(name)
        or (isinstance(ours[name], int) and first_difference(a / name, b / name) is not None)
    ]
    if not differing:
        return Explanation(identical=True, sizes=sizes)

    def in_both(name: str) -> bool:
        return isinstance(ours.get(name), int) and isinstance(theirs.get(name), int)

    differing.sort(key=lambda name: (bool(re.search(VOLATILE, name)), not in_both(name)))
    result = Explanation(identical=False, sizes=sizes)
    places: dict[str, Place] = {}
    for name in differing:
        if in_both(name):
            with opened(a / name) as left, opened(b / name) as right:
                inner = compare(left, right, Origins(), depth=1, brief=True)
        else:
            inner = _unmatched(ours.get(name), theirs.get(name))
        assert inner.cause
        path, by_design = one_line(name, 400), re.search(VOLATILE, name)
        shown = one_line(re.sub(_RANDOM, r"\1\2…", name), 160)
        result.differing_bytes += inner.differing_bytes
        result.changed += [Path(shown).name] if by_design else inner.changed
        result.unchecked += [name for name in inner.unchecked if name not in result.unchecked]
        for place in inner.places:
            key, cause = f"folder:{place.key}", _in_file(place.cause, path, shown)
            places.setdefault(key, Place(key=key, structure=place.structure, cause=cause))
        if result.cause:
            why = "by design" if by_design else inner.cause.change
            size = inner.differing_bytes
            result.echoes.append(Echo(what=shown, bytes=size, why=why, independent=True))
            continue
        result.cause = _in_file(inner.cause, path, shown)
        result.offset, result.key = inner.offset, f"folder:{inner.key}"
        result.echoes, result.notes = inner.echoes, inner.notes
        if by_design:
            result.notes = ["only files that pocl itself writes anew each time differ"]
    result.places = list(places.values())
    total = len(ours.keys() | theirs.keys())
    result.notes.append(f"differing: {len(differing):,} of {plural(total, 'file')}")
    return replace(
        result, echoes=merged(result.echoes), changed=list(dict.fromkeys(result.changed))
    )


def _in_file(cause: Cause, path: str, shown: str) -> Cause:
    member = f"{path} > {cause.member}" if cause.member else path
    return replace(cause, member=member, summary=f"{shown} > {cause.summary}")


def _entries(folder: Path) -> dict[str, Entry]:
    """Everything below a folder. A symbolic link counts by its target, and is never followed."""
    entries: dict[str, Entry] = {}
    waiting = [""]
    while waiting:
        parent = waiting.pop()
        children = list(os.scandir(folder / parent))
        if parent and not children:
            entries[parent] = "an empty folder"
        for child in children:
            name = parent + child.name
            if child.is_symlink():
                entries[name] = f"a link to {os.readlink(child)}"
            elif child.is_dir():
                waiting.append(name + "/")
            else:
                entries[name] = child.stat().st_size if child.is_file() else "a special file"
    return entries


def _size(entries: dict[str, Entry]) -> int:
    return sum(entry for entry in entries.values() if isinstance(entry, int))


def _unmatched(ours: Entry | None, theirs: Entry | None) -> Explanation:
    sizes = [entry if isinstance(entry, int) else 0 for entry in (ours, theirs)]
    shown = [
        f"a file of {plural(entry, 'byte')}"
        if isinstance(entry, int)
        else one_line(entry or "(none)")
        for entry in (ours, theirs)
    ]
    cause = Cause(change="content", summary="the entries differ", details=both(*shown))
    if None in (ours, theirs):
        cause.change, cause.summary = "resized", "it is in one folder only"
    cause.bytes = sum(sizes)
    return Explanation(
        identical=False,
        sizes=(sizes[0], sizes[1]),
        cause=cause,
        key=f"entries:{cause.change}",
        changed=["entries"],
        places=[Place(key=f"entries:{cause.change}", structure="entries", cause=cause)],
        differing_bytes=cause.bytes,
    )
