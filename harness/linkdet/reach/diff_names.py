"""The names of files in a diff's headers, which may be quoted and may have any prefix."""

import os
import re
from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

# Git's usual prefixes, and those of diff.mnemonicPrefix. `-R` swaps them.
_PREFIXES = {(f"{old}/", f"{new}/") for old, new in ("ab", "iw", "cw", "ci", "ow", "12")}
_LONGEST_PAIR = 8192


class Names(NamedTuple):
    old: str
    new: str
    is_swapped: bool = False
    # The two have nothing in common, so that either could be a label or a temporary file.
    is_unsure: bool = False
    # The folders that were compared, as in `diff -r OLD NEW`.
    trees: tuple[str, ...] = ()


def unquoted(name: bytes) -> str:
    """A name without its quotes, and without the date that may follow it."""
    if quoted := re.match(rb'"((?:[^"\\]|\\.)*)"', name):
        return os.fsdecode(quoted[1].decode("unicode_escape").encode("latin-1"))
    return os.fsdecode(name.partition(b"\t")[0])


def pair(text: bytes, between: bytes) -> tuple[str, str]:
    """Split two names. A name may hold the separator too, so take the two that end most alike."""
    cuts = re.finditer(between, text[:_LONGEST_PAIR])
    halves = ((text[: cut.start()], text[cut.end() :]) for cut in cuts)
    old, new = max(halves, key=lambda two: _shared_end(*two), default=(text, text))
    return unquoted(old), unquoted(new)


def without_prefixes(old: str, new: str, is_exact: bool) -> Names:
    """Whatever the prefixes are, a file that has not moved is named by what follows both."""
    if is_exact:
        return Names(old, new)
    if os.devnull in (old, new):
        name = os.path.normpath(re.sub(r"^[abciow12]/", "", old if new == os.devnull else new))
        return Names(name, name)
    is_swapped = (new[:2], old[:2]) in _PREFIXES
    if is_swapped or (old[:2], new[:2]) in _PREFIXES:
        old, new = old[2:], new[2:]
    old, new = os.path.normpath(old), os.path.normpath(new)
    if count := _shared_end(old.split("/"), new.split("/")):
        name = "/".join(new.split("/")[-count:])
        trees = tuple(each.removesuffix(name) for each in (old, new) if each != name)
        return Names(name, name, is_swapped, trees=trees)
    is_backup = os.path.basename(old).startswith(os.path.basename(new))
    return Names(old, new, is_swapped, not is_backup)


def _shared_end(one: Sequence[object], other: Sequence[object]) -> int:
    pairs = zip(reversed(one), reversed(other), strict=False)
    return sum(1 for _ in takewhile(lambda two: two[0] == two[1], pairs))
