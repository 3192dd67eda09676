"""Giving each saved link that has a cache some other links of the build that used that cache."""

import os
import shutil
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from linkdet.capture.freeze import ROOT, Frozen, sharer_folder
from linkdet.capture.record.build import SeenCall

# A link is most likely to meet the entries of those that have the most inputs in common with it.
_MOST_SHARERS = 3


class _Saved(NamedTuple):
    seen: SeenCall
    frozen: Frozen
    draft: Path
    # The inodes of its inputs. Equal files share one.
    inputs: frozenset[int]


def add_cache_sharers(calls: Sequence[SeenCall]) -> None:
    """Copy the sharers into the draft of each call. No draft may be published yet."""
    by_cache: defaultdict[str, list[_Saved]] = defaultdict(list)
    for seen in sorted(calls, key=lambda seen: (seen.output, seen.number)):
        if seen.cache and seen.frozen and seen.draft and seen.status == 0:
            files = (path for path in (seen.draft / ROOT).rglob("*") if path.is_file())
            inputs = frozenset(s.st_ino for s in map(os.stat, files) if s.st_size)
            by_cache[seen.cache].append(_Saved(seen, seen.frozen, seen.draft, inputs))
    for links in by_cache.values():
        for own in links:
            others = [it for it in links if (it.frozen, it.inputs) != (own.frozen, own.inputs)]
            _add(own, others)


def _add(own: _Saved, others: list[_Saved]) -> None:
    nearest = sorted(others, key=lambda each: -len(each.inputs & own.inputs))[:_MOST_SHARERS]
    for number, other in enumerate(nearest):
        copy = own.draft / sharer_folder(number) / ROOT
        shutil.copytree(other.draft / ROOT, copy, copy_function=_share)
    own.seen.frozen = replace(own.frozen, cache_sharers=tuple(each.frozen for each in nearest))


def _share(original: str, copy: str) -> None:
    try:
        os.link(original, copy)
    except OSError:  # a file system that takes no more links
        shutil.copy2(original, copy)
