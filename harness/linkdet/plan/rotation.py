"""Which mixes a link is put through, and in what order.

Races need few conditions, chosen well: those are the recipes. Everything else needs one condition
or a pair, so between recipes come dense mixes that cover as many new pairs as they can.
"""

import itertools
import random
from collections.abc import Callable, Iterator

from linkdet.conditions.base import Mix, many, without
from linkdet.conditions.cpus import PINNED
from linkdet.conditions.machine import LANGUAGE
from linkdet.conditions.schedule import EVEN, EXPLORED, TEAM
from linkdet.conditions.stale_output import OF_THE_RIGHT_SIZE, StaleOutput
from linkdet.conditions.threads import OWN_CHOICE
from linkdet.report.faults import MACHINE_PARTS

_CANDIDATES = 6
# The chance that a dense mix has a condition. Delays are slow, and hide some races.
# Setting the time of every input is slow too.
_DENSITY = {"schedule": 0.2, "threads": 0.85, "mtime": 0.1}
# No known fault needs one of these together with another condition.
_DENSITY |= dict.fromkeys({*MACHINE_PARTS, "linker-path", "input-names"} - {"environment"}, 0.25)
_USUAL_DENSITY = 0.7
# The mixes that a link gets before it is done with, unless its conditions need more.
FIRST_ROUND, FIRST_ROUND_UNTHREADED = 24, 18
# The stream opens with this many mixes that vary every condition at once, but for the costly ones.
_OPENERS, _COSTLY = 2, ("build-id", "schedule")
# The places in the stream at which the recipes come, one each.
_RECIPE_PLACES = (3, 5, 8, 11, 14)
# The places of the last recipe, which gives each link another schedule.
_SCHEDULER_PLACES = (2, 4, 7, 10, 13, 16, 19)
# Messages in another language cannot be compared, so just one mix has it, and little else.
_LANGUAGE_PLACE = _RECIPE_PLACES[-1]


class Rotation:
    def __init__(
        self, values: dict[str, list[str]], seed: str, sparing: tuple[str, ...] = ()
    ) -> None:
        """`values` has the conditions that are on, each with the values that it can take."""
        # The scheduler, or aimed delays where there is none. That is left to the recipes.
        self._thorough = values.get("schedule", [EVEN])[-1]
        if "schedule" in values:
            values = {**values, "schedule": [EVEN]}
        self._language = {LANGUAGE: values[LANGUAGE][0]} if LANGUAGE in values else {}
        self._values = values = {name: each for name, each in values.items() if name != LANGUAGE}
        self._random = random.Random(ascii(seed))
        self._covered: set[tuple[tuple[str, str], ...]] = set()
        self._untried = {(name, value) for name in values for value in values[name] if value}
        self._ways = self._combinations()
        self._dense_count = 0
        # Conditions to use only until each value is tried, and once in each known combination.
        self._sparing = sparing

    def _combinations(self) -> list[Mix]:
        """What the known kinds of fault need together. "" holds a condition still."""
        crowd, build_id = str(many()), next(iter(self._values.get("build-id", [])), "")
        dirty = {"stale-output": "longer", "heap": next(iter(self._values.get("heap", [])), "")}
        # A hash over other names differs anyway.
        hashing = {"build-id": build_id, "input-names": ""}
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
            {"threads": OWN_CHOICE, "cpus": crowd, "backing": "", **hashing},
            usual,
        ]
        hashed = ({"backing": backing, **hashing} for backing in (*backings, ""))
        return [*map(self._what_is_on, (*ways, *hashed))]

    def _what_is_on(self, mix: Mix) -> Mix:
        return {name: value for name, value in mix.items() if name in self._values}

    def recipes(self) -> list[Mix]:
        """The mixes of threads, CPUs and delays that bring out races. The scheduler's is last."""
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

    def stream(self, is_threaded: Callable[[], bool] = lambda: False) -> Iterator[Mix]:
        """Give mixes without end, the most telling first."""
        yield from self._all_at_once()
        *others, scheduled = self.recipes()
        recipes = dict(zip(_RECIPE_PLACES, others, strict=False))
        for place in itertools.count(_OPENERS):
            if is_threaded() and self.has_covered(place, threaded=True):
                break
            if place in _SCHEDULER_PLACES and "schedule" in scheduled and is_threaded():
                yield scheduled
                continue
            # Without a thread flag there may be no threads; dense mixes will tell.
            recipe = recipes.get(place, {}) if "threads" in self._values else {}
            yield (recipe | self._language if place == _LANGUAGE_PLACE else recipe) or self._dense()
        yield from self._race_hunt()

    def has_covered(self, mixes: int, threaded: bool) -> bool:
        """Whether the first round is over, now that the stream has given so many mixes."""
        is_complete = not self._untried and self._dense_count >= len(self._ways)
        return is_complete and mixes >= (FIRST_ROUND if threaded else FIRST_ROUND_UNTHREADED)

    def _all_at_once(self) -> Iterator[Mix]:
        """The fewest mixes that apply every condition, but for those that cost an extra link."""
        draw, crowd = self._random, str(many())
        values = {n: draw.sample(v, len(v)) for n, v in self._values.items() if n not in _COSTLY}
        # These old outputs come first, as a later mix with a build id cannot have them.
        values.get(StaleOutput.name, []).sort(key=lambda value: value not in OF_THE_RIGHT_SIZE)
        for place in range(_OPENERS):
            mix = {name: choices[place % len(choices)] for name, choices in values.items()}
            mix |= {} if place else self._what_is_on({"threads": crowd, "cpus": crowd})
            yield self._covering(mix)

    def _race_hunt(self) -> Iterator[Mix]:
        *plain, delayed, crowded, scheduled = self.recipes()
        few_delayed = {**plain[-2 if len(plain) > 1 else 0], **delayed}
        if "threads" in few_delayed:
            few_delayed["threads"] = self._values["threads"][1]
        for other in itertools.cycle([delayed, plain[-1], few_delayed, crowded, *plain[:-1]]):
            yield scheduled
            yield other
            yield self._dense()

    def _dense(self) -> Mix:
        """Of a few random mixes around the next combination, the one with most new pairs."""
        turn, place = divmod(self._dense_count, len(self._ways))
        untried = {name for name, _ in self._untried}
        left_out = [name for name in self._sparing if name not in untried]
        way = without(self._ways[place], *left_out) if turn else self._ways[place]
        fixed = {**dict.fromkeys(left_out, ""), **way}
        self._dense_count += 1
        candidates = [
            {name: value for name, value in {**self._draw(), **fixed}.items() if value}
            for _ in range(_CANDIDATES)
        ]
        mix = max(candidates, key=self._novelty)
        # With a build id, a real old output has another layout and is mere garbage. Bytes that
        # nobody writes would then get another key than those that are left at 0xff.
        if "build-id" in mix and mix.get(StaleOutput.name) in OF_THE_RIGHT_SIZE:
            mix[StaleOutput.name] = "longer"
        return self._covering(mix)

    def _covering(self, mix: Mix) -> Mix:
        self._covered.update(itertools.combinations(mix.items(), 2))
        self._untried -= set(mix.items())
        return mix

    def _draw(self) -> Mix:
        draw = self._random
        # So that rare conditions do not draw the first round out.
        untried = {
            name: [value for value in values if (name, value) in self._untried]
            for name, values in self._values.items()
        }
        return {
            name: draw.choice(untried[name] or values)
            for name, values in self._values.items()
            if name not in ("backing", "build-id")
            and (untried[name] or draw.random() < _DENSITY.get(name, _USUAL_DENSITY))
        }

    def _novelty(self, mix: Mix) -> int:
        undelayed = [item for item in mix.items() if item[0] != "schedule"]
        pairs = set(itertools.combinations(undelayed, 2)) - self._covered
        return len(pairs) + 10 * len(self._untried.intersection(mix.items()))
