"""Dropping as many items of a list as a test allows."""

from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def shrink(items: list[T], accepts: Callable[[list[T]], bool]) -> list[T]:
    """Drop runs of items, halving their length down to one. `accepts` is given what would stay."""
    length = len(items)
    while length:
        end = len(items)
        # From the back: what comes late usually depends on what comes early.
        while end > 0:
            start = max(end - length, 0)
            if accepts(rest := items[:start] + items[end:]):
                items = rest
            end = start
        length = 0 if length == 1 else (min(length, len(items)) + 1) // 2
    return items
