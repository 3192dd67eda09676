"""Writing the three files of a report, and telling them from a user's files of the same names."""

import hashlib
import re
from collections.abc import Callable
from pathlib import Path

import msgspec

from linkdet.report.load import REPORT_NAME, load_report
from linkdet.report.model import Report
from linkdet.system import owned
from linkdet.system.errors import LinkdetError
from linkdet.system.mapping import mapped

HTML_NAME, JUNIT_NAME = "report.html", "junit.xml"
# The folder of the bundles, beside them.
FINDINGS = "findings"
# Earlier releases sealed nothing. All text in these files is escaped, so their outline is proof.
_UNSEALED = re.compile(
    rb'<\?xml [^>]*>\n<testsuites>\n  <testsuite name="linkdet" (?!.*<testsuite ).*</testsuites>\n'
    rb'|\s*<!doctype html>\n<html lang="en">\n<head>\n(<meta [^>]*>\n)*<title>linkdet: .*</html>',
    re.DOTALL,
)


def _seal(content: bytes) -> bytes:
    """The last line of an HTML or XML file. It shows that linkdet wrote all that comes before."""
    return f"<!-- linkdet sha256:{hashlib.sha256(content).hexdigest()} -->\n".encode()


def _is_sealed(path: Path) -> bool:
    with mapped(path) as data:
        end = -len(_seal(b""))
        return data[end:] == _seal(data[:end]) or bool(_UNSEALED.fullmatch(data))


def _is_report(path: Path) -> bool:
    try:
        load_report(path.parent.resolve())
    except LinkdetError:
        return False
    return True


PROOFS: dict[str, Callable[[Path], bool]] = {
    REPORT_NAME: _is_report,
    JUNIT_NAME: _is_sealed,
    HTML_NAME: _is_sealed,
}


def refuse_foreign(folder: Path, *names: str) -> None:
    for name in names:
        if not owned.is_replaceable(folder / name, PROOFS[name]):
            raise owned.NotOurs(folder / name)


def write_json(report: Report, folder: Path) -> None:
    # File names that are not UTF-8 reach the report's text as lone surrogates.
    plain = _without_surrogates(msgspec.to_builtins(report))
    data = msgspec.json.format(msgspec.json.encode(plain), indent=1)
    owned.write_file(folder / REPORT_NAME, data, _is_report)


def write_markup(text: str, path: Path) -> None:
    content = text.encode(errors="replace")
    owned.write_file(path, content + _seal(content), _is_sealed)


def own_paths(folder: Path) -> list[Path]:
    """The reports and bundles in `folder`, if a run has written to it."""
    ours = [
        path
        for name, is_ours in PROOFS.items()
        if (path := folder / name).exists() and owned.is_replaceable(path, is_ours)
    ]
    if not ours:
        return []
    return ours + [path.parent for path in folder.glob(f"{FINDINGS}/*/finding.json")]


def _without_surrogates(value: object) -> object:
    if isinstance(value, str):
        return value.encode(errors="replace").decode()
    if isinstance(value, dict):
        return {_without_surrogates(key): _without_surrogates(item) for key, item in value.items()}
    return list(map(_without_surrogates, value)) if isinstance(value, list | tuple) else value
