"""Choosing the variables that a recorded link keeps: those that its test set for the linker."""

import re
from collections import Counter
from pathlib import Path

from linkdet.capture.freeze import Frozen
from linkdet.capture.record.build import Recording, SeenCall
from linkdet.capture.record.variables import Trial, is_spelt_in
from linkdet.linkers.environment import OF_THE_MACHINE, clean_environment
from linkdet.native.helpers import Helpers
from linkdet.system.folders import scratch_folder

# Freezing has turned these into options and files.
_FROZEN = re.compile(
    r"COLLECT_GCC(_OPTIONS)?|COLLECT_LTO_WRAPPER|COMPILER_PATH|GCC_EXEC_PREFIX|LIBRARY_PATH"
    r"|OFFLOAD_TARGET_(NAMES|DEFAULT)|LIB|LINK|_LINK_"
)
# Like the options for a reproducer, times or threads, these describe one run and not the link.
_RUN_ONLY = {
    *("LLD_REPRODUCE", "MOLD_REPRO", "MOLD_JOBS", "WILD_SAVE_BASE", "WILD_SAVE_DIR", "WILD_LOG"),
    *("QLD_TIMING", "RUST_LOG", "RUST_BACKTRACE", "RAYON_NUM_THREADS", "MAKEFLAGS", "MFLAGS"),
    "CARGO_MAKEFLAGS",
}
# A variable that has had no effect on this many links is not tried again.
_MOST_TRIALS = 20
_LEAST_SECONDS = 10


class VariableChooser:
    """What one link shows about a variable holds for all links of the same linker."""

    def __init__(self, linker: tuple[str, ...], recording: Recording, helpers: Helpers) -> None:
        self._linker, self._outer, self._helpers = linker, recording.env, helpers
        self._used = set(recording.asked)
        self._trials: Counter[str] = Counter()

    def learn(self, seen: SeenCall, frozen: Frozen) -> None:
        names = _portable(seen, frozen).keys() - self._used
        if any(self._trials[name] < _MOST_TRIALS for name in names):
            self._trials.update(names)
            with scratch_folder() as scratch:
                self._used |= self._trial(seen, frozen, scratch).used(names)

    def choose(self, seen: SeenCall, frozen: Frozen) -> tuple[dict[str, str], list[str]]:
        """Return the variables to keep, and the names of the others that the linker uses."""
        given = _given(seen, frozen)
        # The variables that the command itself was started with are the user's, and stay here.
        own = {name for name, value in given.items() if value != self._outer.get(name)}
        used = self._used.intersection(given)
        used |= {name for name in own if is_spelt_in(self._linker, name, given[name])}
        kept = used & own & _portable(seen, frozen).keys()
        if seen.crashed and kept:
            # A test may set a variable that makes the linker crash. That one must not be kept.
            with scratch_folder() as scratch:
                links = self._trial(seen, frozen, scratch)
                kept = {name for name in sorted(kept) if not links.changes_the_ending(name)}
        return {name: given[name] for name in sorted(kept)}, sorted(used - kept)

    def _trial(self, seen: SeenCall, frozen: Frozen, scratch: Path) -> Trial:
        assert seen.draft
        env = clean_environment() | _portable(seen, frozen)
        timeout = _LEAST_SECONDS + 20 * seen.seconds
        return Trial(self._linker, frozen, seen.draft, env, timeout, self._helpers, scratch)


def _given(seen: SeenCall, frozen: Frozen) -> dict[str, str]:
    """The call's variables that may be meant for this link, and that `frozen` lacks."""
    return {
        name: value
        for name, value in seen.call.env.items()
        if not (name in frozen.env or name in _RUN_ONLY or name.startswith("LINKDET_"))
        and not (OF_THE_MACHINE.fullmatch(name) or _FROZEN.fullmatch(name))
    }


def _portable(seen: SeenCall, frozen: Frozen) -> dict[str, str]:
    """Those of `_given` that test.toml can hold: text, with no path and no placeholder."""
    return {
        name: value
        for name, value in _given(seen, frozen).items()
        if (name + value).isprintable() and not re.search("/|{case}|{emulation}", value)
    }
