"""After the floors: changed lines that none of them ran may be on the paths for large inputs."""

from collections.abc import Mapping

from linkdet.cases.case import Case
from linkdet.cases.larger import (
    growing_kinds,
    growth,
    is_quick_to_assemble,
    with_large_objects,
    with_many_objects,
)
from linkdet.plan import allocator
from linkdet.plan.larger import Candidate, Contact, to_enlarge
from linkdet.report.conclusion import verdict_of
from linkdet.report.losses import LossKind
from linkdet.report.model import CaseResult, ChangedFunction
from linkdet.run.link_check import LinkCheck

# Files as in the diff, and lines.
Lines = frozenset[tuple[str, int]]


def larger_cases(
    changed: list[ChangedFunction], cases: list[Case], contacts: Mapping[str, Contact], most: int
) -> list[Case]:
    """At most `most` cases for the lines that are left. `contacts` has the cases that passed."""
    left = {(each.file, each.line): len(each.unreached_lines) for each in changed}
    if not (left := {function: lines for function, lines in left.items() if lines}):
        return []
    growing = {case.name: case for case in cases if case.name in contacts and growing_kinds(case)}
    candidates = [
        Candidate(name, growing_kinds(case), contacts[name], growth(case))
        for name, case in growing.items()
    ]
    chosen = [growing[name] for name in to_enlarge(left, candidates, most - 1)]
    quick = [*filter(is_quick_to_assemble, chosen)]
    return [*map(with_large_objects, chosen), *map(with_many_objects, quick[:1])]


def needs_floor(link: LinkCheck, lines: Lines) -> bool:
    """Whether the link runs one of the lines and passes a first look, as a failure is slow."""
    if lines.isdisjoint((frame.file, frame.line) for frame in link.reach.ran_lines):
        return False
    link.plan.settle()
    if not link.plan.is_red:
        link.plan.more(range(allocator.FIRST_LOOK))
    return not link.plan.is_red


def are_enough(results: list[CaseResult]) -> bool:
    """Stop after a failure, or after a hang, which each further case would only repeat."""
    has_hung = any(loss.kind is LossKind.HUNG for result in results for loss in result.losses)
    return has_hung or verdict_of(results) == "divergent"
