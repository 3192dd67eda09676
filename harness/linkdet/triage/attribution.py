"""Finding the smallest set of conditions that still shows a symptom.

One hit proves that a mix shows it. Proving that a mix does not takes as many clean links as the
symptom's own rate demands, or a race would be blamed on a bystander.
"""

import time
from dataclasses import dataclass, field

from linkdet.conditions.base import Mix, without
from linkdet.conditions.catalogue import REPEAT
from linkdet.conditions.threads import Threads
from linkdet.conditions.variations import BuildId
from linkdet.report.model import Tally
from linkdet.triage.trials import Trials, links_to_rule_out

EVIDENCE_LINKS = 20
_HITS_FOR_A_RATE = 4
_MOST_LINKS_A_MIX = 100
RACE_CONDITIONS = {"threads", "cpus", "schedule"}


@dataclass
class Attribution:
    # The smallest mix that shows the symptom, and the one that shows it most often.
    smallest: Mix
    strongest: Mix
    rate: float = 0.0
    evidence: list[Tally] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def triggers(self) -> list[str]:
        return [name for name in self.smallest if name != BuildId.name] or [REPEAT]


class Attributor:
    def __init__(self, trials: Trials, symptom: str, recipes: list[Mix]) -> None:
        self._trials, self._symptom, self._recipes = trials, symptom, recipes
        self._catalogue = trials.relinker.session.catalogue
        self._deadline = time.monotonic() + 40 + 300 * trials.relinker.seconds
        self._cut_short = False

    def attribute(self, seen_under: Mix) -> Attribution:
        mix = first = self._find_rate(seen_under)
        repeated = self._hits(mix) > 1
        if self._shows({}, max(self._enough(mix), self._floor(mix))):
            mix = {}
        elif repeated:
            # The first pass is quick to drop; the second must be sure before it blames.
            mix = self._other_thread_count(self._shrink(self._shrink(mix, 0), self._floor(mix)))
            mix = self._narrow_values(mix)
        mix = self._catalogue.ordered(mix)
        evidence = self._evidence(mix)
        strongest = self._strongest(mix, first)
        self._refresh_sample(mix, strongest)
        result = Attribution(mix, strongest, self._rate(strongest), evidence)
        if self._hits(mix) < 2 and not repeated:
            result.notes.append("it showed only once, so its trigger could not be narrowed")
        elif self._cut_short:
            result.notes.append("time ran out, so the trigger may be smaller than this")
        if strongest != mix:
            result.evidence.append(self._tally(strongest))
        return result

    def _hits(self, mix: Mix) -> int:
        return self._trials.hits(self._symptom, mix)

    def _rate(self, mix: Mix) -> float:
        return self._trials.rate(self._symptom, mix)

    def _sample(self, mix: Mix, links: int, hits: int | None = None) -> None:
        """Link until the mix has had `links` links or `hits` hits in all."""
        while self._trials.links(mix) < links and (hits is None or self._hits(mix) < hits):
            late = time.monotonic() > self._deadline
            self._cut_short |= late
            if (late and self._trials.links(mix) >= 2) or self._trials.run(mix) is None:
                return

    def _shows(self, mix: Mix, links: int) -> bool:
        self._sample(mix, links, hits=1)
        return self._hits(mix) > 0

    def _enough(self, mix: Mix) -> int:
        """How many clean links show that a mix lacks what this one has."""
        self._sample(mix, _MOST_LINKS_A_MIX, _HITS_FOR_A_RATE)
        return links_to_rule_out(self._rate(mix), 0.01, _MOST_LINKS_A_MIX)

    def _floor(self, mix: Mix) -> int:
        certain = self._hits(mix) == self._trials.links(mix)
        return 8 if certain and self._trials.relinker.seconds > 0.5 else EVIDENCE_LINKS

    def _find_rate(self, mix: Mix) -> Mix:
        """Return a mix whose rate is known. For a rare race, a recipe may do better."""
        self._sample(mix, 12, _HITS_FOR_A_RATE)
        if self._hits(mix) > 1 or not mix.keys() & RACE_CONDITIONS:
            self._enough(mix)
            return mix
        candidates = [mix, *filter(None, self._recipes)]
        for links in range(4, 41, 4):
            for candidate in candidates:
                self._sample(candidate, links, _HITS_FOR_A_RATE)
                if self._hits(candidate) >= _HITS_FOR_A_RATE:
                    return candidate
        return max(candidates, key=lambda each: (self._rate(each), self._hits(each)))

    def _shrink(self, mix: Mix, floor: int) -> Mix:
        for name in reversed(self._catalogue.ordered(mix)):
            smaller = without(mix, name)
            if self._shows(smaller, 3) or self._shows(smaller, max(self._enough(mix), floor)):
                mix = smaller
        return mix

    def _other_thread_count(self, mix: Mix) -> Mix:
        """CPUs and delays may only have made up for a thread count that was too low."""
        if Threads.name in mix and mix.keys() & (RACE_CONDITIONS - {Threads.name}):
            for count in Threads().values(self._trials.relinker.profile):
                alone = {**without(mix, *RACE_CONDITIONS), Threads.name: count}
                if self._shows(alone, 10):
                    return alone
        return mix

    def _narrow_values(self, mix: Mix) -> Mix:
        for name, value in mix.items():
            parts = (
                {**mix, name: part} for part in self._catalogue.conditions[name].narrower(value)
            )
            mix = next((part for part in parts if self._shows(part, self._enough(mix))), mix)
        return mix

    def _evidence(self, mix: Mix) -> list[Tally]:
        names = [name for name in mix if name != BuildId.name] or list(mix)
        self._sample(mix, self._floor(mix))
        tallies = [self._tally(without(mix, name), name) for name in reversed(names)]
        return (
            [*tallies, self._tally(mix)] if len(names) < 4 else [self._tally({}), self._tally(mix)]
        )

    def _tally(self, mix: Mix, held: str = "") -> Tally:
        self._sample(mix, 1)
        shown = {**mix, held: "1"} if held == Threads.name else mix
        label = self._catalogue.describe(shown)
        return Tally(mix=label, hits=self._hits(mix), links=self._trials.links(mix))

    def _strongest(self, smallest: Mix, first: Mix) -> Mix:
        """Add only what makes a race likelier: anything else could bring another fault along."""
        if self._rate(smallest) >= 0.4:
            return smallest
        rest = without(smallest, *RACE_CONDITIONS)
        racing = {name: value for name, value in first.items() if name in RACE_CONDITIONS}
        may_race = self._trials.relinker.threaded and smallest.keys() & RACE_CONDITIONS
        boosted = [{**rest, **more} for more in (racing, *self._recipes[2:]) if may_race and more]
        for mix in boosted:
            self._sample(mix, 8)
        best = max([smallest, *boosted], key=self._rate)
        return (
            self._catalogue.ordered(best)
            if self._rate(best) > 1.5 * self._rate(smallest)
            else smallest
        )

    def _refresh_sample(self, smallest: Mix, strongest: Mix) -> None:
        """The pair that gets explained must come from these mixes, and not from a larger one."""
        samples = self._trials.relinker.samples
        for _ in range(links_to_rule_out(self._rate(strongest), 0.001, 40)):
            fits = samples[self._symptom].mix in (smallest, strongest)
            if fits and not self._trials.ignores_sample(self._symptom):
                return
            self._trials.run(strongest)
