"""What a condition is, and the launch that conditions shape."""

import os
from dataclasses import dataclass, field

from linkdet.linkers.profile import Profile, split_variation
from linkdet.native.effects import Effects
from linkdet.native.schedules import Probe, Schedule
from linkdet.system.version import FIRST_SUITE

# condition: its value. A condition that is absent is held still.
Mix = dict[str, str]
BEYOND_THE_LIBRARY = "the linker is linked statically, clears its environment or bypasses libc"


@dataclass
class Launch:
    """How one link differs from the recorded one. Both the relinker and repro.sh carry it out."""

    flags: list[str] = field(default_factory=list)
    env: dict[str, str] = field(default_factory=dict)
    # Variables whose values hold $PWD or another variable of the link, as a shell reads them.
    derived: dict[str, str] = field(default_factory=dict)
    # For the preload library or the tracer: the fields of `struct request` in control.h.
    request: dict[str, int] = field(default_factory=dict)
    umask: int = 0o022
    pinned: bool = False
    other_home: bool = False
    # The size of the old output that is in the way, in quarters of the right size.
    stale_quarters: int = 0
    # Whether that is the output of an earlier link, and no garbage.
    stale_is_real: bool = False
    # Whether the garbage lies within the headers and tables of such an output.
    stale_has_frame: bool = False
    # The whole stage is elsewhere, or the link's own folder lies deeper and has a longer name.
    moved: bool = False
    renamed: bool = False
    # The time of the first input by name, in seconds since 1970, and what each next one adds.
    input_time: int | None = None
    input_step: int = 0
    # With one, the link runs under the scheduler.
    schedule: Schedule | None = None
    probe: Probe | None = None
    other_temporary: bool = False
    # The soft limit on open files: "few", "most", or "" for this machine's.
    open_files: str = ""
    stack_factor: int = 1
    # With one, the linker is started through a symbolic link that has this before its name.
    linker_prefix: str | None = None
    # The command to start in place of the linker, under neither helper.
    other_build: tuple[str, ...] = ()
    without_plugins: bool = False
    # What the link finds in its LTO cache. Without this, it has none.
    cache: str = ""
    # With this, the driver's temporary files and folders have other random names.
    input_names: str = ""

    def add_variation(self, text: str) -> None:
        flags, variables = split_variation(text)
        self.flags += flags
        self.env.update(variables)


class Condition:
    name: str
    default = True
    # The suite that it came in.
    since = FIRST_SUITE
    # Those of its values that came in suite 2.
    newer_values: tuple[str, ...] = ()
    # Whether it needs the preload library or the tracer.
    native = False
    # Why there is nothing to vary, when `values` is empty.
    nothing = ""

    def values(self, profile: Profile) -> list[str]:
        raise NotImplementedError

    def apply(self, value: str, launch: Launch, profile: Profile) -> None:
        raise NotImplementedError

    def describe(self, value: str) -> str:
        """Complete the sentence "3 of 20 links differ with …"."""
        return value

    def ineffective(self, value: str, effects: Effects) -> str | None:
        """Return why the value had no effect on a link that has just run."""
        return effects.unreached if self.native else None

    def narrower(self, value: str) -> list[str]:
        """Return the parts of a value, to find out which of them matters."""
        return []


def cores() -> int:
    return len(os.sched_getaffinity(0))


def many() -> int:
    """More threads or CPUs than this machine has."""
    return max(16, cores() + 8)


def without(mix: Mix, *names: str) -> Mix:
    return {name: value for name, value in mix.items() if name not in names}
