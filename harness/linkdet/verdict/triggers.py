"""Telling the faults at one site apart by what brings them about."""

import functools
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from linkdet.conditions.base import Mix
from linkdet.conditions.catalogue import BUILT_IN, REPEAT
from linkdet.conditions.clock import Clock
from linkdet.conditions.cpus import Cpus
from linkdet.conditions.machine import questions_in
from linkdet.conditions.schedule import is_fixed
from linkdet.conditions.variations import Backing, BuildId
from linkdet.report.faults import MACHINE_PARTS, RACE_CONDITIONS, question_name
from linkdet.verdict.hits import Hit
from linkdet.verdict.observation import CONTROLS, STOPPED_CLOCK, MixKey, is_question

_ORDER = {condition.name: at for at, condition in enumerate(BUILT_IN)}
RACE = ("race", "")
_LINKS_TO_TRUST = 4


@dataclass(frozen=True)
class Trigger:
    # The smallest mix that showed the fault.
    mix: Mix
    # What every link that showed it had. See `needs_of`.
    needs: MixKey
    # False if no two links agree on a mix, so that `needs` is only what the hits have in common.
    narrowed: bool = True
    # Whether the same mix gives one result now and another then.
    by_chance: bool = False

    def covers(self, mix: Mix) -> bool:
        return self.needs <= needs_of(mix)

    @property
    def is_race(self) -> bool:
        return RACE in self.needs

    @property
    def names(self) -> list[str]:
        """Luck decides which race conditions a race needs, so only the first is named."""
        names = {name for name, _ in self.needs} - {RACE[0], BuildId.name}
        if RACE in self.needs:
            names.add(next(name for name in RACE_CONDITIONS if name in self.mix))
        return sorted(names, key=_rank) or [REPEAT]

    @property
    def questions(self) -> dict[str, str]:
        """For each part of `machine` that has been narrowed down to one, the question."""
        parts = (name for name in MACHINE_PARTS if name in self.mix and self.narrowed)
        asked = {name: questions_in(self.mix[name]) for name in parts}
        return {name: words[0] for name, words in asked.items() if len(words) == 1}

    @property
    def narrowest_names(self) -> list[str]:
        questions = self.questions
        return [question_name(n, questions[n]) if n in questions else n for n in self.names]


def needs_of(mix: Mix) -> MixKey:
    """What a trigger keeps of a mix: its conditions, with those of races as one, and few values.

    The value stays for a backing, a user's condition and a question of `machine`, since each runs
    other code.
    """
    return _needs_of(tuple(mix.items()))


@functools.lru_cache(maxsize=4096)
def _needs_of(items: tuple[tuple[str, str], ...]) -> MixKey:
    parts = (item for item in items if item[0] in MACHINE_PARTS)
    questions = frozenset((name, word) for name, value in parts for word in questions_in(value))
    return questions.union(
        RACE
        if name in RACE_CONDITIONS
        else (name, value if name == Backing.name or name not in _ORDER else "")
        for name, value in items
        if name not in CONTROLS
    )


def without_questions(needs: MixKey) -> MixKey:
    return frozenset((name, "" if name in MACHINE_PARTS else value) for name, value in needs)


def _rank(name: str) -> tuple[int, str]:
    return _ORDER.get(name, len(_ORDER)), name


def by_trigger(hits: Sequence[Hit], links: Mapping[MixKey, int]) -> list[tuple[Trigger, list[Hit]]]:
    """Share out the hits of one site. `links` has the number of links of each mix."""
    stopped = [hit for hit in hits if STOPPED_CLOCK in hit.observation.mix]
    follows_clock = any(
        Clock.name in trigger.mix
        and not trigger.by_chance
        and links[frozenset(trigger.mix.items())] >= _LINKS_TO_TRUST
        for trigger, _ in _share_out(stopped, links, follows_clock=False)
    )
    return _share_out(hits, links, follows_clock)


def _share_out(
    hits: Sequence[Hit], links: Mapping[MixKey, int], follows_clock: bool
) -> list[tuple[Trigger, list[Hit]]]:
    by_mix: defaultdict[MixKey, list[Hit]] = defaultdict(list)
    for hit in hits:
        by_mix[hit.observation.key].append(hit)
    mixes = {key: same[0].observation.mix for key, same in by_mix.items()}
    # A clock that runs shows each link another time, whatever the mix.
    needs = {
        key: needs_of(
            {Clock.name: "", **mix} if follows_clock and STOPPED_CLOCK not in mix else mix
        )
        for key, mix in mixes.items()
    }

    def size(key: MixKey) -> tuple[object, ...]:
        mix = mixes[key]
        as_needed = (STOPPED_CLOCK in mix) == follows_clock
        racing = [name for name in RACE_CONDITIONS if name in mix]
        # A result that follows the number of CPUs even at one thread is no matter of luck.
        follows_cpus = racing == [Cpus.name] and len(by_mix[key]) == links[key] > 1
        race = not follows_cpus, len(racing), [*map(_rank, racing)]
        whole = without_questions(needs[key])
        others = sorted(_rank(name) for name, _ in whole - {RACE})
        is_odd = is_question(mix), not as_needed, is_fixed(mix)
        return len(whole), others, len(needs[key]), is_odd, race, -len(by_mix[key])

    shares, singles, left = [], [], sorted(by_mix, key=size)
    while left:
        smallest = left[0]
        covered = [hit for key in left if needs[smallest] <= needs[key] for hit in by_mix[key]]
        left = [key for key in left if not needs[smallest] <= needs[key]]
        if len(covered) == 1:
            singles += covered
            continue
        by_chance = _by_chance(by_mix[smallest], links[smallest])
        shares.append((Trigger(mixes[smallest], needs[smallest], True, by_chance), covered))
    return [*shares, *([(_common_trigger(singles), singles)] if singles else [])]


def _by_chance(hits: list[Hit], links: int) -> bool:
    results = Counter(hit.observation.outputs.get(hit.name) for hit in hits)
    racing = any(name in RACE_CONDITIONS for name in hits[0].observation.mix)
    return len(hits) < links or (racing and len(results) > 1)


def _common_trigger(hits: list[Hit]) -> Trigger:
    first = hits[0].observation
    needs = frozenset.intersection(*(needs_of(hit.observation.mix) for hit in hits))
    if len(hits) == 1:
        needs &= {RACE} if first.effects.threads else set()
    return Trigger(first.mix, needs, narrowed=False, by_chance=True)
