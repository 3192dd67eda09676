"""Keys, and the one rule for "the same fault".

A finding's key is one or more place keys, joined by " + ". A place key is a kind of difference,
perhaps followed by "@" and the symbol or section that narrows it down: `elf:.data:content@slot`.
"""

import re
from collections.abc import Iterable
from typing import get_args

from linkdet.report.explanation import Change
from linkdet.system.text import matches

# Each changes how threads interleave, so luck decides which of them shows a race.
RACE_CONDITIONS = ("threads", "cpus", "schedule")
# A mix holds the parts of `machine` by their own names, which `--vary` and `[[allow]]` take too.
MACHINE = "machine"
MACHINE_PARTS = (
    *("environment", "host", "inodes", "limits"),
    *("variables", "system", "metadata", "language"),
)

_JOINT = " + "
# A section's name may hold "@" too, so a kind runs up to its change where it has one.
_KIND = re.compile(rf".*?:(?:{'|'.join(get_args(Change))})(?=@|\Z)", re.DOTALL)


def whole_conditions(names: Iterable[str]) -> list[str]:
    """Each name once, with `machine` in place of any of its parts."""
    return [*dict.fromkeys(MACHINE if name in MACHINE_PARTS else name for name in names)]


def question_name(part: str, question: str) -> str:
    """The name of a question as `[[allow]]` takes it, such as `system:kernel`."""
    return f"{part}:{question}"


def shortest_names(names: list[str]) -> list[str]:
    """Say `machine` in place of its parts, if they are all there."""
    return whole_conditions(names) if {*MACHINE_PARTS} <= {*names} else names


def place_keys(key: str) -> list[str]:
    return list(filter(None, key.split(_JOINT)))


def joined_key(keys: Iterable[str]) -> str:
    """Join place keys, each once and in the given order."""
    # A symbol's name must not pass for a second place.
    safe = (re.sub(r" (?=\+)", "-", key) for key in keys if key)
    return _JOINT.join(dict.fromkeys(safe))


def kind_of(place_key: str) -> str:
    """The place key without its detail."""
    found = _KIND.match(place_key)
    return found[0] if found else place_key.partition("@")[0]


def key_of_kinds(key: str) -> str:
    """The key without its details, for comparing links whose symbols have other names."""
    return joined_key(map(kind_of, place_keys(key)))


def key_matches(place_key: str, pattern: str) -> bool:
    """Whether one of the globs in `pattern` matches the whole place key, or its kind."""
    names = (place_key, kind_of(place_key))
    return any(matches(name, glob) for glob in place_keys(pattern) for name in names)


def same_fault(key_a: str, key_b: str) -> bool:
    """Whether two keys share a place. A place key with no detail stands for all of its kind."""
    ours, theirs = set(place_keys(key_a)), set(place_keys(key_b))
    return bool(
        ours & theirs
        or ours.intersection(map(kind_of, theirs))
        or theirs.intersection(map(kind_of, ours))
    )
