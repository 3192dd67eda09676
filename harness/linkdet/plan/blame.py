"""Looking for the smallest set of conditions that still shows a fault.

One hit proves that a mix shows it. Proving that a mix does not takes as many clean links as the
fault's own rate demands, or a race would be blamed on a bystander.
"""

from linkdet.conditions.base import Mix, without
from linkdet.conditions.cache import Cache
from linkdet.conditions.catalogue import Catalogue
from linkdet.conditions.clock import SHIFTS, Clock
from linkdet.conditions.cpus import Cpus
from linkdet.conditions.schedule import is_fixed, unfixed
from linkdet.conditions.threads import Threads
from linkdet.plan.history import History
from linkdet.report.faults import MACHINE_PARTS, RACE_CONDITIONS
from linkdet.verdict.hits import Site
from linkdet.verdict.observation import CRASH, STILL, STOPPED_CLOCK, family_of, is_question
from linkdet.verdict.reading import Fault, Reading
from linkdet.verdict.statistics import Count, links_to_rule_out
from linkdet.verdict.triggers import RACE, needs_of

EVIDENCE_LINKS = 20
_OUT_OF_LINKS = "a trigger was not narrowed down in full, as that would take too many links"
_HITS_FOR_A_RATE = 4
_MOST_LINKS_A_MIX = 100
_OFTEN_ENOUGH, _MUCH_MORE_OFTEN = 0.4, 1.5
_LINKS_FOR_CERTAINTY = 8
# From this cost on, a fault that shows in every link gets only the links for certainty.
_COSTLY = 30
# Bytes that follow more questions of one part than these are taken to follow all the rest.
_MOST_QUESTIONS = 4


def is_racing(mix: Mix) -> bool:
    return any(name in mix for name in RACE_CONDITIONS)


def strongest_mix(reading: Reading, fault: Fault) -> Mix:
    """The mix that shows the fault most often, with no more than its trigger needs."""
    smallest = unfixed(fault.trigger.mix)
    mixes = {hit.observation.key: hit.observation.mix for hit in fault.hits}.values()
    alike = [
        mix
        for mix in mixes
        if needs_of(mix) == needs_of(smallest) and family_of(mix) == family_of(smallest)
        if not is_fixed(mix)
    ]

    def rate(mix: Mix) -> float:
        return reading.count(fault.site, mix).rate

    best = max([smallest, *alike], key=rate)
    return best if rate(best) > _MUCH_MORE_OFTEN * rate(smallest) else smallest


def questions_behind(reading: Reading, site: Site, part: str) -> set[str]:
    """The questions of one part of `machine` that are known to change these bytes."""
    triggers = (each.trigger for each in reading.faults if each.site == site)
    return {each.questions[part] for each in triggers if part in each.questions}


class Blame:
    def __init__(
        self, history: History, catalogue: Catalogue, fault: Fault, recipes: list[Mix], until: int
    ) -> None:
        """The search stops when the log has `until` calls."""
        self._history, self._catalogue, self._fault = history, catalogue, fault
        self._site, self._recipes, self._until = fault.site, recipes, until
        start = fault.trigger.mix if fault.trigger.narrowed else fault.hits[-1].observation.mix
        kept = STILL if STOPPED_CLOCK in start else {}
        self._start = history.usable({**catalogue.ordered(unfixed(start)), **kept})

    def sketch(self) -> None:
        """Find the trigger with a link or two for each condition, as suits a steady fault."""
        mix, reading = self._start, self._history.reading
        showing = (each for each in reading.compared() if reading.sites.shows(self._site, each))
        shared = frozenset.intersection(needs_of(mix), *(needs_of(each.mix) for each in showing))
        names = {name for name, _ in shared} | ({*RACE_CONDITIONS} if RACE in shared else set())
        if self._shows(guess := without(mix, *self._catalogue.ordered(mix).keys() - names), 1):
            mix = guess
        mix = self._shrink_quickly(mix)
        if self._may_follow_clock(mix if Clock.name in mix else {}):
            # A second may have passed since a smaller mix was tried.
            mix = self._shrink_quickly(self._with_clock_stopped(mix))
        self._sample(mix, links := 4 if Clock.name in mix else 2)
        # Later mixes avoid a crash by leaving out its values, so those must stay whole.
        if self._site.output != CRASH and self._count(mix).hits == self._count(mix).links:
            for part in (name for name in MACHINE_PARTS if name in mix):
                if len(questions_behind(self._history.reading, self._site, part)) < _MOST_QUESTIONS:
                    mix = self._with_one_question(mix, part)
            self._sample(mix, links)

    def _with_one_question(self, mix: Mix, part: str) -> Mix:
        words = mix[part].split()
        middle = len(words) // 2
        for half in (words[:middle], words[middle:]) if middle else ():
            if self._shows(smaller := {**mix, part: " ".join(half)}, 1):
                return self._with_one_question(smaller, part)
        return mix

    def _shrink_quickly(self, mix: Mix) -> Mix:
        singly = ([name] for name in reversed(self._catalogue.ordered(mix)))
        for left_out in (
            MACHINE_PARTS,
            *(each for each in singly if each[0] not in RACE_CONDITIONS),
            RACE_CONDITIONS,
        ):
            if self._shows(smaller := without(mix, *left_out), 1):
                mix = smaller
        return mix

    def narrow(self) -> None:
        """Find the trigger with enough links to be sure, also of a fault that comes by chance."""
        mix = self._start
        mix = first = self._find_rate(
            self._with_clock_stopped(mix) if self._may_follow_clock(mix) else mix
        )
        base = without(family_of(mix), *self._catalogue.conditions)
        repeated = self._count(mix).hits > 1
        if self._shows(base, max(self._enough(mix) * repeated, self._floor(mix))):
            mix = base
        elif repeated:
            # The first pass is quick to drop; the second must be sure before it blames.
            mix = self._shrink(self._shrink(mix, 0), self._floor(mix))
            mix = self._narrow_values(self._with_one_race_condition(mix))
        # What the evidence of a finding shows: the mix, and the mix less each condition.
        self._sample(mix, self._floor(mix))
        for name in self._catalogue.ordered(mix):
            self._sample(without(mix, name), 1)
        self._try_to_raise_rate(mix, first)

    def _with_clock_stopped(self, mix: Mix) -> Mix:
        """While the clock runs, a passing second would be blamed on whatever else was varied."""
        still = {**STILL, **without(mix, Clock.name)}
        moved = {**still, Clock.name: mix.get(Clock.name, next(iter(SHIFTS)))}
        if self._shows(still, 2) or not self._shows(moved, 1):
            return mix
        self._sample(moved, 3)
        return moved if self._count(moved).hits == self._count(moved).links else mix

    def _may_follow_clock(self, mix: Mix) -> bool:
        """Whether all links on another day, with all that the mix has, changed the output.

        Those with a cache tell nothing, as it can hand them the date of an earlier link.
        """
        reading, needs = self._history.reading, needs_of({**mix, Clock.name: ""})
        if self._site.output == CRASH or STOPPED_CLOCK in reading.unusable:
            return False
        return all(
            # Beside another fault, this one may have got another key.
            any(hit.site.output == self._site.output for hit in reading.sites.hits_of(each))
            or each.ending != reading.ending
            for each in reading.compared()
            if needs <= needs_of(each.mix) and not is_question(each.mix)
            if Cache.name not in each.mix
        )

    def _count(self, mix: Mix) -> Count:
        return self._history.count(self._site, mix)

    def _sample(self, mix: Mix, links: int, hits: int | None = None) -> None:
        """Link until the mix has had `links` links or `hits` hits in all."""
        while self._history.links(mix) < links and (hits is None or self._count(mix).hits < hits):
            if len(self._history.log.observations) > self._until and self._history.links(mix) >= 2:
                self._history.limit(_OUT_OF_LINKS)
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
        is_costly = self._history.log.facts.cost > _COSTLY
        return _LINKS_FOR_CERTAINTY if hits == links and is_costly else EVIDENCE_LINKS

    def _find_rate(self, mix: Mix) -> Mix:
        """Return a mix whose rate is known. For a rare race, a recipe may do better."""
        self._sample(mix, 12, _HITS_FOR_A_RATE)
        if self._count(mix).hits > 1 or not (is_racing(mix) and self._history.threaded):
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
        for count in self._history.link.values.get(Cpus.name, ()) if is_racing(mix) else ():
            alone = {**without(mix, *RACE_CONDITIONS), Cpus.name: count}
            if self._shows(alone, 1):
                self._sample(alone, _LINKS_FOR_CERTAINTY)
                if self._count(alone).hits == self._count(alone).links:
                    return alone
        # CPUs and delays may only have made up for a thread count that was too low.
        if is_racing(without(mix, Threads.name)):
            for count in self._history.link.values.get(Threads.name, ()):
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
        may_race = self._history.threaded and is_racing(smallest)
        if may_race and self._count(smallest).rate < _OFTEN_ENOUGH:
            racing = {name: value for name, value in first.items() if name in RACE_CONDITIONS}
            for more in filter(None, (racing, *self._recipes[2:])):
                self._sample({**without(smallest, *RACE_CONDITIONS), **more}, 8)
