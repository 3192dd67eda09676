"""Which calls of one link are forks of a held linker, and whether a fork's result counts.

A fork shares all that the linker's libraries drew or read when they started. So it can only agree
with fresh starts. It never shows a difference: fresh starts are made to show that again.
"""

import os
from collections.abc import Hashable, Mapping

from linkdet.conditions.base import Launch
from linkdet.relink.held import Held
from linkdet.system import process
from linkdet.verdict.observation import MixKey, Observation

# Only a fresh start has its code and its first allocations at other addresses.
_MOST_IN_A_ROW = 7
# Beside writing this much, starting the linker costs little.
_LARGEST_OUTPUT = 32 << 20
# Fresh starts that look for what a fork showed. If forks had been faithful, it may be a rare race.
_TRIES, _TRIES_IF_RARE = 24, 200
# One at a time, since a link may be put aside for long.
_latest: Held | None = None
# Programs that cannot be held, or load too fast for that to pay.
_not_held: set[str] = set()


class Forks:
    def __init__(self, program: str) -> None:
        self._program = program
        self._held: Held | None = None
        self._launches: set[frozenset[Hashable]] = set()
        self._met_fresh: set[Hashable] = set()
        self._results: dict[MixKey, Hashable] = {}
        self._all_agree = os.path.exists(process.CHILDREN)
        self._in_a_row = self._tries_left = 0
        # The forks that have agreed.
        self.count = 0

    def held_for(self, launch: Launch, size: int, env: Mapping[str, str]) -> Held | None:
        """Return None for a fresh start. `size` is the outputs', and `env` the held linker's."""
        if not self._all_agree or self._program in _not_held or size > _LARGEST_OUTPUT:
            return None
        values = _values(launch)
        # To repeat a launch is to look closer at it, as a replay or a baseline does.
        is_routine = values <= self._met_fresh and values not in self._launches
        self._launches.add(values)
        self._met_fresh |= values
        is_fork = is_routine and bool(self._results) and self._in_a_row < _MOST_IN_A_ROW
        self._in_a_row = self._in_a_row + 1 if is_fork else 0
        return self._hold(env) if is_fork else None

    def _hold(self, env: Mapping[str, str]) -> Held | None:
        global _latest
        if not (self._held and self._held.is_alive):
            if _latest:
                _latest.release()
            self._held = _latest = Held(self._program, env)
        if self._held.is_alive:
            return self._held
        _not_held.add(self._program)
        return None

    def settles(self, seen: Observation, was_fork: bool) -> bool:
        """Return whether the launch is done. If not, it is to be repeated."""
        result = seen.ending, frozenset(seen.outputs.items()), seen.late
        if not was_fork:
            self._results.setdefault(seen.family, result)
        agrees = self._results.get(seen.family) == result
        self._all_agree &= agrees
        if was_fork:
            self.count += agrees
            self._tries_left = 0 if agrees else _TRIES_IF_RARE if self.count else _TRIES
        else:
            self._tries_left = max(self._tries_left - 1, 0) if agrees else 0
        return not self._tries_left


def _values(launch: Launch) -> frozenset[Hashable]:
    """Each thing that the launch sets, whichever condition it is from."""
    values: set[Hashable] = set()
    for name, value in vars(launch).items():
        if isinstance(value, dict):
            values.update((name, *item) for item in value.items() if item[0] != "seed")
        elif isinstance(value, list):
            values.update((name, each) for each in value)
        else:
            values.add((name, repr(value)))
    return frozenset(values)
