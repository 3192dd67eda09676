"""Explaining why two files differ."""

import filecmp
from collections.abc import Sequence
from pathlib import Path

from linkdet.report.explanation import Cause, Explanation


def explain(
    reference: Path, divergent: Path, *, link_map: Path | None = None, inputs: Sequence[Path] = ()
) -> Explanation:
    sizes = (reference.stat().st_size, divergent.stat().st_size)
    if filecmp.cmp(reference, divergent, shallow=False):
        return Explanation(identical=True, sizes=sizes)
    pairs = zip(reference.read_bytes(), divergent.read_bytes(), strict=False)
    offset = next((at for at, (a, b) in enumerate(pairs) if a != b), min(sizes))
    cause = Cause(offset=offset, summary=f"raw bytes at {offset:#x}")
    return Explanation(identical=False, sizes=sizes, offset=offset, cause=cause, key="raw")


def first_difference(a: Path, b: Path) -> int | None:
    """The first differing offset, the shorter size if one is a prefix, or None if equal."""
    from linkdet.explain import bytediff
    from linkdet.explain.blob import opened

    with opened(a) as left, opened(b) as right:
        return bytediff.first_difference(left, right)
