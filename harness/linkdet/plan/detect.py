"""Which links to do while looking for a difference, and when to stop."""

import itertools
import os
import random
import time
from collections.abc import Callable, Iterable, Iterator

from linkdet.conditions.base import Mix, without
from linkdet.conditions.clock import Clock
from linkdet.conditions.heap import Heap
from linkdet.conditions.schedule import Schedule, with_longer_delays
from linkdet.conditions.stale_output import StaleOutput
from linkdet.conditions.variations import Backing, BuildId
from linkdet.plan.history import History
from linkdet.plan.rotation import Rotation
from linkdet.relink.bitcode import has_bitcode
from linkdet.report.faults import RACE_CONDITIONS
from linkdet.verdict.observation import CRASH, STOPPED_CLOCK

FIRST_ROUND = 24
FIRST_ROUND_UNTHREADED = 18
# Without --budget, spare time buys at most this many more relinks.
MOST_EXTRA = 150
# And none for a link that takes longer than this at one thread.
CHEAP_SECONDS = 0.5
# The bundled suite fits in two minutes with whole first rounds if a link takes at most this long.
QUICK_SECONDS = 0.012
# Scheduled and delayed links cost more than one with nothing varied.
_FIRST_ROUND_COST = 40
SECOND_LOOK = 16
# These write garbage in proportion to the link's size, which counts from this size of output on.
_FILLING = (Heap.name, StaleOutput.name)
_LARGE_OUTPUT = 32 << 20
# Each delay costs CPU, so a link that takes longer than this gets longer ones, and not more.
_SECONDS_OF_USUAL_DELAYS = 0.15
_FEWEST, _FEWEST_SCHEDULED = 2, 4
_COSTLY = (BuildId.name, Schedule.name)
# The recipe with many threads on many CPUs.
_CROWDED = -2
_CRASHES = "the values under which a link crashes or hangs were left out of later mixes"
_SHORT_ROUND = "slow links of bundled cases got a short first round; --budget gives a whole one"
_LESS_FILLING = (
    "links with large outputs got `heap` and `stale-output` less often; --budget gives more"
)


class Detection:
    def __init__(self, history: History, values: dict[str, list[str]], seed: str) -> None:
        """`values` has the conditions that are on, each with the values that it can take."""
        self._history, self._values, self._seed = history, values, seed
        self._rotation = Rotation(values, seed)
        self.recipes = self._rotation.recipes()
        self._mixes = self._rotation.first_round(lambda: history.relinker.threaded)

    def first_round(self, relinks: int | None) -> Iterator[Mix]:
        relinker, rotation, mixes = self._history.relinker, self._rotation, self._mixes
        for done in itertools.count():
            usual = FIRST_ROUND if relinker.threaded else FIRST_ROUND_UNTHREADED
            if done >= (relinks or usual) and (relinks or rotation.is_complete):
                break
            if done == FIRST_ROUND and relinker.threaded and rotation.is_complete:
                mixes = rotation.race_hunt()
            yield next(mixes)

    def at_less_cost(self, mixes: Iterable[Mix]) -> Iterator[Mix]:
        """A first round in which a large link costs little more than it does bare."""
        relinker, rotation = self._history.relinker, self._rotation
        if sum(relinker.sizes.values()) > _LARGE_OUTPUT and self._values.keys() & _FILLING:
            self._history.caps.add(_LESS_FILLING)
            rotation.sparing = _FILLING
        for mix in mixes:
            yield with_longer_delays(mix, round(relinker.seconds / _SECONDS_OF_USUAL_DELAYS))
        rotation.sparing = ()

    def is_too_slow(self, seconds: float) -> bool:
        """Whether a whole first round would take more than `seconds`, and hold up the run."""
        return self._history.relinker.seconds > max(QUICK_SECONDS, seconds / _FIRST_ROUND_COST)

    def short_round(self) -> Iterator[Mix]:
        self._history.caps.add(_SHORT_ROUND)
        relinker, values = self._history.relinker, self._values
        if Backing.name in values and not has_bitcode(relinker.stage):
            # A flag that steers LTO changes nothing in this link.
            useful = [backing for backing in values[Backing.name] if "lto" not in backing]
            values = {name: v for name, v in {**values, Backing.name: useful}.items() if v}
        return Rotation(values, self._seed).short_round(lambda: relinker.threaded)

    def all_at_once(self) -> Iterator[Mix]:
        """The fewest mixes that apply every condition, but for those that cost an extra link."""
        draw = random.Random(os.fsencode(self._seed))
        values = {n: draw.sample(v, len(v)) for n, v in self._values.items() if n not in _COSTLY}
        for place in range(_FEWEST):
            mix = {name: choices[place % len(choices)] for name, choices in values.items()}
            yield mix if place else {**mix, **self.recipes[_CROWDED]}

    def scheduled(self) -> Iterator[Mix]:
        """A tiny link is over before real threads meet, so only these can show its race."""
        if self._history.relinker.threaded and Schedule.name in self.recipes[-1]:
            yield from [self.recipes[-1]] * _FEWEST_SCHEDULED

    def spare_time(self, until: float, soak: bool, is_red: Callable[[], bool]) -> Iterator[Mix]:
        """A link with a known fault gets more too, since a second one tends to be rarer."""
        relinker = self._history.relinker
        worth_more = relinker.threaded or self._history.verdict.faults
        if soak or (worth_more and relinker.seconds < CHEAP_SECONDS):
            more = self._rotation.race_hunt() if relinker.threaded else self._mixes
            for mix in itertools.islice(more, None if soak else MOST_EXTRA):
                if time.monotonic() > until or is_red():
                    return
                yield mix

    def second_look(self) -> Iterator[Mix]:
        """One fault hides another at the same site, so go on without what triggers the first."""
        triggers = [fault.trigger for fault in self._history.verdict.faults]
        blamed = {name for trigger in triggers for name in trigger.names} & self._values.keys()
        if blamed.intersection(RACE_CONDITIONS):
            blamed.update(RACE_CONDITIONS)
        still = {STOPPED_CLOCK: self._history.stopped_at} if Clock.name in blamed else {}
        # Each in turn, as a second fault may need one of them; then all at once.
        sets = [{name} for name in sorted(blamed - {*RACE_CONDITIONS})] * (len(blamed) > 1)
        for left_out in [*sets, blamed] if blamed else []:
            rest = {name: v for name, v in self._values.items() if name not in left_out}
            for mix in itertools.islice(Rotation(rest, self._seed).first_round(), 1, SECOND_LOOK):
                yield {**mix, **still}
        # A known backing says nothing about the others.
        for name in sorted(blamed - {*RACE_CONDITIONS, Clock.name}):
            yield from ({name: value, **still} for value in self._values[name])

    def without_crashes(self, mix: Mix) -> Mix:
        """A link that is sure to fail, or that may hang, shows nothing else."""
        for fault in self._history.verdict.faults:
            trigger, hangs = fault.trigger, fault.site.key == "crash:hang"
            same_values = trigger.narrowed and trigger.mix.items() <= mix.items()
            if fault.site.output == CRASH and same_values and (hangs or not trigger.by_chance):
                mix = without(mix, *trigger.mix)
                self._history.caps.add(_CRASHES)
        return mix
