"""Checking a suppressions file. compute-sanitizer only warns about a bad one, and exits 0."""

from pathlib import Path
from xml.etree import ElementTree

from linkdet.system.errors import LinkdetError

_ROOT = "ComputeSanitizerOutput"
_MAX_BYTES = 16 << 20


def check_suppressions(path: Path) -> None:
    if problem := _problem(path):
        raise LinkdetError(
            f"--suppressions {path}: {problem}; "
            "`compute-sanitizer --xml --save FILE PROGRAM` writes a file to start from"
        )


def _problem(path: Path) -> str | None:
    if not path.is_file():
        return "no such file"
    if path.stat().st_size > _MAX_BYTES:
        return f"it is larger than {_MAX_BYTES >> 20} MiB"
    data = path.read_bytes()
    if b"\0" in data:
        return "it holds NUL bytes, as UTF-16 does, and must be saved as UTF-8"
    try:
        root = ElementTree.fromstring(data)
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        return f"it is not XML ({error})"
    if root.tag != _ROOT:
        return f"its root is <{root.tag}>, not <{_ROOT}>"
    for number, record in enumerate(root, 1):
        if record.tag != "record" or not record.findtext("kind", "").strip():
            return f"entry {number} is not a <record> with a <kind>"
    return None
