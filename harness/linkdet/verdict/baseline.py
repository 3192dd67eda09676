"""Whether the baseline has a fault too, and about as often.

The rates come from paired links alone. The others were chosen because they showed the fault.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from linkdet.conditions.base import Mix, without
from linkdet.conditions.schedule import unfixed
from linkdet.verdict.failures import subject_of
from linkdet.verdict.hits import Hit, Site, touches
from linkdet.verdict.observation import AS_WRITTEN, OWN_CALL, QUESTION, MixKey, Observation
from linkdet.verdict.reading import Fault, Reading
from linkdet.verdict.statistics import (
    Count,
    about_as_frequent,
    clearly_more_frequent,
    links_to_rule_out,
)
from linkdet.verdict.triggers import needs_of

_LEAST_LINKS, _MOST_LINKS = 60, 600
# What the most links may cost.
_MOST_COST = 4000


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
    if not old:
        return Answer(Age.UNKNOWN, "the baseline has not done this link")
    is_old_hit = _counterpart(fault, new)
    by_mix = _paired_counts(fault, new, old, is_old_hit)
    narrow, wide = _Counts(), _Counts()
    for key, counts in by_mix.items():
        # Only the trigger itself can show that the fault is old: a larger mix may bring out
        # another. But the fault may have become frequent only where more is varied.
        total = narrow if needs_of(dict(key)) <= needs_of(fault.trigger.mix) else wide
        total.new, total.old = total.new.plus(counts.new), total.old.plus(counts.old)
    for counts in (narrow, wide, *by_mix.values()):
        if counts.old.links and clearly_more_frequent(counts.new, counts.old):
            return _new(counts)
    # Its other links count too, the very first ones among them, if they varied nothing more.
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
    if narrow.old.links >= _enough_links(narrow, new.log.facts.cost):
        return has_it if seen.hits else _new(narrow)
    trigger = as_relink(fault.trigger.mix).items() if fault.trigger.narrowed else ()
    if any({name, subject_of(name, value)} & old.unusable for name, value in trigger):
        return Answer(Age.NEW, "new: the baseline does not take its trigger")
    return Answer(Age.UNKNOWN, f"{narrow.old.links} links of the baseline cannot tell if it is old")


def _counterpart(fault: Fault, new: Reading) -> Callable[[Hit], bool]:
    """The baseline may lay a place out otherwise, so all bytes count but another fault's."""
    site = fault.site
    rivals = {each.site.stretch for each in new.faults if each.site.place == site.place}
    taken = [stretch for stretch in rivals - {site.stretch} if stretch]

    def is_old_hit(hit: Hit) -> bool:
        if not hit.site.is_same(site):
            return False
        return hit.is_in(site.stretch) or any(
            not any(touches(stretch, other) for other in taken) for stretch in hit.stretches
        )

    return is_old_hit


def _paired_counts(
    fault: Fault, new: Reading, old: Reading, is_old_hit: Callable[[Hit], bool]
) -> dict[MixKey, _Counts]:
    found: defaultdict[MixKey, _Counts] = defaultdict(_Counts)
    for key, links in old.by_mix.items():
        if (paired := _paired(links)) and fault.trigger.covers(paired[0].mix):
            hits = sum(any(map(is_old_hit, old.sites.hits_of(each))) for each in paired)
            found[key].old = Count(hits, len(paired))
            found[key].new = _count(new, fault.site, _paired(new.by_mix.get(key, [])))
    return found


def _paired(links: list[Observation]) -> list[Observation]:
    return [each for each in links if each.purpose == "paired"]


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
