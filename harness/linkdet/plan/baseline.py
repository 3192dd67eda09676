"""The links that the baseline is given, until the judge can tell an old fault from a new one."""

import itertools
import random
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import cached_property

from linkdet.conditions.base import Mix, without
from linkdet.conditions.schedule import EXPLORED
from linkdet.plan.blame import is_racing, strongest_mix
from linkdet.plan.command_line import CommandLine
from linkdet.plan.history import History
from linkdet.report.faults import RACE_CONDITIONS
from linkdet.report.losses import LossKind
from linkdet.system.errors import CaseFailed, LinkdetError
from linkdet.verdict.baseline import MIRRORED_LINKS, Age, as_relink, ask
from linkdet.verdict.observation import CONTROLS, mix_key
from linkdet.verdict.reading import Fault, Reading
from linkdet.verdict.statistics import (
    Count,
    is_within_reach,
    leaves_no_room_to_rise,
    lowest_rate,
    may_be_clearly_above,
)
from linkdet.verdict.triggers import needs_of

# The links of a round. The counts are judged after each.
_ROUND = 12
# More than the judge ever asks for, unless links are lost.
_MOST_ROUNDS = 60
_ROUNDS_BEFORE_RECIPES = 3
_SUSPECT_MIXES, _ROUNDS_FOR_A_SUSPECT, _LEAST_FRESH_LINKS = 2, 10, 4
# The doubt that is left when a value is said to have more hits than the others.
_DOUBT = 0.1

# Gives the baseline the pauses that show a race in the linker under test. With True they are
# first cut down to the decisive ones, and then varied.
SamePauses = Callable[[Fault, History, bool], None]


class Baseline:
    def __init__(
        self,
        new: History,
        open_old: Callable[[], History],
        recipes: list[Mix],
        seed: str,
        same_pauses: SamePauses = lambda *_: None,
    ) -> None:
        self._new, self._open_old, self._recipes = new, open_old, recipes
        self._same_pauses, self._order = same_pauses, random.Random(ascii(seed))
        # For each fault, the rounds that it has left; and the faults whose pauses were tried.
        self._left: dict[object, Iterator[list[Mix]]] = {}
        self._paused: set[object] = set()

    @cached_property
    def _old(self) -> History | None:
        old = self._open_old()
        try:
            old.start()
        except (CaseFailed, LinkdetError):
            return None
        self._new.log.baseline, self._command_line = old.log, CommandLine(old)
        return old

    @property
    def reading(self) -> Reading | None:
        return self._old.reading if self._new.log.baseline and self._old else None

    def ask_about_refusals(self) -> None:
        refusals = (loss for loss in self._new.reading.losses() if loss.kind is LossKind.REFUSED)
        for loss in refusals if not self._new.log.facts.tool else ():
            name, _, value = loss.subject.partition("=")
            if (old := self._old) and value and not old.links({name: value}):
                # A schedule needs threads to decide between.
                team = self._recipes[-1] if value == EXPLORED else {}
                old.relink(old.usable({**team, name: value}))

    def mirror(self, fault: Fault) -> None:
        """The cheap proof of an old fault: the baseline repeats the relinks with its trigger."""
        if self._new.log.facts.tool or not (old := self._old):
            return
        reading, needs = self._new.reading, needs_of(fault.trigger.mix)
        links = [each for each in reading.compared() if fault.trigger.covers(each.mix)]
        planned = [each.mix for each in links if each.purpose == "planned"]
        narrow = [mix for mix in planned if needs_of(mix) <= needs] or [
            as_relink(fault.trigger.mix)
        ] * 2
        wide = [mix for mix in planned if not needs_of(mix) <= needs]
        done = Counter(each.key for each in old.log.observations if each.purpose == "mirrored")
        # Where the fault shows most, the baseline's hits come soonest, and a rise is plainest.
        narrow = sorted(narrow[:_ROUND], key=lambda mix: reading.count(fault.site, mix).misses)
        for mix in itertools.islice((*narrow, *wide), MIRRORED_LINKS):
            done[mix_key(mix)] -= 1
            if done[mix_key(mix)] < 0 and self._age_of(fault) is Age.UNKNOWN:
                old.relink(old.usable(mix), "mirrored")
        self._command_line.ask()
        if self._age_of(fault) is Age.UNKNOWN:
            self._same_pauses(fault, old, False)
        # If the baseline has the fault at all, a few more links cost less than narrowing it.
        is_there = any(other.site.is_same(fault.site) for other in old.faults)
        for mixes in itertools.islice(self._rounds(fault), _ROUNDS_BEFORE_RECIPES * is_there):
            if self._age_of(fault) is Age.UNKNOWN:
                self._link(old, mixes)

    def ask_about(self, fault: Fault) -> None:
        """Both linkers do the same mixes in turns, so that the machine's load is the same."""
        if self._new.log.facts.tool or not (old := self._old):
            return
        # Links for another fault can make an answer uncertain again.
        identity = fault.site, fault.trigger.needs
        rounds = self._left.setdefault(
            identity, itertools.islice(self._rounds(fault), _MOST_ROUNDS)
        )
        while (age := self._age_of(fault)) is Age.UNKNOWN and (mixes := next(rounds, None)):
            self._link(old, mixes)
        if age is Age.NEW and identity not in self._paused:
            # A race too rare for the counts may still be the baseline's too.
            self._paused.add(identity)
            self._same_pauses(fault, old, True)

    def _age_of(self, fault: Fault) -> Age:
        return ask(fault, self._new.reading, self.reading).age

    def _rounds(self, fault: Fault) -> Iterator[list[Mix]]:
        smallest = as_relink(fault.trigger.mix)
        strongest = as_relink(strongest_mix(self._new.reading, fault))
        narrow = itertools.cycle([strongest, strongest, smallest])
        wide = itertools.cycle([as_relink(hit.observation.mix) for hit in fault.hits[:30]])
        for done in itertools.count():
            if done == _ROUNDS_BEFORE_RECIPES and is_racing(smallest):
                # Another build has other timings, so another mix may suit its race better.
                rest = without(smallest, *RACE_CONDITIONS)
                others = [each for r in self._recipes for each in (strongest, {**rest, **r})]
                narrow = itertools.cycle([strongest, smallest, *others])
            mixes = [*itertools.islice(narrow, _ROUND), *itertools.islice(wide, _ROUND // 2)]
            # In a fixed order, a fault of every third call would show in only one of the counts.
            yield self._order.sample(mixes, len(mixes))

    def _link(self, old: History, mixes: list[Mix]) -> None:
        for mix in mixes:
            if old.relink(shared := self._new.usable(old.usable(mix)), "paired"):
                self._new.relink(shared, "paired")
        self._command_line.ask()

    def ask_about_values(self, fault: Fault) -> None:
        """Look for a new fault behind an old one at its site: some value then has many hits."""
        if self._new.log.facts.tool or not (old := self._old):
            return
        for suspect in self._suspect_mixes(fault)[:_SUSPECT_MIXES]:
            mix = self._new.usable(old.usable(suspect))
            if (
                _shows_in_most_links(old, fault, mix)
                or not self._stays_frequent(fault, mix)
                or self._keeps_up(old, fault, mix)
            ):
                continue
            for _ in range(_ROUNDS_FOR_A_SUSPECT):
                ours, theirs = self._new.count(fault.site, mix), old.count(fault.site.place, mix)
                may_rise = may_be_clearly_above(ours, theirs.hits / (theirs.links or 1))
                if (theirs.links >= _ROUND and not may_rise) or self._age_of(fault) is not Age.OLD:
                    break
                self._link(old, [mix] * _ROUND)

    def _keeps_up(self, old: History, fault: Fault, mix: Mix) -> bool:
        """Whether the baseline gets near the hits of this mix, in no more links than those took."""
        ours = self._new.count(fault.site, mix)
        while not is_within_reach(ours.hits, old.count(fault.site.place, mix).hits):
            if old.links(mix) >= min(ours.links, _ROUND) or not old.relink(mix):
                return False
        return True

    def _stays_frequent(self, fault: Fault, mix: Mix) -> bool:
        """Among so many values, some have many hits by luck. Fresh links tell those apart."""
        usual = self._new.reading.frequency(fault)
        for _ in range(_ROUND):
            hits, links = self._new.count(fault.site, mix)
            if links >= _LEAST_FRESH_LINKS and hits * usual.links <= usual.hits * links:
                return hits == links
            if links >= _ROUND or not self._new.relink(mix):
                break
        return True

    def _suspect_mixes(self, fault: Fault) -> list[Mix]:
        """The mixes that showed it with values that have many hits, the likeliest first.

        They stay whole: large mixes share most values, so the counts cannot single one out.
        """
        showing = {hit.observation for hit in fault.hits}
        links = [each for each in self._new.reading.compared() if fault.trigger.covers(each.mix)]
        counts: defaultdict[tuple[str, str], Count] = defaultdict(Count)
        for seen in links:
            for item in without(as_relink(seen.mix), *CONTROLS).items():
                counts[item] = counts[item].plus(Count(seen in showing, 1))
        usual = len(showing) / (len(links) or 1)

        def suspicion(mix: Mix) -> float:
            return sum(max(lowest_rate(counts[item], _DOUBT) - usual, 0) for item in mix.items())

        mixes = (as_relink(hit.observation.mix) for hit in fault.hits)
        distinct = {mix_key(mix): mix for mix in mixes}.values()
        return sorted(filter(suspicion, distinct), key=suspicion, reverse=True)


def _shows_in_most_links(old: History, fault: Fault, mix: Mix) -> bool:
    """If the baseline has the fault that often, no rate of the new linker is a clear rise."""
    while not leaves_no_room_to_rise(count := old.count(fault.site.place, mix)):
        is_promising = count.misses <= 1 + count.hits // 2
        if not (is_promising and count.links < _ROUND and old.relink(mix)):
            return False
    return True
