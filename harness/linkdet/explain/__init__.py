"""Explaining why two files differ: the cause, not its echo.

The work is imported on first use, so that a run without a finding never pays for it.
"""

from collections.abc import Sequence
from pathlib import Path

from linkdet.report.explanation import Explanation
from linkdet.system.errors import LinkdetError


def explain(
    reference: Path,
    divergent: Path,
    *,
    link_map: Path | None = None,
    inputs: Sequence[Path] = (),
    brief: bool = False,
) -> Explanation:
    """Compare two files, or two folders. No content makes this raise.

    The reference's `link_map`, and the link's `inputs`, serve to name input files.
    With `brief`, no input is looked up and no picture is drawn.
    """
    from linkdet.binary.blob import opened
    from linkdet.explain.compare import compare
    from linkdet.explain.origins import Origins

    if reference.is_dir() and divergent.is_dir():
        from linkdet.explain.folders import compare_folders

        return compare_folders(reference, divergent)
    if reference.exists() and divergent.exists() and reference.is_dir() != divergent.is_dir():
        raise LinkdetError(f"of {reference} and {divergent}, one is a folder: give two of a kind")
    with opened(reference) as a, opened(divergent) as b:
        return compare(a, b, Origins() if brief else Origins(link_map, inputs), brief=brief)


def first_difference(a: Path, b: Path) -> int | None:
    """The first differing offset, the shorter size if one is a prefix, or None if equal."""
    from linkdet.binary.blob import opened
    from linkdet.explain.pair import bytediff

    with opened(a) as left, opened(b) as right:
        return bytediff.first_difference(left, right)
