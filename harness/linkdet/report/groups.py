"""Findings that show one bug in several cases, gathered so that a reader meets the bug once."""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import NamedTuple

from linkdet.report.faults import RACE_CONDITIONS, key_of_kinds, place_keys, same_fault
from linkdet.report.model import LEVELS, CaseResult, Finding, Level, Report

# Keeps the work linear, whatever a report holds.
_MOST_COMPARED = 50


class Member(NamedTuple):
    case: CaseResult
    finding: Finding

    @property
    def vagueness(self) -> tuple[bool, ...]:
        """A sort key: first a finding that was traced to its source, then one with a bundle."""
        finding = self.finding
        is_traced = _raced(finding) or (finding.source and finding.source.follows)
        return not is_traced, not finding.bundle


@dataclass
class Group:
    members: list[Member] = field(default_factory=list)
    # The function in which its findings race, once one of them names it.
    raced: str | None = None
    by_case: dict[str, list[Finding]] = field(default_factory=dict)

    def takes(self, case: CaseResult, finding: Finding) -> bool:
        raced = _raced(finding)
        if raced and self.raced and raced != self.raced:
            return False
        # Within a case the symbols are the same, and one output has one finding for each fault.
        return all(
            other.output != finding.output and same_fault(other.key, finding.key)
            for other in self.by_case.get(case.name, [])[-_MOST_COMPARED:]
        )

    def add(self, case: CaseResult, finding: Finding) -> None:
        self.members.append(Member(case, finding))
        self.by_case.setdefault(case.name, []).append(finding)
        self.raced = _raced(finding) or self.raced

    @property
    def level(self) -> Level:
        return self.members[0].finding.level

    @property
    def best(self) -> Member:
        """The member that tells the most, to be shown in full."""
        return min(self.members, key=lambda each: each.vagueness)


class Groups:
    """Takes findings one at a time, because a terminal prints them as their cases finish."""

    def __init__(self) -> None:
        self.all: list[Group] = []
        self._by_kind: defaultdict[Hashable, list[Group]] = defaultdict(list)

    def add(self, case: CaseResult, finding: Finding) -> Group:
        """Return the finding's group. It is a new one if the finding is its only member."""
        traits = _traits(finding)
        slots = [self._by_kind[traits, kind] for kind in place_keys(key_of_kinds(finding.key))]
        # Only a group's first finding says which kinds it takes, so that groups do not chain.
        known = (group for slot in slots for group in slot[-_MOST_COMPARED:])
        group = next((each for each in known if each.takes(case, finding)), None)
        if not group:
            group = Group()
            for groups in (self.all, *slots):
                groups.append(group)
        group.add(case, finding)
        return group


def grouped(report: Report) -> list[Group]:
    """The report's groups, worst first, so that a cut list keeps what matters."""
    groups = Groups()
    for case, finding in report.findings():
        groups.add(case, finding)
    return sorted(groups.all, key=lambda group: LEVELS.index(group.level))


def _traits(finding: Finding) -> Hashable:
    """What all findings of a group have in common."""
    triggers = frozenset(
        RACE_CONDITIONS[0] if name in RACE_CONDITIONS else name for name in finding.causes
    )
    line = finding.location and (finding.location.path, finding.location.line)
    return finding.kind, finding.level, finding.tool, triggers, line


def _raced(finding: Finding) -> str | None:
    return finding.source.raced[0].function if finding.source and finding.source.raced else None
