"""Naming the links of a test suite, so that each has the same name in every run.

A name is TEST.OUTPUT. Links that share it are told apart by their folders, and then by numbers.
Neither the order of parallel tests nor a temporary name has a say.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from linkdet.capture.freeze import ROOT
from linkdet.capture.record.build import SeenCall
from linkdet.capture.record.origin import Origin, shared_start
from linkdet.capture.record.random_names import RANDOM_NAME

_UNKNOWN = Origin(("",))


def named(calls: Iterable[SeenCall]) -> list[tuple[str, SeenCall]]:
    """Return the calls in the order in which equal names get their numbers."""
    groups = defaultdict(list)
    for seen in sorted(calls, key=lambda seen: seen.number):
        groups[_name(seen)].append(seen)
    return [each for name in sorted(groups) for each in _told_apart(name, groups[name])]


def _name(seen: SeenCall) -> str:
    origin = seen.origin or _UNKNOWN
    output = "stdout" if seen.output == "-" else origin.output[-1].lstrip(".") or "output"
    if seen.is_query or (not seen.has_inputs and output == "a.out"):
        output = "no-output"
    if not origin.test:
        return f"{output}.{Path(origin.script).stem}" if origin.script else output
    # lit's outputs start with the test's name already.
    output = output.removeprefix(f"{origin.test.name}.").lstrip(".")
    return f"{origin.test.name}.{output}"


def _told_apart(name: str, calls: list[SeenCall]) -> list[tuple[str, SeenCall]]:
    folders = [(seen.origin or _UNKNOWN).output[:-1] for seen in calls]
    start = shared_start(folders)
    end = shared_start([folder[start:][::-1] for folder in folders])
    first_with_output: dict[object, SeenCall] = {}
    keyed = []
    for seen, folder in zip(calls, folders, strict=True):
        own = "-".join(filter(None, folder[start : len(folder) - end][-3:]))
        # One test's links to one path cannot run side by side, so their order is the test's own.
        test = seen.origin and seen.origin.test
        first = first_with_output.setdefault((test, seen.output), seen) if test else seen
        keyed.append(((own, _lasting_words(first.call.args), _size(first), seen.number), seen))
    keyed.sort(key=lambda each: each[0])
    return [(f"{name}.{key[0]}" if key[0] else name, seen) for key, seen in keyed]


def _lasting_words(args: Sequence[str]) -> list[str]:
    return [RANDOM_NAME.sub("", re.sub(r".*/", "", word)) for word in args]


def _size(seen: SeenCall) -> int:
    files = (seen.draft / ROOT).rglob("*") if seen.draft else ()
    return sum(file.stat().st_size for file in files if file.is_file())
