"""Choosing the next schedule for a link, guided by the pauses that were tried.

No one kind of schedule finds every race. Many pauses hide some races that a few pauses show, and
any pause can hide a race on which thread wakes first. So the kinds take turns.
"""

import math
import os
import random
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from msgspec.structs import replace

from linkdet.conditions.base import Mix, without
from linkdet.native.schedules import ALL_DECISIONS, Point, Trace
from linkdet.races.survey import Survey
from linkdet.relink.relinker import Relinker
from linkdet.report.faults import RACE_CONDITIONS
from linkdet.source.frames import Address
from linkdet.verdict.observation import CallPurpose, MixKey, Observation, mix_key


class Kind(NamedTuple):
    """A kind of schedule. `survey.Places` says which places are usual and which are unusual."""

    # How many of the usual places get a pause.
    usual: int = 0
    unusual: bool = False
    seeded: bool = False


_FEW, _MANY, _SEED = Kind(30), Kind(100, unusual=True), Kind(seeded=True)
TO_DETECT = (_MANY, _SEED, Kind(150, unusual=True), _FEW, _MANY, Kind(100, True, seeded=True))
# For a race that is known. Few pauses are sooner cut down to one.
TO_BLAME = (_FEW, _FEW, _MANY, _FEW, _SEED, _FEW, _FEW, _MANY)
# For a race that TO_BLAME has not shown. Some need a thread to start or wake out of turn.
TO_BLAME_BY_SEED = (_SEED, _FEW, _SEED, _MANY)
# Which hit of a place pauses. Each earlier one costs about as much as a pause.
_HITS = (1, 1, 1, 2, 2, 3, 5, 9)
_MOST_FAVOURED = _MOST_UNUSUAL = 40
_MOST_OWED = 100
# A linker with fewer places than this gets fewer pauses, in proportion.
_MANY_PLACES = 400
# If all pauses were equal, each would be cut short by the next.
_RANKS = (0, 0, 1, 2)
_LAST_RANK = max(_RANKS)
# A seed alone can make threads switch at every task, so the first such link stops after these.
_FIRST_DECISIONS = 2000


class Explorer:
    def __init__(self, relinker: Relinker, usable: Callable[[Mix], Mix]) -> None:
        self._relinker, self._usable = relinker, usable
        seed = f"{relinker.harness.seed} {relinker.stage.main_output}"
        self._random = random.Random(os.fsencode(seed))
        self.kinds: tuple[Kind, ...] = TO_DETECT
        self._surveys: dict[MixKey, Survey] = {}
        self._turns: Counter[MixKey] = Counter()
        self._chosen: Counter[Address] = Counter()
        self._paused: Counter[Address] = Counter()
        # Places that half of the schedules pause at, such as those in changed code.
        self.favoured: Collection[Address] = ()
        # Places that the schedules with many pauses go through, until each has paused a thread.
        self.owed: list[Address] = []
        # Unusual places, beside those that the survey finds.
        self.unusual: list[Address] = []
        self._only: tuple[Point, ...] = ()

    def survey(self, mix: Mix | None = None) -> Survey:
        rest = without(mix or {}, *RACE_CONDITIONS)
        if mix_key(rest) not in self._surveys:
            self._surveys[mix_key(rest)] = Survey(self._relinker, rest, self._usable)
        return self._surveys[mix_key(rest)]

    def relink(self, mix: Mix, purpose: CallPurpose = "relink") -> Observation:
        """Link under a schedule that has not been tried."""
        if self._only:
            return self._relinker.relink(
                mix, purpose, replace(self._relinker.plain, points=self._only)
            )
        cycle, place = divmod(self._turns[mix_key(mix)], len(self.kinds))
        kind = self.kinds[place]
        is_brief = kind == _SEED and self.kinds == TO_DETECT and not cycle
        decisions = _FIRST_DECISIONS if is_brief else ALL_DECISIONS
        self._turns[mix_key(mix)] += 1
        points = self._points(mix, kind) if kind.usual else ()
        # A script's jobs have no place for a pause, and would go the plain way each time.
        is_seeded = kind.seeded or not points
        schedule = replace(
            self._relinker.plain,
            points=points,
            seed=self._random.randrange(1 << 32) if is_seeded else 0,
            decides=(0, decisions if is_seeded else 0),
        )
        seen = self._relinker.relink(mix, purpose, schedule)
        self._paused.update(pause[:2] for pause in (seen.trace or Trace()).pauses)
        self.owed = [place for place in self.owed if place not in self._paused]
        return seen

    @contextmanager
    def pausing_only_at(self, places: list[Address]) -> Iterator[None]:
        """Give the links just these pauses.

        Up to its first pause, such a link goes as the survey did, so that pause is certain.
        """
        self._only = tuple(Point(*place) for place in dict.fromkeys(places))
        try:
            yield
        finally:
            self._only = ()

    def _points(self, mix: Mix, kind: Kind) -> tuple[Point, ...]:
        places, draw, count = self.survey(mix).places(), self._random, kind.usual
        least_tried = sorted(places.usual, key=lambda place: self._chosen[place] + draw.random())
        usual = least_tried[: min(count, math.ceil(count * len(least_tried) / _MANY_PLACES))]
        self._chosen.update(usual)
        favoured = sorted(self.favoured)
        usual += draw.sample(favoured, min(_MOST_FAVOURED, (len(favoured) + 1) // 2))
        unusual = self._unusual([*places.unusual, *self.unusual]) if kind.unusual else []
        points = {place: Point(*place, rank=_LAST_RANK) for place in unusual}
        for place in usual:
            points[place] = Point(*place, draw.choice(_HITS), draw.choice(_RANKS))
        if kind.unusual:
            owed, rest = self.owed[:_MOST_OWED], self.owed[_MOST_OWED:]
            self.owed = rest + owed
            points |= {place: Point(*place, rank=draw.choice(_RANKS)) for place in owed}
        return tuple(points.values())

    def _unusual(self, places: list[Address]) -> list[Address]:
        """All places that never paused a thread, which cost nothing, and the rarest that did."""
        paused = [place for place in places if place in self._paused]
        paused.sort(key=lambda place: self._paused[place] + self._random.random())
        return [place for place in places if place not in self._paused] + paused[:_MOST_UNUSUAL]
