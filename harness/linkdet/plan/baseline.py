"""Asking whether the base branch's linker has a fault too, and about as often."""

import itertools
import random
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from linkdet.conditions.base import Mix, without
from linkdet.conditions.schedule import unfixed
from linkdet.findings.evidence import strongest_mix
from linkdet.plan.blame import is_racing
from linkdet.plan.history import History
from linkdet.races.race import Race
from linkdet.races.stored import restore, store
from linkdet.report.faults import RACE_CONDITIONS
from linkdet.verdict.hits import Site
from linkdet.verdict.judge import Fault
from linkdet.verdict.observation import AS_WRITTEN, CONTROLS, family_of
from linkdet.verdict.statistics import (
    Count,
    about_as_frequent,
    clearly_more_frequent,
    links_to_rule_out,
)

OUT_OF_TIME = "time ran out while the baseline was being asked"
_LEAST_LINKS, _MOST_LINKS = 60, 600
# The counts are judged after every round.
_ROUND = 12
_LINKS_BEFORE_RECIPES = 36
_MOST_VALUES = 3


@dataclass(frozen=True)
class Answer:
    is_old: bool
    # The counts, as a sentence.
    why: str


@dataclass
class _Counts:
    new: Count = Count()  # noqa: RUF009 (it is a tuple)
    old: Count = Count()  # noqa: RUF009

    def link(self, new: History, old: History, site: Site, mix: Mix) -> None:
        self.old = self.old.plus(old.shows(site, old.relink(old.relinker.usable(mix))))
        self.new = self.new.plus(new.shows(site, new.relink(new.relinker.usable(mix))))


def ask_baseline(
    new: History,
    old: History,
    fault: Fault,
    recipes: list[Mix],
    race: Callable[[], Race | None] = lambda: None,
) -> Answer:
    """Both linkers do the same mixes in turns, so that the machine's load is the same for both."""
    if len(fault.hits) == 1 and (hits := _hits_under_trigger(old, fault)):
        return _old(Count(hits, len(old.relinker.observations)))
    site, smallest = fault.site, without(unfixed(fault.trigger.mix), AS_WRITTEN)
    strongest = without(strongest_mix(new, fault), AS_WRITTEN)
    # Only the trigger itself can show that the fault is old: a larger mix may bring out another.
    narrow_mixes = [strongest, strongest, smallest]
    # But the fault may have become frequent only where more is varied.
    wide_mixes = itertools.cycle(
        without(unfixed(hit.observation.mix), AS_WRITTEN) for hit in fault.hits[:30]
    )
    narrow, wide = _Counts(), _Counts()
    turns = [narrow] * _ROUND + [wide] * (_ROUND // 2)
    order = random.Random(new.relinker.harness.seed)

    # The old linker may well lose the same race less often.
    rate = new.count(site, strongest).rate
    most = max(_LEAST_LINKS, links_to_rule_out(rate / 5, 0.001, _MOST_LINKS))
    deadline = time.monotonic() + 120 + 400 * old.relinker.seconds
    while True:
        # In a fixed order, a fault of every third call would show in only one of the counts.
        for counts in order.sample(turns, len(turns)):
            narrow_mix = narrow_mixes[narrow.old.links % len(narrow_mixes)]
            counts.link(new, old, site, narrow_mix if counts is narrow else next(wide_mixes))
        for counts in (narrow, wide):
            if clearly_more_frequent(counts.new, counts.old):
                return _new(counts)
        if about_as_frequent(narrow.new, narrow.old) and wide.new.hits <= 2 * wide.old.hits + 2:
            break
        if narrow.old.links >= (_MOST_LINKS // 2 if narrow.old.hits else most):
            break
        if time.monotonic() > deadline:
            new.caps.add(OUT_OF_TIME)
            break
        if (
            narrow.old.links == _LINKS_BEFORE_RECIPES
            and not narrow.old.hits
            and is_racing(smallest)
        ):
            # Another build has other timings, so another mix may suit its race better.
            rest = without(smallest, *RACE_CONDITIONS)
            narrow_mixes += [each for r in recipes for each in (strongest, {**rest, **r})]
    if narrow.old.hits:
        return _old(narrow.old)
    if hits := _hits_under_trigger(old, fault):
        return _old(Count(hits, len(old.relinker.observations)))
    if (found := race()) and (count := _under_same_pauses(new, old, fault, found)).hits:
        return _old(count)
    return _new(narrow)


def ask_about_values(new: History, old: History, fault: Fault) -> Answer | None:
    """An old fault's trigger may cover a new one's, which then shows as a value with many hits."""
    base = without(unfixed(fault.trigger.mix), AS_WRITTEN)
    for name, value in _values_with_many_hits(new, fault)[:_MOST_VALUES]:
        counts, mix = _Counts(), {**base, name: value}
        while counts.old.links < 4 * _ROUND and not about_as_frequent(counts.new, counts.old):
            for _ in range(_ROUND):
                counts.link(new, old, fault.site, mix)
            if clearly_more_frequent(counts.new, counts.old):
                under = new.relinker.harness.catalogue.describe(mix)
                return Answer(False, f"{_new(counts).why}, with {under}")
    return None


def _values_with_many_hits(history: History, fault: Fault) -> list[tuple[str, str]]:
    showing = {hit.observation for hit in fault.hits}
    observations = history.relinker.observations
    links = [each for each in observations if not each.void and fault.trigger.covers(each.mix)]
    counts: defaultdict[tuple[str, str], Count] = defaultdict(Count)
    for seen in links:
        for item in without(unfixed(seen.mix), *CONTROLS).items():
            counts[item] = counts[item].plus(seen in showing)
    usual = len(showing) / (len(links) or 1)
    many = [item for item, count in counts.items() if count.hits > 1.5 * usual * count.links]
    return sorted((item for item in many if counts[item].hits > 1), key=lambda i: -counts[i].rate)


def _under_same_pauses(new: History, old: History, fault: Fault, race: Race) -> Count:
    """A race too rare for the counts may still be the baseline's too."""
    count = Count()
    if restored := restore(old, store(new, race)):
        mix = {**family_of(race.mix), **restored.mix}
        old.relinker.scheduling.known_endings.add(fault.site.key)
        fixed = old.relinker.scheduling.mix_with(mix, restored.schedule)
        for each in [fixed, *[unfixed(fixed)] * _ROUND]:
            if not count.hits:
                count = count.plus(old.shows(fault.site, old.relink(each)))
    return count


def _old(count: Count) -> Answer:
    return Answer(True, f"the baseline has it too: {count.hits} of {count.links} links")


def _hits_under_trigger(old: History, fault: Fault) -> int:
    """Count the baseline's other links, its very first ones too, that varied nothing more."""
    return sum(
        len(other.hits)
        for other in old.verdict.faults
        if other.site.is_same(fault.site) and other.trigger.needs <= fault.trigger.needs
    )


def _new(counts: _Counts) -> Answer:
    (hits, links), (old_hits, old_links) = counts.new, counts.old
    if not old_hits:
        return Answer(False, f"new: not in {old_links} baseline links")
    said = f"{hits} of {links} links, and {old_hits} of {old_links} with the baseline"
    return Answer(False, f"new: it has become more frequent: {said}")
