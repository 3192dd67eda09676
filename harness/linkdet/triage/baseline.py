"""Asking whether the base branch's linker has a finding too."""

import itertools
import time

from linkdet.conditions.base import Mix
from linkdet.relink.relinker import Relinker
from linkdet.report.explanation import Explanation
from linkdet.triage.attribution import RACE_CONDITIONS, Attribution
from linkdet.triage.samples import explain_sample
from linkdet.triage.trials import Trials, links_to_rule_out

_LEAST_LINKS, _MOST_LINKS = 60, 600
# Hits with another cause, after which the baseline is taken to have only that other fault.
_MOST_EXPLAINED = 20


def excuse(
    candidate: Trials,
    baseline: Relinker,
    symptom: str,
    attribution: Attribution,
    explanation: Explanation,
    recipes: list[Mix],
) -> str | None:
    """Return the baseline's counts if it shows all that the candidate does."""
    mixes = [attribution.strongest, attribution.strongest, attribution.smallest]
    if attribution.smallest.keys() & RACE_CONDITIONS:
        # Another build has other timings, so another mix may suit its race better.
        mixes += [each for r in recipes for each in (mixes[0], {**attribution.smallest, **r})]
    # The old linker may well lose the same race less often.
    links = max(_LEAST_LINKS, links_to_rule_out(attribution.rate / 5, 0.001, _MOST_LINKS))
    deadline = time.monotonic() + 120 + 200 * baseline.seconds
    wanted = set(explanation.changed)
    keys: set[str] = set()
    changed: set[str] = set()
    hits = 0
    for done, mix in zip(range(1, links + 1), itertools.cycle(mixes), strict=False):
        if symptom in (baseline.link(baseline.usable(mix)) or ()):
            seen = explain_sample(baseline, symptom)
            counts = not candidate.ignores(symptom, seen)
            hits += counts
            keys.add(seen.key)
            changed.update(seen.changed)
            if counts and hits <= 4 and not wanted <= changed:
                wanted &= _changed_again(candidate, symptom, attribution) or wanted
            if explanation.key in keys and wanted <= changed:
                return f"the baseline has it too: {hits} of {done} links"
        if hits == _MOST_EXPLAINED or time.monotonic() > deadline:
            break
    return None


def _changed_again(candidate: Trials, symptom: str, attribution: Attribution) -> set[str]:
    """A race disturbs more in one link than in the next; only what always changes must be old."""
    for _ in range(links_to_rule_out(attribution.rate, 0.1, 20)):
        if symptom in (candidate.run(attribution.strongest) or ()):
            return set(explain_sample(candidate.relinker, symptom).changed)
    return set()
