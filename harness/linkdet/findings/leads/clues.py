"""The evidence that a hunk is to blame, and the order of the changed lines that follows from it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from linkdet.findings.leads.hunks import Hunk
from linkdet.findings.leads.parting import Pass, parting, reorderings
from linkdet.findings.leads.words import constructs_behind, suspect_lines
from linkdet.report.groups import grouped
from linkdet.report.model import Finding, Frame, Lead, Report, Source

_MOST_LINES, _MOST_EXCERPTS = 100, 3
# Clues that weigh less than this in all are not given as a reason.
_LEAST_REASON = 2
# The first hunk at which two links part is the likeliest: later ones may only take what it gave.
_FIRST_TO_PART, _LATER_TO_PART, _REORDERS = 3, 1, 1
# The weight of a stack's innermost frame, and the share of it that a caller gets.
_RACED, _WROTE, _WROTE_WHAT_MOVED = 12, 8, 1.5
_OF_A_CALLER = 0.25


class Clue(NamedTuple):
    weight: float
    kind: Lead
    hunk: Hunk
    line: int


def parting_clues(passes: Mapping[Hunk, tuple[list[Pass], list[Pass]]]) -> Iterator[Clue]:
    parted = {hunk: found for hunk, pair in passes.items() if (found := parting(*pair))}
    for hunk, found in parted.items():
        weight = _FIRST_TO_PART if found == min(parted.values()) else _LATER_TO_PART
        if any(reorderings(*passes[hunk])):
            weight += _REORDERS
        yield Clue(weight, "parted", hunk, found.line)


def add_leads(finding: Finding, hunks: Sequence[Hunk], more: Sequence[Clue] = ()) -> None:
    source = finding.source or Source()
    constructs = constructs_behind(finding)
    clues: dict[Hunk, list[Clue]] = {hunk: [] for hunk in hunks}
    for hunk in hunks:
        words = suspect_lines(hunk.lines, constructs)
        clues[hunk] += (Clue(weight, "construct", hunk, line) for line, weight in words)
        clues[hunk] += _stack_clues(finding, source, hunk)
        clues[hunk] += (clue for clue in more if clue.hunk is hunk)
    weights = {hunk: _weight(hunk, clues[hunk]) for hunk in hunks}
    ranked = [hunk for hunk in hunks if not hunk.is_declaration or weights[hunk] >= _LEAST_REASON]
    if not ranked:
        return
    ranked.sort(key=lambda hunk: -weights[hunk])
    lines = {hunk: _likeliest_first(hunk, clues[hunk]) for hunk in ranked}
    source.changed = [frame for hunk in ranked for frame in lines[hunk]][:_MOST_LINES]
    source.excerpts = [hunk.excerpt(lines[hunk][0].line or 0) for hunk in ranked[:_MOST_EXCERPTS]]
    is_reasoned = weights[ranked[0]] >= _LEAST_REASON
    best = max(clues[ranked[0]], key=lambda clue: clue.weight, default=None)
    source.lead = best.kind if best and is_reasoned else "ran"
    finding.source = source


def share_leads(report: Report) -> None:
    """A fault is traced in one case. Give its other findings' changed lines the same order."""
    for group in grouped(report):
        if not (traced := group.best.finding.source) or not traced.changed:
            continue
        ranks = {(frame.file, frame.line): at for at, frame in enumerate(traced.changed)}
        for _, finding in group.members:
            if (source := finding.source) and source is not traced and not finding.bundle:
                source.changed.sort(key=lambda each: ranks.get((each.file, each.line), len(ranks)))
                source.lead = traced.lead if source.changed[:1] == traced.changed[:1] else "ran"
                source.excerpts = []


def _weight(hunk: Hunk, clues: Sequence[Clue]) -> float:
    """A declaration mostly comes with a hunk that uses it, which is the better place to look."""
    return sum(clue.weight for clue in clues) / (2 if hunk.is_declaration else 1)


def _likeliest_first(hunk: Hunk, clues: Sequence[Clue]) -> list[Frame]:
    weights: defaultdict[int, float] = defaultdict(float)
    for clue in clues:
        weights[min(hunk.ran, key=lambda line: abs(line - clue.line))] += max(clue.weight, 0)
    # The line that raced, or at which the links part, is a fact. The others are guesses.
    facts = {clue.line for clue in clues if clue.kind in ("raced", "parted")}
    ranked = sorted(hunk.ran, key=lambda line: (line not in facts, -weights[line]))
    return [hunk.ran[line] for line in ranked]


def _stack_clues(finding: Finding, source: Source, hunk: Hunk) -> Iterator[Clue]:
    # What is in another order, or was decided by a race, is written by code that only passes it on.
    is_passed_on = source.raced or (source.follows and not source.unwritten)
    is_moved = finding.cause and finding.cause.change in ("reordered", "resized")
    wrote = _WROTE_WHAT_MOVED if is_passed_on or is_moved else _WROTE
    stacks: list[tuple[Lead, float, list[Frame]]] = [
        ("raced", _RACED, source.raced),
        ("wrote", wrote, source.wrote),
    ]
    for kind, weight, stack in stacks:
        clues = (
            Clue(weight * share * (_OF_A_CALLER if depth else 1), kind, hunk, frame.line or 0)
            for depth, frame in enumerate(stack)
            if (share := _nearness(frame, hunk))
        )
        # Only the heaviest frame of a stack counts.
        yield from sorted(clues, key=lambda clue: clue.weight)[-1:]


def _nearness(frame: Frame, hunk: Hunk) -> float:
    """From 1 for a changed line that ran, down to 0 for a frame in another function."""
    # Either path may lack folders that the other starts with.
    shorter, longer = sorted((f"/{hunk.file}", f"/{frame.file}".replace("../", "")), key=len)
    if frame.file and not longer.endswith(shorter):
        return 0
    if frame.line and frame.line in hunk:
        return 1 if frame.line in hunk.ran else 0.75
    # With line tables only, an inlined function has no scope.
    names = {each.function.rpartition("::")[2] for each in hunk.ran.values()}
    return 0.5 if frame.function.rpartition("::")[2] in names else 0
