"""The change that a pull request, a push or a merge queue brings, worked out without a token."""

import os
import re
from dataclasses import dataclass
from typing import NamedTuple

from linkdet.github.event import Event
from linkdet.github.repository.checkout import Checkout
from linkdet.reach.diff import MOST_BYTES, may_be_code, parse_diff
from linkdet.system.errors import LinkdetError

# How far back to look for the commit that a branch started from. To git, the last means "all".
_DEPTHS = (32, 1024, 2**31 - 1)
# The user's settings must not change the format.
_DIFF = ("diff", "--no-ext-diff", "--no-textconv", "--no-color", "--no-relative", "--find-renames")
_WHOLE_CHANGE = ("--diff-filter=d", "--submodule=short", "--ignore-submodules=none", "--unified=3")
_BINARY = re.compile(r"^Binary files ", re.MULTILINE)
_SUBMODULE = re.compile(r"^(?:-Subproject commit (\w+)\n)?\+Subproject commit (\w+)\n\Z", re.M)


class Hunk(NamedTuple):
    """Lines that were replaced. An empty range stands before the line that follows the gap."""

    old: range
    new: range


@dataclass(frozen=True)
class Change:
    """From `base` to the checked-out commit, whose lines are those of the debug information."""

    checkout: Checkout
    base: str
    may_fetch: bool = False

    def text(self) -> str:
        text = _text(self.checkout, self.base, "HEAD", "", self.may_fetch)
        if text is None:
            raise LinkdetError(f"git cannot compare {self.base} with the checked-out commit")
        if len(os.fsencode(text)) > MOST_BYTES:
            raise LinkdetError(
                f"the diff is over {MOST_BYTES >> 20} MiB; give a part of it as `diff`"
            )
        return text


def _text(checkout: Checkout, old: str, new: str, folder: str, may_fetch: bool) -> str | None:
    """The diff, with the lines that git leaves out: of submodules, and of sources marked `-diff`.

    An entry whose lines cannot be had stays as it is. The run then tells if it is of the linker.
    """

    def diff(*paths: str) -> str | None:
        options = [f"--src-prefix=a/{folder}", f"--dst-prefix=b/{folder}", *_WHOLE_CHANGE]
        if paths:
            options.append("--text")
        if folder:
            # Git gives the names of a rename no prefix, so they would lack the submodule's folder.
            options.append("--no-renames")
        return checkout.git(*_DIFF, *options, old, new, "--", *paths)

    def hidden_lines(entry: str) -> str | None:
        commits = _SUBMODULE.search(entry)
        files = parse_diff(os.fsencode(entry)) if commits or _BINARY.search(entry) else {}
        for name, file in files.items():
            if commits and file.is_folder and not file.is_gone:
                inside = Checkout(checkout.folder / name.removeprefix(folder))
                return _submodule_text(inside, commits[1], commits[2], f"{name}/", may_fetch)
            if file.unread and may_be_code(name, file):
                return diff(*(each.removeprefix(folder) for each in files))
        return None

    if (text := diff()) is None:
        return None
    entries, room = re.split(r"(?m)^(?=diff --git )", text), MOST_BYTES - len(os.fsencode(text))
    for at, entry in enumerate(entries):
        if (lines := hidden_lines(entry)) is not None and len(os.fsencode(lines)) <= room:
            entries[at], room = lines, room - len(os.fsencode(lines))
    return "".join(entries)


def _submodule_text(
    inside: Checkout, old: str | None, new: str, folder: str, may_fetch: bool
) -> str | None:
    # In a submodule that is not checked out, git would answer for the repository around it.
    if not (inside.folder / ".git").exists() or (old and not _have(inside, [old], may_fetch)):
        return None
    base = old or (inside.git("hash-object", "-t", "tree", os.devnull) or "").strip()
    return _text(inside, base, new, folder, may_fetch)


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
    return Change(checkout, found, may_fetch)


def hunks(checkout: Checkout, old: str, new: str, path: str) -> list[Hunk]:
    def lines(start: str, count: str) -> range:
        first = int(start) + 1 if count == "0" else int(start)
        return range(first, first + int(count or 1))

    text = checkout.git(*_DIFF, "--unified=0", "--inter-hunk-context=0", old, new, "--", path)
    found = re.findall(r"^@@ -(\d+),?(\d*) \+(\d+),?(\d*) @@", text or "", re.MULTILINE)
    return [Hunk(lines(*each[:2]), lines(*each[2:])) for each in found]


def moved_line(line: int, changes: list[Hunk]) -> int:
    """Where an old line is in the new file; for a line that is gone, where it was."""
    shift = 0
    for old, new in changes:
        if line in old:
            return max(new.start if new else new.start - 1, 1)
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
        # FETCH_HEAD is the first of what was fetched: the base.
        found = look("FETCH_HEAD")
    return found


def _fetch(checkout: Checkout, names: list[str], depth: int) -> bool:
    """A public repository needs no token, and has the commits of its forks' pull requests."""
    options = ["--quiet", "--no-tags", "--no-recurse-submodules"]
    if checkout.git("rev-parse", "--is-shallow-repository") == "true\n":
        options.append(f"--depth={depth}")
    return checkout.git("fetch", *options, "--", "origin", *names) is not None
