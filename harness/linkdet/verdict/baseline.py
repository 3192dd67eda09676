"""Whether the baseline has a fault too, and about as often.

A few links can show that it has. That it has not, or less often, takes paired links: the others
were chosen because they showed the fault, or were done under another load.
"""

import itertools
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from linkdet.conditions.base import Mix, without
from linkdet.conditions.build import Build
from linkdet.conditions.schedule import is_fixed, unfixed
from linkdet.verdict.failures import subject_of
from linkdet.verdict.hits import Hit, Site, joined, touches
from linkdet.verdict.observation import (
    AS_WRITTEN,
    OWN_CALL,
    QUESTION,
    CallPurpose,
    MixKey,
    Observation,
)
from linkdet.verdict.reading import Fault, Reading
from linkdet.verdict.statistics import (
    Count,
    about_as_frequent,
    clearly_more_frequent,
    links_to_rule_out,
)
from linkdet.verdict.triggers import needs_of

_LEAST_LINKS, _MOST_LINKS = 60, 600
# The limit on the cost of all links for one fault, where a tiny link costs 1.
_MOST_COST = 4000
# A schedule that shows a fault this often, and each time, shows it by no chance.
REPLAYS = 4
# The baseline repeats relinks until it has so many hits, or has done so many.
_ENOUGH_HITS, MIRRORED_LINKS = 4, 16


class Age(Enum):
    OLD = auto()
    # The baseline has not shown it.
    NEW = auto()
    MORE_FREQUENT = auto()
    # There are too few links to tell.
    UNKNOWN = auto()


class Answer(NamedTuple):
    age: Age
    # The counts, as a sentence.
    why: str


@dataclass
class _Counts:
    new: Count = Count()  # noqa: RUF009 (it is a tuple)
    old: Count = Count()  # noqa: RUF009


def as_relink(mix: Mix) -> Mix:
    """A mix that any build of the linker can be given."""
    return without(unfixed(mix), AS_WRITTEN, OWN_CALL, QUESTION)


def ask(fault: Fault, new: Reading, old: Reading | None) -> Answer:
    if tool := new.log.facts.tool:
        return Answer(Age.OLD, f"the baseline uses the same {tool}")
    if Build.name in fault.trigger.names and not fault.trigger.by_chance:
        return Answer(Age.NEW, "the baseline has no other build, so only linkdet.toml can allow it")
    if not old:
        return Answer(Age.UNKNOWN, "the baseline has not done this link")
    is_old_hit = _counterpart(fault, new, old)
    by_mix = _counts(fault, new, old, is_old_hit, "paired")
    narrow, wide = _narrow_and_wide(fault, by_mix)
    for counts in (narrow, wide, *by_mix.values()):
        if counts.old.links and clearly_more_frequent(counts.new, counts.old):
            return _new(counts)
    # The baseline's unpaired links count too, if they varied no more than the trigger.
    elsewhere = sum(
        is_old_hit(hit)
        for other in old.faults
        if other.trigger.needs <= fault.trigger.needs
        for hit in other.hits
    )
    seen = narrow.old if narrow.old.hits else Count(elsewhere, len(old.log.observations))
    has_it = Answer(Age.OLD, f"the baseline has it too: {seen.hits} of {seen.links} links")
    is_alike = about_as_frequent(narrow.new, narrow.old) and wide.new.hits <= 2 * wide.old.hits + 2
    if is_alike or (seen.hits and len(fault.hits) == 1):
        return has_it
    same, larger = _narrow_and_wide(fault, _counts(fault, new, old, is_old_hit, "mirrored"))
    ours, theirs = same.new.plus(larger.new), same.old.plus(larger.old)
    is_enough = theirs.hits >= _ENOUGH_HITS or theirs.links >= MIRRORED_LINKS
    if same.old.hits and is_enough and ours.hits <= 2 * theirs.hits:
        return Answer(Age.OLD, f"the baseline has it too: {theirs.hits} of {theirs.links} links")
    if _under_same_pauses(fault, old, is_old_hit):
        return Answer(Age.OLD, "the baseline has it too, under the same schedule")
    if narrow.old.links >= _enough_links(narrow, new.log.facts.cost):
        if not seen.hits and _is_rare_result_of_old_race(fault, old):
            return Answer(Age.OLD, "it showed once, where the baseline has a race too")
        return has_it if seen.hits else _new(narrow)
    trigger = as_relink(fault.trigger.mix).items() if fault.trigger.narrowed else ()
    if any({name, subject_of(name, value)} & old.unusable for name, value in trigger):
        return Answer(Age.NEW, "new: the baseline does not take its trigger")
    return Answer(Age.UNKNOWN, f"{narrow.old.links} links of the baseline cannot tell if it is old")


def _counterpart(fault: Fault, new: Reading, old: Reading) -> Callable[[Hit], bool]:
    """Give a test for the baseline's hits of this fault. An old stretch excuses one new one."""
    site = fault.site
    if not (own := site.stretch):
        return lambda hit: hit.site.is_same(site)
    ours = [each for each in new.faults if each.site.place == site.place]
    theirs = [hit for each in old.faults if each.site.is_same(site) for hit in each.hits]
    places = [each.site.stretch for each in ours if each.site.stretch]
    if all(any(touches(one, other) for other in places) for hit in theirs for one in hit.stretches):
        return lambda hit: hit.site.is_same(site) and hit.is_in(site.stretch)
    # The place is laid out otherwise, so its stretches can only be counted.
    needs = needs_of(fault.trigger.mix)
    alike = [hit for hit in theirs if needs_of(hit.observation.mix) <= needs]
    covered = [each for each in ours if each.trigger.needs <= fault.trigger.needs]
    covered.sort(key=lambda each: (len(each.trigger.needs), each.site.stretch))
    # Later links may have widened the fault's stretch, or joined it to another.
    stretches = dict.fromkeys(each.site.stretch for each in covered)
    before = itertools.takewhile(lambda each: each and not touches(each, own), stretches)
    rank = len([*before])
    has_one_left = len(joined([stretch for hit in alike for stretch in hit.stretches])) > rank
    return lambda hit: hit.site.is_same(site) and (has_one_left or not hit.stretches)


def _is_rare_result_of_old_race(fault: Fault, old: Reading) -> bool:
    """One of a race's many orders may get another key than the rest, and is no new fault."""
    hit, *others = fault.hits
    return not others and any(
        (each.site.output, each.structure) == (hit.site.output, hit.structure)
        and (not hit.stretches or any(map(each.is_in, hit.stretches)))
        for other in old.faults
        if other.trigger.is_race or other.trigger.by_chance
        if other.trigger.covers(hit.observation.mix)
        for each in other.hits
    )


def _under_same_pauses(fault: Fault, old: Reading, is_old_hit: Callable[[Hit], bool]) -> bool:
    hits = (
        hit
        for other in old.faults
        if other.trigger.needs <= fault.trigger.needs
        for hit in other.hits
    )
    replays = Counter(
        hit.observation.key for hit in hits if is_fixed(hit.observation.mix) and is_old_hit(hit)
    )
    return any(count >= REPLAYS and count == len(old.by_mix[key]) for key, count in replays.items())


def _counts(
    fault: Fault,
    new: Reading,
    old: Reading,
    is_old_hit: Callable[[Hit], bool],
    purpose: CallPurpose,
) -> dict[MixKey, _Counts]:
    """For each mix, the baseline's links of this purpose, and those that they stand beside."""
    found = {}
    for key, links in old.by_mix.items():
        theirs = [each for each in links if each.purpose == purpose]
        if theirs and fault.trigger.covers(theirs[0].mix):
            ours = new.by_mix.get(key, [])
            if purpose == "paired":
                ours = [each for each in ours if each.purpose == purpose]
            hits = sum(any(map(is_old_hit, old.sites.hits_of(each))) for each in theirs)
            counts = _count(new, fault.site, ours[: len(theirs)]), Count(hits, len(theirs))
            found[key] = _Counts(*counts)
    return found


def _narrow_and_wide(fault: Fault, by_mix: dict[MixKey, _Counts]) -> tuple[_Counts, _Counts]:
    """Add up the counts of the mixes that vary only the trigger, and of those that vary more.

    Only the first can show that the fault is old, as a larger mix may bring out another fault.
    The second can still show that it has become more frequent.
    """
    narrow, wide = _Counts(), _Counts()
    for key, counts in by_mix.items():
        total = narrow if needs_of(dict(key)) <= needs_of(fault.trigger.mix) else wide
        total.new, total.old = total.new.plus(counts.new), total.old.plus(counts.old)
    return narrow, wide


def _count(reading: Reading, site: Site, links: list[Observation]) -> Count:
    return Count(sum(reading.sites.shows(site, each) for each in links), len(links))


def _enough_links(counts: _Counts, cost: float) -> float:
    # The old linker may well lose the same race less often.
    to_rule_out = links_to_rule_out(counts.new.rate / 5, 0.001, _MOST_LINKS)
    return max(
        _LEAST_LINKS, min(_MOST_LINKS / 2 if counts.old.hits else to_rule_out, _MOST_COST / cost)
    )


def _new(counts: _Counts) -> Answer:
    (hits, links), (old_hits, old_links) = counts.new, counts.old
    if not old_hits:
        return Answer(Age.NEW, f"new: not in {old_links} baseline links")
    said = f"{hits} of {links} links, and {old_hits} of {old_links} with the baseline"
    return Answer(Age.MORE_FREQUENT, f"new: it has become more frequent: {said}")
