"""Which calls of one link are forks of a held linker, and whether a fork's result counts.

A fork shares all that the linker's libraries drew or read when they started. So it can only agree
with fresh starts. It never shows a difference: fresh starts are made to show that again.

The fewer mixes it takes to use every value once, the more of a link's calls are forks.
"""

import os
from collections.abc import Hashable, Sequence

from linkdet.conditions.base import Launch
from linkdet.native.helpers import Route
from linkdet.relink.fork_servers import ByLibrary, ByScheduler
from linkdet.system import process
from linkdet.system.outcome import Outcome
from linkdet.verdict.observation import MixKey, Observation

# Only a fresh start has its code and its first allocations at other addresses.
_MOST_IN_A_ROW = 7
# Beside writing this much, starting the linker costs little.
_LARGEST_OUTPUT = 32 << 20
# Fresh starts that look for what a fork showed. After faithful forks, that may be a rare race.
_TRIES, _TRIES_IF_RARE, _TRIES_IF_EXACT = 24, 200, 3


class Forks:
    # Only one link has held linkers at a time, since a link may be put aside for long.
    _latest: "Forks | None" = None

    def __init__(self, program: str) -> None:
        self._program = program
        self._by_library, self._by_scheduler = ByLibrary(), ByScheduler()
        self._launches: set[Hashable] = set()
        self._met_fresh: set[Hashable] = set()
        self._results: dict[MixKey, Hashable] = {}
        self._all_agree = os.path.exists(process.CHILDREN)
        self.was_fork = self._has_been_faithful = False
        self._in_a_row = self._tries_left = 0

    def run(
        self,
        launch: Launch,
        route: Route,
        size: int,
        argv: Sequence[str],
        options: process.RunOptions,
    ) -> Outcome:
        """Run a command that was made for `route`. `size` is that of the outputs."""
        forked = None
        if Forks._latest is not self:
            self._take_over()
        if self._all_agree and size <= _LARGEST_OUTPUT:
            if schedule := launch.schedule:
                # A held linker has its addresses and its first random bytes already.
                is_usual = not (schedule.random_bytes or schedule.addresses)
                if is_usual and not (launch.probe and launch.probe.stop):
                    forked = self._scheduled(launch, argv, options)
            elif route == "preload" and self._is_routine(launch):
                forked = self._by_library.run(self._program, argv, options)
        self.was_fork = bool(forked)
        return forked or process.run(argv, **options)

    def _take_over(self) -> None:
        if Forks._latest:
            Forks._latest._by_library.release()
            Forks._latest._by_scheduler.release()
        Forks._latest = self

    def _scheduled(
        self, launch: Launch, argv: Sequence[str], options: process.RunOptions
    ) -> Outcome | None:
        env = frozenset(item for item in options["env"].items() if item[0] != "LINKDET_SEED")
        start = _values(launch), env, tuple(argv)
        is_repeated = start in self._launches and self._results
        self._launches.add(start)
        if not is_repeated:
            self._met_fresh.update(("flags", flag) for flag in launch.flags)
        return self._by_scheduler.run(start, argv, options) if is_repeated else None

    def _is_routine(self, launch: Launch) -> bool:
        if self._program in ByLibrary.declined or launch.request.get("survey"):
            return False
        values = _values(launch)
        # To repeat a launch is to look closer at it, as a replay or a baseline does.
        is_routine = values <= self._met_fresh and values not in self._launches
        is_routine &= bool(self._results) and self._in_a_row < _MOST_IN_A_ROW
        self._launches.add(values)
        self._met_fresh |= values
        self._in_a_row = self._in_a_row + 1 if is_routine else 0
        return is_routine

    def settles(self, seen: Observation) -> bool:
        """Take what the last call did. Return false if its launch is to be repeated."""
        trouble = seen.trace.failed if seen.trace else None
        result = seen.ending, frozenset(seen.outputs.items()), seen.late, trouble
        if not self.was_fork:
            self._results.setdefault(seen.family, result)
        # A question about what runs is a family of its own, but links like the others.
        family = frozenset() if seen.trace and seen.family not in self._results else seen.family
        agrees = self._results.get(family) == result
        self._all_agree &= agrees
        if not self.was_fork:
            self._tries_left = max(self._tries_left - 1, 0) if agrees else 0
        elif agrees:
            self._has_been_faithful = True
        elif seen.trace and not seen.trace.inexact:
            self._tries_left = _TRIES_IF_EXACT
        else:
            self._tries_left = _TRIES_IF_RARE if self._has_been_faithful else _TRIES
        return not self._tries_left


def _values(launch: Launch) -> frozenset[Hashable]:
    """Each thing that the launch sets, whichever condition it is from."""
    values: set[Hashable] = set()
    for name, value in vars(launch).items():
        if isinstance(value, dict):
            values.update((name, *item) for item in value.items() if item[0] != "seed")
        elif isinstance(value, list):
            values.update((name, each) for each in value)
        elif name not in ("schedule", "probe"):
            values.add((name, repr(value)))
    return frozenset(values)
