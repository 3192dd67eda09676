"""Keys: names for a difference that leave out whatever one fault may change from link to link."""

import re

from linkdet.explain.diagnose.diagnosis import Diagnosis
from linkdet.explain.formats import UNSTRUCTURED
from linkdet.explain.structure.layout import END, Purpose
from linkdet.system.text import one_line

# What a compiler appends to make a name unique.
_NUMBERED = re.compile(rb"(?:\.(?:llvm\.|__uniq\.)?\d+)+$")


def structures(found: Diagnosis) -> list[str]:
    if found.inner:
        return found.inner.changed
    if found.parts and found.change == "reordered":
        return [f"{found.part.kind} order"]
    return [found.part.structure]


def key_of(format: str, found: Diagnosis) -> str:
    part, place, change = found.part, structures(found)[0], str(found.change)
    # One fault must keep one key. Whether a size changes too depends on which definition wins,
    # and whether an index looks reordered is luck.
    guessed = part.purpose is Purpose.INDEX and not part.separator and not found.parts
    if change in ("resized", "unknown") or (change == "reordered" and guessed):
        change = "content"
    if found.inner:
        place, change = part.structure, found.inner.key
    elif format in UNSTRUCTURED or place == change:
        place = ""
    elif change == "reordered" and not found.parts and part.purpose <= Purpose.DATA:
        # Two inputs that swap show in .text, or in .data if only that is where both have something.
        loaded = part.address is not None or part.purpose is Purpose.CODE
        place = "layout" if loaded and not part.synthetic else place
    return ":".join(filter(None, (format, place, change))).replace(" ", "-")


def place_key(format: str, found: Diagnosis) -> str:
    key, part = key_of(format, found), found.part
    detail = ""
    if key == f"{format}:layout:reordered":
        detail = part.structure
    elif found.narrowed_to:
        detail = one_line(_NUMBERED.sub(b"", found.narrowed_to), 200)
    elif part.is_gap and part.name != END:
        detail = part.after
    return f"{key}@{'-'.join(detail.split())}" if detail else key
