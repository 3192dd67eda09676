"""What one call of the linker did."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

from linkdet.conditions.base import Mix
from linkdet.conditions.variations import BuildId
from linkdet.native.effects import Effects
from linkdet.native.schedules import Schedule, Trace
from linkdet.system.outcome import Outcome

# Names that no file has: the two streams, and how the link ended.
STDOUT, STDERR, CRASH = "/stdout", "/stderr", "/crash"
STREAMS = {STDOUT: "stdout", STDERR: "stderr"}
# How the name of a file starts that is in $HOME, in $TMPDIR, or outside the stage.
HOME, TEMPORARY, OUTSIDE = "home/", "tmp/", "../"
OK, HANG = "ok", "crash:hang"

# A mix may also hold these controls. They are no conditions, so no trigger names them.
# The time of day stands still.
STOPPED_CLOCK = "stopped-clock"
STILL = {STOPPED_CLOCK: "yes"}
# The first call had an option, such as --reproduce, that the relinks leave out.
AS_WRITTEN = "as-written"
# Our own flags are said this many times, to ask whether an output records them.
REPEATED_FLAGS = "repeated-flags"
# The call asks something else than the link does, such as whether a trivial link takes a flag.
QUESTION, TRIVIAL_LINK = "question", "a trivial link"
# The call is the one that the linker's own test made. This question spells its paths otherwise.
OWN_CALL, OTHER_PATHS = "own-call", "other paths"
CONTROLS = (STOPPED_CLOCK, AS_WRITTEN, OWN_CALL, REPEATED_FLAGS, QUESTION)
# These change bytes by design. Links that agree on them are one family, and can be compared.
_FAMILY = (BuildId.name, STOPPED_CLOCK, AS_WRITTEN)

MixKey = frozenset[tuple[str, str]]
# first     the case's own call
# control   a call that only serves to judge others
# planned   a mix of the link's stream, which does not depend on what other calls showed
# relink    a mix that was chosen because of what they showed
# mirrored  the baseline's repeat of a relink
# paired    a mix that both linkers did in turn
CallPurpose = Literal["first", "control", "planned", "relink", "mirrored", "paired"]


def mix_key(mix: Mix) -> MixKey:
    return frozenset(mix.items())


def is_question(mix: Mix) -> bool:
    return QUESTION in mix or REPEATED_FLAGS in mix


def family_of(mix: Mix) -> Mix:
    """The mix that varies nothing within the family. A question's family asks just the same."""
    return mix if is_question(mix) else {name: mix[name] for name in _FAMILY if name in mix}


def ending_of(outcome: Outcome) -> str:
    """OK, or the key of a failure: "crash:SIGSEGV"."""
    if outcome.ok:
        return OK
    if outcome.timed_out:
        return HANG
    return "crash:" + re.sub(r"was killed by |ed with status", "", outcome.ending()).replace(
        " ", "-"
    )


class Content(NamedTuple):
    digest: str
    size: int = 0
    # What is there instead of a regular file: "a FIFO".
    instead: str | None = None
    # Whether its owner may run it. The other permissions follow the umask.
    runs: bool = False


@dataclass(frozen=True, eq=False, kw_only=True)
class Observation:
    mix: Mix
    purpose: CallPurpose = "relink"
    # What we added to the command line, and whether that held the linker at one thread.
    flags: tuple[str, ...] = ()
    at_one_thread: bool = False
    # The helper that it ran under, if any.
    route: str = "none"
    outcome: Outcome = field(default_factory=lambda: Outcome(0))
    # By STDOUT, STDERR, or a path from the stage.
    outputs: Mapping[str, Content] = field(default_factory=dict)
    # The outputs that a child changed after the linker had exited.
    late: frozenset[str] = frozenset()
    # Files that the linker keeps between its calls, such as a log or a cache.
    state: frozenset[str] = frozenset()
    # Old outputs that the linker left under another name.
    moved_aside: frozenset[str] = frozenset()
    # Whether writes outside the stage were watched.
    watched_outside: bool = False
    effects: Effects = field(default_factory=Effects)
    # Under the scheduler: the schedule, less the points that no thread paused at, and its trace.
    schedule: Schedule | None = None
    trace: Trace | None = None
    # A digest of its breakpoints, if no thread paused at one of them, which may then be misplaced.
    breakpoints: str = ""
    # It was a fork of a held linker, and differed from the fresh starts.
    is_odd_fork: bool = False
    # If it was listened to: each thing that it asked of the machine, and whether a helper saw that.
    asked: Mapping[str, bool] | None = None
    # condition: why it took no effect
    ineffective: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def ending(self) -> str:
        return HANG if self.trace and self.trace.deadlocked else ending_of(self.outcome)

    @cached_property
    def key(self) -> MixKey:
        return mix_key(self.mix)

    @cached_property
    def family(self) -> MixKey:
        return mix_key(family_of(self.mix))

    @property
    def varies_nothing(self) -> bool:
        return self.key == self.family
