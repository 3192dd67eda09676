"""Looking for the smallest set of conditions that still shows a fault.

One hit proves that a mix shows it. Proving that a mix does not takes as many clean links as the
fault's own rate demands, or a race would be blamed on a bystander.
"""

import time

from linkdet.conditions.base import Mix, without
from linkdet.conditions.clock import SHIFTS, Clock
from linkdet.conditions.cpus import Cpus
from linkdet.conditions.schedule import unfixed
from linkdet.conditions.threads import Threads
from linkdet.plan.history import History
from linkdet.report.faults import RACE_CONDITIONS
from linkdet.verdict.hits import Site
from linkdet.verdict.observation import CRASH, STOPPED_CLOCK, family_of
from linkdet.verdict.statistics import Count, links_to_rule_out

EVIDENCE_LINKS = 20
OUT_OF_TIME = "time ran out while a trigger was being narrowed"
_HITS_FOR_A_RATE = 4
_MOST_LINKS_A_MIX = 100
_OFTEN_ENOUGH = 0.4
_LINKS_FOR_CERTAINTY = 8
# About what a fault takes that shows in most links.
_BRIEF_LINKS = 70


def is_racing(mix: Mix) -> bool:
    return any(name in mix for name in RACE_CONDITIONS)


class Blame:
    def __init__(
        self, history: History, site: Site, recipes: list[Mix], briefly: bool = False
    ) -> None:
        self._history, self._site, self._recipes = history, site, recipes
        self._relinker = history.relinker
        self._catalogue = self._relinker.harness.catalogue
        link = self._relinker.seconds
        self._deadline = time.monotonic() + (_BRIEF_LINKS * link if briefly else 40 + 300 * link)

    def narrow(self, seen_under: Mix) -> None:
        mix = first = self._find_rate(self._with_clock_stopped(self._as_relink(seen_under)))
        base = without(family_of(mix), *self._catalogue.conditions)
        repeated = self._count(mix).hits > 1
        if self._shows(base, max(self._enough(mix) * repeated, self._floor(mix))):
            mix = base
        elif repeated:
            # The first pass is quick to drop; the second must be sure before it blames.
            mix = self._shrink(self._shrink(mix, 0), self._floor(mix))
            mix = self._narrow_values(self._with_one_race_condition(mix))
        self.count_again(mix)
        self._try_to_raise_rate(mix, first)

    def count_again(self, mix: Mix) -> None:
        """Link what the evidence of a finding shows: the mix, and the mix less each condition."""
        self._sample(mix, self._floor(mix))
        for name in self._catalogue.ordered(mix):
            self._sample(without(mix, name), 1)

    def _as_relink(self, mix: Mix) -> Mix:
        kept = {STOPPED_CLOCK: mix[STOPPED_CLOCK]} if STOPPED_CLOCK in mix else {}
        return self._relinker.usable({**self._catalogue.ordered(unfixed(mix)), **kept})

    def _with_clock_stopped(self, mix: Mix) -> Mix:
        """While the clock runs, a passing second would be blamed on whatever else was varied."""
        if self._site.output == CRASH or self._relinker.launcher.route == "none":
            return mix
        still = {STOPPED_CLOCK: self._history.stopped_at, **without(mix, Clock.name)}
        moved = {**still, Clock.name: mix.get(Clock.name, next(iter(SHIFTS)))}
        if not self._shows(moved, 1) or self._shows(still, 2):
            return mix
        self._sample(moved, 3)
        return moved if self._count(moved).hits == self._count(moved).links else mix

    def _count(self, mix: Mix) -> Count:
        return self._history.count(self._site, mix)

    def _sample(self, mix: Mix, links: int, hits: int | None = None) -> None:
        """Link until the mix has had `links` links or `hits` hits in all."""
        while self._history.links(mix) < links and (hits is None or self._count(mix).hits < hits):
            if time.monotonic() > self._deadline and self._history.links(mix) >= 2:
                self._history.caps.add(OUT_OF_TIME)
                return
            if not self._history.relink(mix):
                return

    def _shows(self, mix: Mix, links: int) -> bool:
        self._sample(mix, links, hits=1)
        return self._count(mix).hits > 0

    def _enough(self, mix: Mix) -> int:
        """How many clean links show that a mix lacks what this one has."""
        self._sample(mix, _MOST_LINKS_A_MIX, _HITS_FOR_A_RATE)
        return links_to_rule_out(self._count(mix).rate, 0.01, _MOST_LINKS_A_MIX)

    def _floor(self, mix: Mix) -> int:
        hits, links = self._count(mix)
        return 8 if hits == links and self._relinker.seconds > 0.5 else EVIDENCE_LINKS

    def _find_rate(self, mix: Mix) -> Mix:
        """Return a mix whose rate is known. For a rare race, a recipe may do better."""
        self._sample(mix, 12, _HITS_FOR_A_RATE)
        if self._count(mix).hits > 1 or not (is_racing(mix) and self._relinker.threaded):
            self._enough(mix)
            return mix
        candidates = [mix, *filter(None, self._recipes)]
        for links in range(4, 41, 4):
            for candidate in candidates:
                self._sample(candidate, links, _HITS_FOR_A_RATE)
                if self._count(candidate).hits >= _HITS_FOR_A_RATE:
                    return candidate
        return max(candidates, key=lambda each: (self._count(each).rate, self._count(each).hits))

    def _shrink(self, mix: Mix, floor: int) -> Mix:
        for name in reversed(self._catalogue.ordered(mix)):
            smaller = without(mix, name)
            if self._shows(smaller, 3) or self._shows(smaller, max(self._enough(mix), floor)):
                mix = smaller
        return mix

    def _with_one_race_condition(self, mix: Mix) -> Mix:
        """Try them in a fixed order, so that the trigger does not depend on which showed first."""
        for count in Cpus().values(self._relinker.profile) if is_racing(mix) else ():
            alone = {**without(mix, *RACE_CONDITIONS), Cpus.name: count}
            if self._shows(alone, 1):
                self._sample(alone, _LINKS_FOR_CERTAINTY)
                if self._count(alone).hits == self._count(alone).links:
                    return alone
        # CPUs and delays may only have made up for a thread count that was too low.
        if is_racing(without(mix, Threads.name)):
            for count in Threads().values(self._relinker.profile):
                alone = {**without(mix, *RACE_CONDITIONS), Threads.name: count}
                if self._shows(alone, 10):
                    return alone
        return mix

    def _narrow_values(self, mix: Mix) -> Mix:
        for name, value in self._catalogue.ordered(mix).items():
            parts = (
                {**mix, name: part} for part in self._catalogue.conditions[name].narrower(value)
            )
            mix = next((part for part in parts if self._shows(part, self._enough(mix))), mix)
        return mix

    def _try_to_raise_rate(self, smallest: Mix, first: Mix) -> None:
        """Add only what makes a race likelier: anything else could bring another fault along."""
        may_race = self._relinker.threaded and is_racing(smallest)
        if may_race and self._count(smallest).rate < _OFTEN_ENOUGH:
            racing = {name: value for name, value in first.items() if name in RACE_CONDITIONS}
            for more in filter(None, (racing, *self._recipes[2:])):
                self._sample({**without(smallest, *RACE_CONDITIONS), **more}, 8)
