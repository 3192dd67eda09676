"""The change that a pull request, a push or a merge queue brings, worked out without a token."""

import os
import re
from dataclasses import dataclass
from typing import NamedTuple

from linkdet.github.event import Event
from linkdet.github.repository.checkout import Checkout
from linkdet.reach.diff import MOST_BYTES
from linkdet.system.errors import LinkdetError

# How far back to look for the commit that a branch started from. To git, the last means "all".
_DEPTHS = (32, 1024, 2**31 - 1)
# The user's settings must not change the format.
_DIFF = ("diff", "--no-ext-diff", "--no-textconv", "--no-color", "--no-relative", "--find-renames")
_PREFIXES = ("--src-prefix=a/", "--dst-prefix=b/")


class Hunk(NamedTuple):
    """Lines that were replaced. An empty range stands before the line that follows the gap."""

    old: range
    new: range


@dataclass(frozen=True)
class Change:
    """From `base` to the checked-out commit, whose lines are those of the debug information."""

    checkout: Checkout
    base: str

    def text(self) -> str:
        text = self.checkout.git(*_DIFF, *_PREFIXES, "--diff-filter=d", self.base, "HEAD", "--")
        if text is None:
            raise LinkdetError(f"git cannot compare {self.base} with the checked-out commit")
        if len(os.fsencode(text)) > MOST_BYTES:
            raise LinkdetError(
                f"the diff is over {MOST_BYTES >> 20} MiB; give a part of it as `diff`"
            )
        return text


def find_change(checkout: Checkout, event: Event, may_fetch: bool = True) -> Change | None:
    """None if the event has no change. Raise if the checkout lacks it, and it cannot be fetched."""
    if not event.base:
        return None
    if not checkout.holds(event.head):
        raise LinkdetError(f"no checkout in the workspace is of the commit {event.head}")
    if checkout.is_merge_of(event.head):
        # The event's own `base` is older once the base branch has moved on.
        base = checkout.commits[1]
        found = _have(checkout, [base, event.head], may_fetch) and base
    elif event.descends:
        found = _have(checkout, [event.base], may_fetch) and event.base
    else:
        found = _merge_base(checkout, event, may_fetch)
    if not found:
        raise LinkdetError(
            "the checkout lacks the commit that the change starts from, and it cannot be fetched "
            "without a token; give actions/checkout `fetch-depth: 0`"
        )
    return Change(checkout, found)


def hunks(checkout: Checkout, old: str, new: str, path: str) -> list[Hunk]:
    def lines(start: str, count: str) -> range:
        first = int(start) + (count == "0")
        return range(first, first + int(count or 1))

    text = checkout.git(*_DIFF, "--unified=0", "--inter-hunk-context=0", old, new, "--", path)
    found = re.findall(r"^@@ -(\d+),?(\d*) \+(\d+),?(\d*) @@", text or "", re.MULTILINE)
    return [Hunk(lines(*each[:2]), lines(*each[2:])) for each in found]


def moved_line(line: int, changes: list[Hunk]) -> int:
    """Where an old line is in the new file; for a line that is gone, where it was."""
    shift = 0
    for old, new in changes:
        if line in old:
            return max(new.start - (not new), 1)
        if old.stop <= line:
            shift = new.stop - old.stop
    return line + shift


def _have(checkout: Checkout, commits: list[str], may_fetch: bool) -> bool:
    absent = [each for each in commits if checkout.git("cat-file", "-e", each) is None]
    return not absent or (may_fetch and _fetch(checkout, absent, 1))


def _merge_base(checkout: Checkout, event: Event, may_fetch: bool) -> str:
    def look(base: str) -> str:
        return (checkout.git("merge-base", "--", base, "HEAD") or "").strip()

    found = look(event.base.replace("refs/heads/", "refs/remotes/origin/", 1))
    for depth in _DEPTHS if may_fetch else ():
        if found or not _fetch(checkout, [event.base, event.head], depth):
            break
        # The first of the two.
        found = look("FETCH_HEAD")
    return found


def _fetch(checkout: Checkout, names: list[str], depth: int) -> bool:
    """A public repository needs no token, and has the commits of its forks' pull requests."""
    shallow = checkout.git("rev-parse", "--is-shallow-repository") == "true\n"
    options = ["--quiet", "--no-tags", "--no-recurse-submodules", *[f"--depth={depth}"] * shallow]
    return checkout.git("fetch", *options, "--", "origin", *names) is not None
