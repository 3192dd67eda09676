"""Reading the records that `compute-sanitizer --xml --save` writes."""

from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

# memcheck ends the GPU's context at a kernel's error: every later call fails, and nothing is freed.
_AFTERMATH = ("Api", "Sanitizer", "Leak")


class Frame(NamedTuple):
    function: str
    path: str
    line: int


class Record(NamedTuple):
    kind: str
    is_error: bool
    text: str
    kernel: str | None
    # The frames with a source line, innermost first: the device's if it has any, else the host's.
    frames: tuple[Frame, ...]


def read_records(path: Path) -> list[Record]:
    """The records of a file, less those that only follow from a kernel's death."""
    records: list[Record] = []
    dead = False
    # A sanitizer that was killed, or saw no CUDA call, leaves no file or an unfinished one.
    with suppress(FileNotFoundError, ElementTree.ParseError), path.open("rb") as file:
        for _, element in ElementTree.iterparse(file):
            if element.tag == "record":
                record = _record(element)
                if not (dead and record.kind in _AFTERMATH):
                    records.append(record)
                dead = dead or (record.is_error and element.find("where") is not None)
                element.clear()
    return records


def _record(element: Element) -> Record:
    device = element.findall("where") or element.findall("what/source/where")
    device += element.findall("deviceStack/frame")
    # The line that launched a kernel is not the line at fault in it.
    stack = device or element.findall("hostStack/frame")
    return Record(
        kind=element.findtext("kind", "Unknown"),
        is_error=element.findtext("level", "Error") not in ("Warning", "Warn", "Info"),
        text=_text(element),
        kernel=_kernel(element, device[-1]) if device else None,
        frames=tuple(frame for entry in stack if (frame := _frame(entry))),
    )


def _kernel(element: Element, outermost: Element) -> str | None:
    name = outermost.findtext("func", "")
    if not name.startswith("__"):
        return name or None
    # The device's stack ends in the runtime, as at an assert. The host's passes the launch stub.
    host = [frame.findtext("func", "") for frame in element.findall("hostStack/frame")]
    stubs = (caller for callee, caller in pairwise(host) if callee.startswith("__device_stub__"))
    return next(stubs, name)


def _frame(element: Element | None) -> Frame | None:
    if element is None:
        return None
    path, line = element.findtext("path"), element.findtext("line", "")
    if not path or not line.isdecimal():
        return None
    return Frame(element.findtext("func", ""), path, int(line))


def _text(element: Element) -> str:
    text = element.findtext("what/text") or element.findtext("what/exception", "")
    if element.findtext("kind") == "Synccheck" and (detail := element.findtext("what/type")):
        return f"{text}: {detail}"
    sides = element.findall("what/source") + element.findall("what/destination")
    accesses = [_access(side) for side in sides]
    return f"{text}: {' and '.join(accesses)}" if accesses else text


def _access(side: Element) -> str:
    direction = side.findtext("direction", "access").lower()
    frame = _frame(side.find("where"))
    return f"{direction} at {Path(frame.path).name}:{frame.line}" if frame else direction
