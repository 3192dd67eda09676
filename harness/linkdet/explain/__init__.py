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
