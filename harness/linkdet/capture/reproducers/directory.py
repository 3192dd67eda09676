"""Finding the directory in which a link ran, which lld's reproducer does not say.

Its command line names each file from the root, but its scripts are copied as they were. So the
relative names in them tell the directory, and they work again only if the link runs there.
"""

import os
import posixpath
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from linkdet.capture.freeze.inputs import is_text
from linkdet.command import scripts
from linkdet.command.arguments import Argument
from linkdet.command.options import Role
from linkdet.command.source import Source
from linkdet.system.mapping import mapped

_FROM_THE_ROOT = (Role.INPUT, Role.SCRIPT, Role.READ, Role.SEARCH, Role.DIRECTORY)


def lost_directory(folder: Path, arguments: list[Argument]) -> str:
    """The directory from which most of the scripts' names lead to a file of the reproducer."""
    source = Source("/", folder)
    paths = [
        os.path.join(at, name).removeprefix(str(folder))
        for at, _, names in os.walk(folder)
        for name in names
    ]
    by_name: defaultdict[str, list[str]] = defaultdict(list)
    for path in paths:
        by_name[posixpath.basename(path)].append(path)
    searched = [each.value for each in arguments if each.role is Role.SEARCH]
    votes: Counter[str] = Counter()
    for script in sorted(paths):
        for command, name in _names_in(source.file(script)):
            starts = ["/"] if command == "SECTIONS" else ["/", *searched]
            # Only INPUT and GROUP also look beside their script.
            if command not in ("INCLUDE", "SECTIONS"):
                starts.append(posixpath.dirname(script))
            if not any(source.file(posixpath.join(start, name)) for start in starts):
                for path in sorted(by_name[posixpath.basename(name)]):
                    votes.update(_starts_of(name, path, source))
    return max(votes, key=votes.__getitem__, default="/")


def _names_in(file: Path | None) -> list[tuple[str, str]]:
    found = []

    def note(command: str, name: str) -> str:
        found.append((command, name))
        return name

    if file:
        with mapped(file) as data:
            scripts.rename_paths(os.fsdecode(data[:]) if is_text(data) else "", note)
    return found


def _starts_of(name: str, path: str, source: Source) -> Iterator[str]:
    """The directory from which `name` leads to `path`. One that `..` leaves may have any name."""
    parts = posixpath.normpath(name).split("/")
    ending = "/" + "/".join(parts[parts.count("..") :])
    if path.endswith(ending):
        start = path.removesuffix(ending) + "/build" * parts.count("..")
        yield source.route(start).end


def seen_from(cwd: str, arguments: list[Argument]) -> Iterator[Argument]:
    """Make paths relative to `cwd`: a script's patterns match files by the names given here."""
    for each in arguments:
        is_moved = cwd != "/" and each.role in _FROM_THE_ROOT and each.value[:1] not in "/=$"
        yield each.with_value(posixpath.relpath(f"/{each.value}", cwd)) if is_moved else each
