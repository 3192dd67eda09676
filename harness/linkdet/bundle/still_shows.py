"""Deciding whether a smaller link still has a finding that may show only now and then."""

import itertools
import math
from collections import Counter

from linkdet.bundle.restage import Restaged
from linkdet.conditions.base import without
from linkdet.relink.outputs import CRASH
from linkdet.relink.relinker import Relinker
from linkdet.system.errors import CaseFailed, LinkdetError
from linkdet.triage.attribution import RACE_CONDITIONS
from linkdet.triage.rotation import Rotation
from linkdet.triage.samples import explain_sample, same_cause

_HITS = 3
# Smaller links race less. Below this rate, a reduced case would be a poor regression test.
_RACE_RATE = 0.15
_LOWEST_RATE = 0.02


class StillShows:
    def __init__(self, bundle: Restaged) -> None:
        self._bundle, record = bundle, bundle.record
        self._mixes = [record.strongest]
        self._rate = max(record.rate / 2, _LOWEST_RATE)
        if record.strongest.keys() & RACE_CONDITIONS:
            self._rate = min(self._rate, _RACE_RATE)
            conditions, profile = bundle.session.catalogue.conditions, bundle.session.linker.profile
            values = {n: v for n in RACE_CONDITIONS if (v := conditions[n].values(profile))}
            rest = without(record.strongest, *RACE_CONDITIONS)
            self._mixes += [{**rest, **recipe} for recipe in Rotation(values, "").recipes()]

    def __call__(self, args: list[str], patience: int = 1) -> bool:
        try:
            with self._bundle.relinker(args) as relinker:
                return self._links_at_all(relinker) and self._shows(relinker, patience)
        except (CaseFailed, LinkdetError):
            return False

    def _links_at_all(self, relinker: Relinker) -> bool:
        """Most candidates simply do not link, and a relinker tries hard before it says so."""
        symptom = self._bundle.symptom
        command = [*relinker.linker.command, *relinker.stage.args]
        if symptom != CRASH and not self._bundle.workspace.run(command).ok:
            return False
        relinker.start()
        return True

    def _shows(self, relinker: Relinker, patience: int) -> bool:
        record, symptom = self._bundle.record, self._bundle.symptom
        best, *others = self._mixes
        turns = [each for other in others for each in (best, other)] or [best]
        hits: Counter[int] = Counter()
        for done, mix in enumerate(itertools.cycle(turns)):
            # Each hit earns more links.
            if done >= math.ceil(patience * (2 + hits.total()) / self._rate):
                break
            if symptom in (relinker.link(relinker.usable(mix)) or ()) and same_cause(
                record.finding.key, record.changed, explain_sample(relinker, symptom)
            ):
                hits[self._mixes.index(mix)] += 1
            if hits.total() == _HITS:
                # As the link shrinks, another mix may come to suit its race best.
                self._mixes.insert(0, self._mixes.pop(hits.most_common(1)[0][0]))
                return True
        return False
