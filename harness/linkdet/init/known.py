"""What the rounds of `init` found, as the narrowest entries of linkdet.toml that cover it."""

import glob
import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from linkdet.cases.spec import Strings
from linkdet.config import Allowance, Config, Expectation
from linkdet.report.faults import RACE_CONDITIONS, joined_key, kind_of, place_keys
from linkdet.report.losses import LossKind
from linkdet.report.model import CaseResult, Finding
from linkdet.system.text import one_line
from linkdet.verdict.losses import FAILURES, LISTED_SKIPS
from linkdet.verdict.statistics import Count, highest_rate

_RACE = RACE_CONDITIONS[0]
_REJECTED = "the linker does not take these"
_MOST_DETAILS, _DOUBT = 3, 0.05


class _Scope(NamedTuple):
    """Where a fault shows. An empty string stands for any."""

    case: str
    output: str
    trigger: str


@dataclass
class _Fault:
    reason: str
    keys: list[str] = field(default_factory=list)
    frequency: Count = Count()  # noqa: RUF009 (it is a tuple)


# The faults of one scope, by the kind of their keys.
_Faults = dict[str, _Fault]


class Known:
    """Collects what `config` does not excuse yet."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._faults: dict[_Scope, _Faults] = {}
        # A case's name: its status and the reason.
        self._untested: dict[str, tuple[str, str]] = {}
        # A case's name: the parts of its links that the linker does not take.
        self._left_out: defaultdict[str, set[str]] = defaultdict(set)
        # A condition or value that the linker refuses: the cases in which it does.
        self._refused: defaultdict[str, set[str]] = defaultdict(set)
        self._applied: set[str] = set()

    def add(self, case: CaseResult) -> list[Finding]:
        """Take one round's result of a case. Return the findings that needed an allowance."""
        is_listed = any(loss.kind in (*LISTED_SKIPS, *FAILURES) for loss in case.losses)
        is_untested = case.status == "failed" or (case.status == "skipped" and is_listed)
        if is_untested and not self._config.expects(case.name, case.status):
            reason = one_line((case.reason or case.status).partition("\n")[0], 200)
            self._untested.setdefault(case.name, (case.status, reason))
        self._add_losses(case)
        new = [finding for finding in case.findings if finding.level != "notice"]
        self._add_places(case.name, new)
        self._add_counts(case)
        return new

    def _add_places(self, name: str, findings: list[Finding]) -> None:
        earlier = {(scope, kind) for scope, faults in self._faults.items() for kind in faults}
        for finding, scope, key in _places(name, findings):
            kind = kind_of(key)
            fault = self._faults.setdefault(scope, {}).setdefault(kind, _Fault(_reason(finding)))
            # Which symbol a race strikes is luck: once that has changed, any may be next.
            has_moved = (scope, kind) in earlier and not _names_a_section(key)
            fault.keys.append(kind if has_moved else key)

    def _add_counts(self, case: CaseResult) -> None:
        """A run holds each place against the rate by itself, so the most frequent one counts."""
        counts: defaultdict[tuple[_Scope, str], list[Count]] = defaultdict(list)
        for finding, scope, key in _places(case.name, case.findings):
            if seen := finding.frequency:
                counts[scope, kind_of(key)].append(Count(seen.hits, seen.links))
        for (scope, kind), found in counts.items():
            if known := self._faults.get(scope, {}).get(kind):
                known.frequency = known.frequency.plus(max(found, key=lambda each: each.rate))

    def _add_losses(self, case: CaseResult) -> None:
        config, name = self._config, case.name
        for loss in case.losses:
            if loss.kind is LossKind.LEFT_OUT and not config.expects_left_out(name, loss.subject):
                self._left_out[name].add(loss.subject)
            if loss.kind is LossKind.REFUSED and not config.expects_refusal(name, loss.subject):
                self._refused[loss.subject].add(name)
        if case.coverage:
            self._applied |= case.coverage.applied

    def _refusals(self) -> list[Expectation]:
        """Entries for refused conditions. One that no case could use covers later cases too."""
        subjects: defaultdict[tuple[str, ...], list[str]] = defaultdict(list)
        for subject, names in sorted(self._refused.items()):
            cases = map(_literal, sorted(names)) if subject in self._applied else ["*"]
            subjects[tuple(cases)].append(_literal(subject))
        return [
            Expectation(status="partial", reason=_REJECTED, cases=[*cases], refused=refused)
            for cases, refused in subjects.items()
        ]

    def allowances(self, with_rates: bool = True) -> list[Allowance]:
        """One entry for each fault, with all its cases."""
        alike: defaultdict[tuple[str, frozenset[str]], dict[_Scope, _Faults]] = defaultdict(dict)
        for scope in sorted(self._faults):
            for by_kind in _usual_and_rare(self._faults[scope]):
                alike[scope.trigger, frozenset(by_kind)][scope] = by_kind
        entries = []
        for (trigger, _), scopes in alike.items():
            faults = [fault for by_kind in scopes.values() for fault in by_kind.values()]
            entry = Allowance(
                case=_one_or_all(_literal(scope.case) for scope in scopes),
                output=_one_or_all(n for scope in scopes for n in _outputs(scope.output)) or None,
                key=_key([key for fault in faults for key in fault.keys]) or None,
                trigger=[*RACE_CONDITIONS] if trigger == _RACE else trigger or None,
                rate=max(_rate(fault.frequency) for fault in faults) if with_rates else None,
                reason=faults[0].reason,
            )
            entries.append(entry)
        return entries

    def expectations(self) -> list[Expectation]:
        cases: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
        for name, outcome in sorted(self._untested.items()):
            cases[outcome].append(_literal(name))
        listed = [
            Expectation(
                status="failed" if status == "failed" else "skipped", reason=why, cases=names
            )
            for (status, why), names in cases.items()
        ]
        lacking: defaultdict[tuple[str, ...], list[str]] = defaultdict(list)
        for name, parts in sorted(self._left_out.items()):
            lacking[tuple(sorted(parts))].append(_literal(name))
        listed += [
            Expectation(status="partial", reason=_REJECTED, cases=names, left_out=[*parts])
            for parts, names in lacking.items()
        ]
        if not any(each.status == "skipped" for each in (*listed, *self._config.expect)):
            listed.append(Expectation(status="skipped", reason="no case is skipped", cases=[]))
        return listed + self._refusals()


def _usual_and_rare(faults: _Faults) -> list[_Faults]:
    """A rare kind of difference gets its own entry, or it could become frequent unnoticed."""
    highest = max(_rate(fault.frequency) for fault in faults.values())
    rare = {kind: each for kind, each in faults.items() if 2 * _rate(each.frequency) <= highest}
    usual = {kind: each for kind, each in faults.items() if kind not in rare}
    return [usual, rare] if rare else [usual]


def _places(case: str, findings: list[Finding]) -> Iterator[tuple[Finding, _Scope, str]]:
    """Each finding with each of its scopes and the key of each of its places."""
    for finding in findings:
        trigger = _trigger(finding)
        questions = [name for name in finding.question_names if name.partition(":")[0] == trigger]
        for name, key in itertools.product(questions or [trigger], place_keys(finding.key) or [""]):
            yield finding, _Scope(case, finding.output or "", name), key


def _trigger(finding: Finding) -> str:
    """The trigger to allow. Any other one is narrower than a race condition."""
    if others := [name for name in finding.causes if name not in RACE_CONDITIONS]:
        return others[0]
    return _RACE if finding.triggers else ""


def _reason(finding: Finding) -> str:
    what = finding.cause.summary if finding.cause else (finding.message or "").partition("\n")[0]
    raced = finding.source.raced if finding.source else []
    where = f"; a race in {raced[0].function}" if raced else ""
    return one_line(f"present when linkdet was adopted: {what or finding.key}{where}", 250)


def _names_a_section(key: str) -> bool:
    """There are few sections, so listing them all keeps the allowance narrow."""
    return kind_of(key).endswith(":layout:reordered")


def _key(keys: list[str]) -> str:
    """One key for all of these. A fault that strikes many symbols or sections may strike any."""
    details = Counter(map(kind_of, set(keys)))
    whole = {kind for kind, count in details.items() if kind in keys or count > _MOST_DETAILS}
    needed = {kind_of(key) if kind_of(key) in whole else key for key in keys}
    return joined_key(map(_literal, sorted(needed)))


def _rate(frequency: Count) -> float:
    """The rate to allow: on the high side, so that luck in the rounds makes no later run red."""
    return float(f"{highest_rate(frequency, _DOUBT):.2g}")


def _outputs(output: str) -> list[str]:
    """The patterns for an output. A `*` in it is a random word, and must not cover every name.

    By chance such a word may be all in one letter case, and is then told only by its length.
    """
    if "*" not in output:
        return [_literal(output)]
    return [glob.escape(output), output.replace("*", "??????*")]


def _one_or_all(names: Iterable[str]) -> Strings:
    distinct = [*dict.fromkeys(names)]
    return distinct if distinct[1:] else distinct[0]


def _literal(name: str) -> str:
    """A pattern for just this name. A pattern always matches itself, so brackets can stay."""
    return glob.escape(name) if "?" in name else name
