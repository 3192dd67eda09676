"""Where in the repository each location of a report is, on the commit that gets the check run."""

import os
from collections.abc import Iterator
from functools import cache, partial
from itertools import chain, islice
from pathlib import Path

from msgspec import Struct

from linkdet.github.repository.change import Change, hunks, moved_line
from linkdet.github.repository.checkout import Checkout
from linkdet.github.repository.sources import match_sources
from linkdet.report.model import Frame, Location, Report

# GitHub shows this many lines around a change.
_CONTEXT = 3
_ELSEWHERE, _BESIDE_THE_CHANGE, _IN_THE_CHANGE = 0, 1, 2
_MOST_FILES = 200_000


class RepositoryLine(Struct):
    path: str
    line: int
    # How near a line of the linker is to the change.
    closeness: int = _ELSEWHERE


def place_key(path: str, line: int) -> str:
    return f"{path}:{line}"


def find_places(
    report: Report, workspace: Path, checkouts: list[Checkout], head: str, change: Change | None
) -> dict[str, RepositoryLine]:
    """The line for each of the report's locations that is in the repository, by `place_key`."""
    tested = checkouts[0] if checkouts else None
    folder = tested.folder if tested else workspace
    changed = report.changed_functions
    places = {
        place_key(each.file, line): RepositoryLine(each.file, line)
        for each in changed
        for line in (each.line, *each.unreached_lines)
    }

    for location in _case_locations(report):
        path = Path(location.path)
        if roots := [each.folder for each in checkouts if path.is_relative_to(each.folder)]:
            inside = str(path.relative_to(max(roots)))
            places[place_key(location.path, location.line)] = RepositoryLine(inside, location.line)

    frames = list(_frames(report))
    files = _files(tested, folder) if frames else []
    sources = match_sources({frame.file or "" for frame in frames}, files, folder)
    changes = cache(partial(hunks, change.checkout, change.base, "HEAD")) if change else None
    for frame in frames:
        if frame.file and frame.line and (source := sources.get(frame.file)):
            if changes:
                closeness = _closeness(frame.line, [hunk.new for hunk in changes(source)])
            elif any(each.function == frame.function for each in changed):
                closeness = _BESIDE_THE_CHANGE
            else:
                closeness = _ELSEWHERE
            place = RepositoryLine(source, frame.line, closeness)
            places[place_key(frame.file, frame.line)] = place

    leads = (each.source.changed[:1] for _, each in report.findings() if each.source)
    for lead in chain.from_iterable(leads):
        file, line = lead.file or "", lead.line or 1
        places[place_key(file, line)] = RepositoryLine(file, line, _IN_THE_CHANGE)

    # The job built a merge with the base branch, but annotations are on the head's lines.
    if tested and tested.is_merge_of(head):
        undone = cache(partial(hunks, tested, "HEAD", head))
        for place in places.values():
            place.line = moved_line(place.line, undone(place.path)) if place.line > 1 else 1
    return places


def _closeness(line: int, changed: list[range]) -> int:
    if any(line in each for each in changed):
        return _IN_THE_CHANGE
    is_near = any(each.start - _CONTEXT <= line < each.stop + _CONTEXT for each in changed)
    return _BESIDE_THE_CHANGE if is_near else _ELSEWHERE


def _case_locations(report: Report) -> Iterator[Location]:
    for case in report.cases:
        if case.findings or case.is_broken:
            yield from filter(None, [case.location, *(each.location for each in case.findings)])


def _frames(report: Report) -> Iterator[Frame]:
    for _, finding in report.findings():
        if finding.source:
            yield from (*finding.source.raced, *finding.source.wrote)


def _files(checkout: Checkout | None, folder: Path) -> list[str]:
    """The repository's files. On a runner without git, actions/checkout makes no checkout."""
    if checkout and (tracked := checkout.git("ls-files", "-z")):
        return tracked.split("\0")[:-1]
    found = (f"{inside}/{name}" for inside, _, names in os.walk(folder) for name in names)
    return [os.path.relpath(path, folder) for path in islice(found, _MOST_FILES)]
