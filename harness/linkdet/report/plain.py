"""Findings as bounded plain text, for the places that have no layout of their own."""

import bisect
import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import replace

from linkdet.report.groups import Group, Member, grouped
from linkdet.report.model import LEVELS, Finding, Level, Location, Report, Source
from linkdet.report.reach import UNREACHED_ADVICE, unreached_code
from linkdet.report.wording import (
    finding_rows,
    group_name,
    group_rows,
    headline,
    lead_of,
    member_text,
)
from linkdet.system.text import one_line, plural, printable

_ROW_LIMIT = 1000
_TEXT_LIMIT = 8000
# The smallest place that shows a list is a workflow command, of 4,096 characters.
_LIST_LIMIT = 3900
_OUTPUT_LIMIT = 800


class Mention(NamedTuple):
    """One line of a list, such as a case, its output and the offset."""

    level: Level
    text: str
    locations: tuple[Location, ...]


@dataclass(frozen=True)
class Problem:
    """A fault, a case that did not get far enough to show one, or changed code that never ran."""

    level: Level
    title: str
    text: str
    # Where to show it, best first.
    locations: tuple[Location, ...]
    # All that it names, for where there is no room for its text.
    mentions: tuple[Mention, ...]
    # How many lines it has after that of its location.
    more_lines: int = 0


def finding_text(finding: Finding) -> str:
    return _text(headline(finding), finding_rows(finding))


def group_text(group: Group) -> str:
    return _text(headline(group.best.finding), group_rows(group))


def rows_text(rows: list[tuple[str, str]]) -> list[str]:
    return [f"{label:<8} {text}" for label, text in rows]


def _text(head: str, rows: list[tuple[str, str]]) -> str:
    # Each row has its own limit, so that a long name cannot push out the rows after it.
    lines = [printable(line, _ROW_LIMIT) for line in (head, *rows_text(rows))]
    return printable("\n".join(lines), _TEXT_LIMIT)


def problems(report: Report) -> list[Problem]:
    """Everything that needs a reader, worst first, so that a cut list keeps what matters.

    Each finding is named in exactly one of them.
    """
    faults = [_problems_of(group) for group in grouped(report)]
    found = [
        *(first for first, *_ in faults),
        *_broken_cases(report),
        *unreached_problems(report),
        *(each for _, *further in faults for each in further),
    ]
    return sorted(found, key=lambda problem: LEVELS.index(problem.level))


def condensed(
    found: list[Problem], room: int, size: Callable[[Problem], int] = lambda _: 1
) -> list[Problem]:
    """Turn the last problems into lists, as few as `room` needs. The result may still not fit."""

    def keeping(whole: int) -> list[Problem]:
        rest = (mention for problem in found[whole:] for mention in problem.mentions)
        return [*found[:whole], *_lists("Also found", rest)]

    if sum(map(size, found)) <= room:
        return found
    counts = range(1, len(found))
    fitting = bisect.bisect(counts, room, key=lambda whole: sum(map(size, keeping(whole))))
    return keeping(max(fitting, 1))


def _problems_of(group: Group) -> list[Problem]:
    """The finding that tells the most, and then as many lists as the fault's other outputs need."""
    best = group.best
    case, finding = best
    title = f"{one_line(group_name(group), 100)}: {one_line(headline(finding), 150)}"
    source = finding.source or Source()
    frames = [*filter(None, [lead_of(source)]), *source.raced, *source.wrote]
    places = [
        Location(path=each.file, line=each.line) for each in frames if each.file and each.line
    ]
    own = _mention(best, best)
    others = [_mention(member, best) for member in group.members if member is not best]
    places += (place for each in (own, *others) for place in each.locations)
    text, listed = finding_text(_with_short_name(finding)), 0
    for other in others:
        (row,) = rows_text([("" if listed else "also in", other.text)])
        if len(text) + len(row) >= _LIST_LIMIT:
            break
        text, listed = f"{text}\n{row}", listed + 1
    if rest := others[listed:]:
        text += f"\n{plural(len(rest), 'more output')} with this fault: see the lists that follow"
    first = Problem(group.level, title, text, tuple(places), (own, *others[:listed]))
    return [first, *_lists(f"The same fault as in {one_line(case.name, 100)}", rest)]


def _with_short_name(finding: Finding) -> Finding:
    """A long name must not push the offset out of its line."""
    return replace(finding, output=finding.output and one_line(finding.output, _OUTPUT_LIMIT))


def _mention(member: Member, shown: Member) -> Mention:
    case, finding = member
    what = member_text(Member(case, _with_short_name(finding)), shown)
    text = f"{one_line(case.name)}: {one_line(what, _ROW_LIMIT)}"
    return Mention(finding.level, text, tuple(filter(None, [finding.location, case.location])))


def _lists(title: str, mentions: Iterable[Mention]) -> Iterator[Problem]:
    """Pack the mentions into pages, each of one level."""
    for level, alike in itertools.groupby(mentions, lambda mention: mention.level):
        pages: list[list[Mention]] = []
        room = 0
        for mention in alike:
            if len(mention.text) >= room:
                pages.append([])
                room = _LIST_LIMIT
            pages[-1].append(mention)
            room -= len(mention.text) + 1
        for number, page in enumerate(pages, 1):
            text = "\n".join(mention.text for mention in page)
            places = tuple(place for mention in page for place in mention.locations)
            yield Problem(level, f"{title} ({number} of {len(pages)})", text, places, tuple(page))


def _broken_cases(report: Report) -> Iterator[Problem]:
    for case in report.cases:
        if case.is_broken:
            what = "failed" if case.status == "failed" else "could not be tested"
            title = f"{one_line(case.name, 100)}: {what}"
            places = (case.location,) if case.location else ()
            text = printable(case.reason or title, _TEXT_LIMIT)
            yield Problem("failure", title, text, places, (Mention("failure", title, places),))


def unreached_problems(report: Report) -> Iterator[Problem]:
    for each in unreached_code(report):
        function = each.function
        what = "these changed lines" if function.reached else "this changed function"
        rows = [("code", each.text), ("advice", UNREACHED_ADVICE)]
        title = f"{one_line(function.function, 200)}: changed, but not reached"
        places = (Location(path=function.file, line=each.first),)
        text = _text(f"No link ran {what}, so a fault there would not show.", rows)
        line = f"changed, but not reached: {one_line(each.text, 600)}; {UNREACHED_ADVICE}"
        mentions = (Mention(each.level, line, places),)
        yield Problem(each.level, title, text, places, mentions, each.last - each.first)
