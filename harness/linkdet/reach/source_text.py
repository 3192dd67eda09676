"""The text of a changed file, for what its debug information does not say."""

import re
from contextlib import suppress
from pathlib import Path

from linkdet.binary.blob import opened
from linkdet.reach.diff import MOST_BYTES, ChangedFile
from linkdet.system.errors import LinkdetError

_TYPE = re.compile(rb"(\s*)(?:pub\s*(?:\(.*?\))?\s*)?(?:struct|enum|union)\s+\w")


def numbered_lines(module: str, compiled: str, name: str, change: ChangedFile) -> dict[int, bytes]:
    """A file's lines: from where it was compiled, from a checkout, or else as the diff has them."""
    for path in (Path(compiled), *(folder / name for folder in Path(module).parents), Path(name)):
        with suppress(OSError, LinkdetError), opened(path) as source:
            return dict(enumerate(source.read(0, MOST_BYTES).split(b"\n"), 1))
    return {
        number: line[1:]
        for first, hunk in change.texts
        for number, line in enumerate((each for each in hunk if each[:1] != b"-"), first)
    }


def derived_lines(rust: dict[int, bytes]) -> set[int]:
    """Attributes and the definitions of types. Their only code is what the compiler derives."""
    found, indent = set(), None
    for number, line in rust.items():
        text = line.strip()
        if number - 1 not in found:
            indent = None
        if indent is None and (start := _TYPE.match(line)):
            indent = len(start[1])
        if indent is not None or (text.startswith(b"#[") and text.endswith(b"]")):
            found.add(number)
        is_outermost = text and len(line) - len(line.lstrip()) <= (indent or 0)
        if is_outermost and text.partition(b"//")[0].rstrip().endswith((b"}", b";")):
            indent = None
    return found
