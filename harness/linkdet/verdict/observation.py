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
OK = "ok"

# A mix may also hold these controls. They are no conditions, so no trigger names them.
# The time of day stands still at this second.
STOPPED_CLOCK = "stopped-clock"
# Our own flags are said this many times.
REPEATED_FLAGS = "repeated-flags"
# The first call had an option, such as --reproduce, that the relinks leave out.
AS_WRITTEN = "as-written"
CONTROLS = (STOPPED_CLOCK, REPEATED_FLAGS, AS_WRITTEN)
# These change bytes by design. Links that agree on them are one family, and can be compared.
_FAMILY = (BuildId.name, STOPPED_CLOCK, AS_WRITTEN)

MixKey = frozenset[tuple[str, str]]
# The case's own call, a call that later ones are compared with, or any other.
Role = Literal["first", "control", "relink"]


def mix_key(mix: Mix) -> MixKey:
    return frozenset(mix.items())


def family_of(mix: Mix) -> Mix:
    """The mix that varies nothing within the family."""
    return {name: mix[name] for name in _FAMILY if name in mix}


def ending_of(outcome: Outcome) -> str:
    """OK, or the key of a failure: "crash:SIGSEGV"."""
    if outcome.ok:
        return OK
    ending = "hang" if outcome.timed_out else outcome.ending()
    return "crash:" + re.sub(r"was killed by |ed with status", "", ending).replace(" ", "-")


class Content(NamedTuple):
    digest: str
    size: int = 0
    # What is there instead of a regular file: "a FIFO".
    instead: str | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class Observation:
    # Its place among the calls of one link, from 1.
    number: int
    mix: Mix
    role: Role = "relink"
    # What we added to the command line.
    flags: tuple[str, ...] = ()
    seed: int = 0
    outcome: Outcome = field(default_factory=lambda: Outcome(0))
    # By STDOUT, STDERR, or a path from the stage. One outside the stage starts with "../".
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
    # condition: why it took no effect
    ineffective: Mapping[str, str] = field(default_factory=dict)
    # Why this call says nothing about the linker: a refused flag, or the machine's own limit.
    void: str | None = None

    @cached_property
    def ending(self) -> str:
        return ending_of(self.outcome)

    @cached_property
    def key(self) -> MixKey:
        return mix_key(self.mix)

    @cached_property
    def family(self) -> MixKey:
        return mix_key(family_of(self.mix))

    @property
    def varies_nothing(self) -> bool:
        return self.key == self.family
