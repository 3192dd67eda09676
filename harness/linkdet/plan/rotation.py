"""Which mixes a link is put through, and in what order.

Races need few conditions, chosen well: those are the recipes. Everything else needs one condition
or a pair, so between recipes come dense mixes that cover as many new pairs as they can.
"""

import itertools
import os
import random
from collections.abc import Callable, Iterator

from linkdet.conditions.base import Mix, many, without
from linkdet.conditions.cpus import PINNED
from linkdet.conditions.schedule import EVEN, EXPLORED
from linkdet.conditions.threads import OWN_CHOICE
from linkdet.races.survey import TEAM

_CANDIDATES = 6
# The chance that a dense mix has a condition. Delays are slow, and hide some races.
# Setting the time of every input is slow too.
_DENSITY = {"schedule": 0.2, "threads": 0.85, "mtime": 0.1}
# No known fault needs one of these together with another condition.
_DENSITY |= dict.fromkeys(("host", "inodes", "limits", "linker-path"), 0.25)
_USUAL_DENSITY = 0.7
# Places in the rotation at which the recipes come, in their own order.
_RECIPE_PLACES = (1, 2, 4, 6, 8)
# Those of the last recipe, which gives each link another schedule.
_SCHEDULER_PLACES = (3, 5, 10, 13, 16, 19, 22)
_SCHEDULED_IN_SHORT_ROUND = 3


class Rotation:
    def __init__(self, values: dict[str, list[str]], seed: str) -> None:
        """`values` has the conditions that are on, each with the values that it can take."""
        # The scheduler, or aimed delays where there is none. That is left to the recipes.
        self._thorough = values.get("schedule", [EVEN])[-1]
        if "schedule" in values:
            values = {**values, "schedule": [EVEN]}
        self._values = values
        self._random = random.Random(os.fsencode(seed))
        self._covered: set[tuple[tuple[str, str], ...]] = set()
        self._untried = {(name, value) for name in values for value in values[name] if value}
        self._main_ways, self._hashed_ways = self._combinations()
        self._ways = self._main_ways + self._hashed_ways
        self._dense_count = 0
        # Conditions to use only until each value is tried, and once in each known combination.
        self.sparing: tuple[str, ...] = ()

    def _combinations(self) -> tuple[list[Mix], list[Mix]]:
        """What the known kinds of fault need together. "" holds a condition still.

        The second list adds a build id to each backing, which a link with its own can do without.
        """
        crowd, build_id = str(many()), next(iter(self._values.get("build-id", [])), "")
        dirty = {"stale-output": "longer", "heap": next(iter(self._values.get("heap", [])), "")}
        backings = [*self._values.get("backing", [])]
        self._random.shuffle(backings)
        # Each way to write the output leaves other bytes unwritten, and hashes them otherwise.
        # The CPUs are fixed too, as some linkers start no more threads than they see CPUs.
        *others, usual = (
            {**dirty, "threads": crowd, "cpus": crowd, "backing": backing, "build-id": ""}
            for backing in (*backings, "")
        )
        ways: list[Mix] = [
            # Bytes that nobody writes, on the paths that a linker takes with one thread.
            {**dirty, "threads": "", "backing": "", "build-id": ""},
            # Early, so that a short run has each backing too.
            *others,
            # A hash, or a table, that is split by the number of CPUs.
            {"threads": OWN_CHOICE, "cpus": crowd, "backing": "", "build-id": build_id},
            usual,
        ]
        hashed = ({"backing": backing, "build-id": build_id} for backing in (*backings, ""))
        return [*map(self._what_is_on, ways)], [*map(self._what_is_on, hashed)]

    def _what_is_on(self, mix: Mix) -> Mix:
        return {name: value for name, value in mix.items() if name in self._values}

    @property
    def is_complete(self) -> bool:
        return not self._untried and self._dense_count >= len(self._ways)

    def recipes(self) -> list[Mix]:
        counts = self._values.get("threads", [])
        crowd = str(many())
        team = TEAM if self._thorough == EXPLORED else {"threads": crowd, "cpus": crowd}
        wanted: list[Mix] = [
            *({"threads": count} for count in counts[:2]),
            {"threads": crowd, "cpus": PINNED},
            {"threads": crowd, "cpus": crowd, "schedule": EVEN},
            {"threads": crowd, "cpus": crowd},
            {**team, "schedule": self._thorough},
        ]
        return [*map(self._what_is_on, wanted)]

    def first_round(self, is_threaded: Callable[[], bool] = lambda: False) -> Iterator[Mix]:
        *others, scheduled = self.recipes()
        recipes = dict(zip(_RECIPE_PLACES, others, strict=False))
        yield {}
        for place in itertools.count(1):
            if place in _SCHEDULER_PLACES and "schedule" in scheduled and is_threaded():
                yield scheduled
                continue
            # Without a thread flag there may be no threads; dense mixes will tell.
            yield (recipes.get(place) if "threads" in self._values else None) or self._dense()

    def short_round(self, is_threaded: Callable[[], bool]) -> Iterator[Mix]:
        """The same combinations in fewer mixes: those for races also take the hashed ways."""
        *plain, delayed, _, scheduled = self.recipes()
        for _ in self._main_ways[:-1]:
            yield self._dense(self._still_untried())
        yield self._dense({**self._still_untried(), **delayed})
        racing = [*plain[:-1][:1], plain[-1]] if is_threaded() else plain[-1:]
        # The way without a backing is among the main ones.
        for recipe, way in itertools.zip_longest(racing, self._hashed_ways[:-1]):
            mix = self._what_is_on({**(recipe or {}), **(way or {}), "stale-output": "shorter"})
            yield {name: value for name, value in mix.items() if value}
        if is_threaded() and scheduled:
            yield from [scheduled] * _SCHEDULED_IN_SHORT_ROUND

    def _still_untried(self) -> Mix:
        return {name: value for name, value in sorted(self._untried) if name != "schedule"}

    def race_hunt(self) -> Iterator[Mix]:
        """Mixes for spare time, once threads have been seen."""
        *plain, delayed, crowded, scheduled = self.recipes()
        few_delayed = {**plain[-2 if len(plain) > 1 else 0], **delayed}
        if "threads" in few_delayed:
            few_delayed["threads"] = self._values["threads"][1]
        for other in itertools.cycle([delayed, plain[-1], few_delayed, crowded, *plain[:-1]]):
            yield from (scheduled, other, self._dense())

    def _dense(self, wanted: Mix | None = None) -> Mix:
        turn, place = divmod(self._dense_count, len(self._ways))
        untried = {name for name, _ in self._untried}
        left_out = [name for name in self.sparing if name not in untried]
        way = without(self._ways[place], *left_out) if turn else self._ways[place]
        fixed = {**dict.fromkeys(left_out, ""), **(wanted or {}), **way}
        self._dense_count += 1
        candidates = [
            {name: value for name, value in {**self._draw(), **fixed}.items() if value}
            for _ in range(_CANDIDATES)
        ]
        best = max(candidates, key=self._novelty)
        self._covered.update(itertools.combinations(best.items(), 2))
        self._untried -= set(best.items())
        return best

    def _draw(self) -> Mix:
        draw = self._random
        return {
            name: draw.choice(values)
            for name, values in self._values.items()
            if name not in ("backing", "build-id")
            and draw.random() < _DENSITY.get(name, _USUAL_DENSITY)
        }

    def _novelty(self, mix: Mix) -> int:
        undelayed = [item for item in mix.items() if item[0] != "schedule"]
        pairs = set(itertools.combinations(undelayed, 2)) - self._covered
        return len(pairs) + 10 * len(self._untried.intersection(mix.items()))
