"""The observations of one link, as planners see them: they can add one, and read the verdict."""

import functools
import time
from collections import defaultdict
from dataclasses import replace
from typing import Any

from linkdet.conditions.base import Mix
from linkdet.conditions.schedule import EXPLORED, Schedule
from linkdet.races.explore import Explorer
from linkdet.relink.comparer import Comparer
from linkdet.relink.relinker import Relinker
from linkdet.verdict.excuses import Excuses
from linkdet.verdict.hits import (
    CONTROLS_TO_CHOOSE_FROM,
    Hit,
    Site,
    hits_between,
    plainest_by_flags,
    references,
)
from linkdet.verdict.judge import Verdict, judge
from linkdet.verdict.observation import MixKey, Observation, Role, family_of, mix_key
from linkdet.verdict.statistics import Count

# Once a family has shown a difference, it gets this many links with nothing varied.
_CONTROLS_AFTER_A_DIFFERENCE = 3
_STORED_BYTES = 512 << 20


class History:
    def __init__(self, relinker: Relinker, excuses: Excuses | None = None) -> None:
        """`relinker` has been started."""
        self.relinker, self.excuses = relinker, excuses or Excuses()
        self.comparer = Comparer(relinker)
        self.between = functools.cache(functools.partial(hits_between, self.comparer))
        # Each limit that has cut a planner short.
        self.caps: set[str] = set()
        # The value of STOPPED_CLOCK in every mix that has it.
        self.stopped_at = str(int(time.time()))
        self.explorer = Explorer(relinker, int(self.stopped_at))
        self._by_mix: defaultdict[MixKey, list[Observation]] = defaultdict(list)
        self._indexed = 0
        self._verdict: Verdict | None = None
        self._sites: dict[Site, set[int]] = {}
        self._references: dict[MixKey, Observation] = {}
        self._room = _STORED_BYTES
        self._catch_up()
        if self.verdict.faults:
            self._add_controls({}, _CONTROLS_AFTER_A_DIFFERENCE)

    def relink(self, mix: Mix) -> Observation | None:
        """Return None if the mix has turned out to be unusable."""
        if not (self._add_controls(family_of(mix), 1) and (seen := self._add(mix, "relink"))):
            return None
        if self.deviates(seen):
            self._add_controls(family_of(mix), _CONTROLS_AFTER_A_DIFFERENCE)
        if self.relinker.contents.size > self._room:
            self._make_room()
        return seen

    def _add(self, mix: Mix, role: Role) -> Observation | None:
        if self.relinker.usable(mix) != mix:
            return None
        explores = mix.get(Schedule.name) == EXPLORED
        seen = self.explorer.relink(mix) if explores else self.relinker.relink(mix, role)
        self._catch_up()
        return None if seen.void else seen

    def _add_controls(self, family: Mix, least: int) -> bool:
        while self.links(family) < least:
            if not self._add(family, "control"):
                return False
        return True

    def _catch_up(self) -> None:
        observations = self.relinker.observations
        for seen in (each for each in observations[self._indexed :] if not each.void):
            self._by_mix[seen.key].append(seen)
            controls = sum(map(self.relinker.ended_as_expected, self._by_mix[seen.family][:50]))
            may_become_reference = seen.varies_nothing and controls <= CONTROLS_TO_CHOOSE_FROM
            if may_become_reference or seen.family not in self._references:
                self._references, self._verdict = references(observations, self.between), None
            # A clean link changes the verdict only by making a fault a matter of chance.
            elif self.deviates(seen) or (self._verdict and self._verdict.faults):
                self._verdict = None
        self._indexed = len(observations)

    def deviates(self, seen: Observation) -> bool:
        """Whether it differs from its family's reference at all, if only by design."""
        usual = self._references.get(seen.family)
        return not usual or usual.ending != seen.ending or bool(self.between(usual, seen))

    @property
    def verdict(self) -> Verdict:
        if not self._verdict:
            self._verdict = judge(self.relinker.observations, self.between, self.excuses)
            self._sites = defaultdict(set)
            for fault in self._verdict.faults:
                self._sites[fault.site].update(hit.observation.number for hit in fault.hits)
        return self._verdict

    def excuse(self, **fields: Any) -> None:
        """Replace these fields of the excuses."""
        self.excuses, self._verdict = replace(self.excuses, **fields), None

    def links(self, mix: Mix) -> int:
        return len(self._by_mix.get(mix_key(mix), ()))

    def count(self, site: Site, mix: Mix) -> Count:
        showing, links = self._showing(site), self._by_mix.get(mix_key(mix), ())
        return Count(sum(each.number in showing for each in links), len(links))

    def shows(self, site: Site, seen: Observation | None) -> bool:
        return bool(seen and self.deviates(seen) and seen.number in self._showing(site))

    def _showing(self, site: Site) -> set[int]:
        """A site stays itself when its key loses the detail, as the fault strikes more symbols."""
        if self.verdict.faults and site in self._sites:
            return self._sites[site]
        return set().union(*(links for each, links in self._sites.items() if each.is_same(site)))

    def is_stored(self, hit: Hit) -> bool:
        sides = (side.outputs.get(hit.name) for side in (hit.reference, hit.observation))
        return all(not side or side.instead or side in self.relinker.contents for side in sides)

    def _make_room(self) -> None:
        """Keep the outputs that later links are compared with, and a few that show each fault."""
        kept = list(self._references.values())
        if self.excuses.recorded:
            kept += plainest_by_flags(self.relinker.observations).values()
        for family in self._references:
            kept += self._by_mix[family][:CONTROLS_TO_CHOOSE_FROM]
        for fault in self.verdict.faults:
            stored = [hit.observation for hit in fault.hits if self.is_stored(hit)]
            kept += sorted(stored, key=lambda each: len(each.mix))[:2]
        contents = self.relinker.contents
        contents.keep_only({side.digest for each in kept for side in each.outputs.values()})
        self._room = contents.size + _STORED_BYTES
