"""Fitting the thousands of links of a linker's own tests into the time of a pull request.

Each link gets a few relinks that vary everything at once. The time that is left goes to the links
that bring something new: code that no link has reached, an option or a processor.
"""

import shlex
import time
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from linkdet.cases.case import Case
from linkdet.cases.spec import listed
from linkdet.command.arguments import parse
from linkdet.reach.record import LinkReach
from linkdet.report.model import CaseResult
from linkdet.run.link_check import KnownFindings

# Up to this many recorded links are checked like any other case.
MANY = 50
# What they may take together, without --budget.
SECONDS = 200
# The part of the time that may be spent at once. The rest comes free as links are done.
_ADVANCE = 0.15
# Of the time that the run is ahead, the next so many links with nothing new share this part.
_USUAL_PART, _LINKS_IN_VIEW = 0.5, 500
# And a new one gets this part, within these limits.
_NEW_PART, _LEAST_SECONDS, _MOST_SECONDS = 0.1, 0.5, 20
# The first links to run a changed line get their time even if the run is late.
_SECONDS_FOR_FIRST, _MOST_FIRSTS = 10, 5
# A fault that has shown in this many cases is not narrowed down and bundled again.
_ENOUGH_EXAMPLES = 3
# The options whose value chooses the code that runs.
_SWITCHES = ("z", "m", "icf", "build-id", "hash-style", "oformat", "pack-dyn-relocs")


# What the links of this worker have reached of the changed code, for each that reached more of it.
_first_in_changes: list[frozenset[tuple[str, int]]] = []


class Hurry(NamedTuple):
    """The time of a link that is one of very many. It gets a few relinks in any case."""

    seconds: float
    # If it turns out to reach changed code, or code that no other link has.
    seconds_if_new: float

    def seconds_for(self, reach: LinkReach | None) -> float:
        if not (reach and (reach.is_new or reach.changed)):
            return self.seconds
        if reach.changed.difference(*_first_in_changes) and len(_first_in_changes) < _MOST_FIRSTS:
            _first_in_changes.append(reach.changed)
            return max(self.seconds_if_new, _SECONDS_FOR_FIRST)
        return self.seconds_if_new


class ManyLinks:
    def __init__(self, cases: Sequence[Case], jobs: int, budget: float | None) -> None:
        """`cases` are the recorded ones."""
        self._count, self._jobs, self._seconds = len(cases), jobs, budget or SECONDS
        self._started: float | None = None
        self._handed_out = 0
        self._features: set[object] = set()
        self._clean: dict[str, CaseResult] = {}
        self._examples: Counter[str] = Counter()
        self.known: KnownFindings = {}

    def hurry(self, case: Case) -> Hurry:
        """Return the time for the next case."""
        self._started = self._started or time.monotonic()
        free = _ADVANCE + (1 - _ADVANCE) * self._handed_out / self._count
        self._handed_out += 1
        ahead = (self._started + free * self._seconds - time.monotonic()) * self._jobs
        left = self._count - self._handed_out + 1
        usual = if_new = 0.0
        if ahead > 0:
            usual = min(_USUAL_PART * ahead / min(left, _LINKS_IN_VIEW), _MOST_SECONDS)
            if_new = min(max(_NEW_PART * ahead, _LEAST_SECONDS, usual), _MOST_SECONDS)
        features = _features_of(case)
        is_new = not features <= self._features
        self._features |= features
        return Hurry(if_new if is_new else usual, if_new)

    def note(self, result: CaseResult) -> None:
        if result.status == "deterministic" and not result.findings:
            self._clean[result.name] = result
        # Whether an allowance fits depends on the trigger, so an excused fault is always narrowed.
        for finding in (each for each in result.findings if not each.excused):
            self._examples[finding.key] += 1
            if self._examples[finding.key] == _ENOUGH_EXAMPLES:
                self.known = {**self.known, finding.key: finding.triggers}

    def result_of_twin(self, case: Case) -> CaseResult | None:
        """Return a result for `case`, if the same link has passed under another name."""
        recorded = case.spec.recorded
        if not (recorded and (twin := self._clean.get(recorded.same_as or "")) and twin.coverage):
            return None
        self._handed_out += 1
        caps = [*twin.coverage.caps, "a link that several tests make was checked once"]
        return CaseResult(
            name=case.name,
            status="deterministic",
            notes=[*recorded.changes, f"checked as {twin.name}, which is the same link"],
            coverage=msgspec.structs.replace(
                twin.coverage, relinks=0, concurrent=0, conditions={}, caps=caps
            ),
            location=case.location(),
        )


def _features_of(case: Case) -> set[object]:
    spec = case.spec
    features: set[object] = {spec.machine, *spec.env}
    for line in listed(spec.link):
        for each in parse(shlex.split(line), spec.format or "elf"):
            is_switch = each.name in _SWITCHES
            features.add((each.name, each.value.partition("=")[0] if is_switch else ""))
    return features
