"""All conditions by name, which of them are on, and what a mix of them comes to."""

from collections.abc import Iterable, Mapping, Sequence

from linkdet.conditions.base import Condition, Launch, Mix
from linkdet.conditions.build import Build
from linkdet.conditions.cache import Cache
from linkdet.conditions.clock import Clock
from linkdet.conditions.cpus import Cpus
from linkdet.conditions.directory import Directory
from linkdet.conditions.heap import Heap
from linkdet.conditions.input_names import InputNames
from linkdet.conditions.libraries import Libraries
from linkdet.conditions.linker_path import LinkerPath
from linkdet.conditions.machine import PARTS
from linkdet.conditions.mtime import Mtime
from linkdet.conditions.schedule import Scheduling
from linkdet.conditions.stale_output import StaleOutput
from linkdet.conditions.threads import Threads
from linkdet.conditions.variations import Backing, BuildId, OwnCondition, UserCondition
from linkdet.linkers.other_builds import OtherBuild
from linkdet.linkers.profile import Profile
from linkdet.native.effects import Effects
from linkdet.report.faults import MACHINE, MACHINE_PARTS
from linkdet.system.errors import LinkdetError
from linkdet.system.toml_file import did_you_mean
from linkdet.system.version import FIRST_SUITE

# The name for varying nothing. Every relink is a repeat as well.
REPEAT = "repeat"
# Attribution drops conditions from the end of this list first.
BUILT_IN: tuple[Condition, ...] = (
    *(Threads(), Cpus(), Scheduling(), Backing(), StaleOutput(), Heap(), Clock()),
    *(Directory(), Mtime(), *PARTS, LinkerPath(), Libraries()),
    *(Cache(), InputNames(), Build(), BuildId()),
)


def make_way(own: Sequence[UserCondition]) -> dict[str, str]:
    """Rename the conditions of a stored file whose names a later release took. Return old: new."""
    later = {MACHINE, Build.name, *(each.name for each in BUILT_IN if each.since > FIRST_SUITE)}
    renamed = {entry.name: f"own-{entry.name}" for entry in own if entry.name in later}
    for entry in own:
        entry.name = renamed.get(entry.name, entry.name)
    return renamed


class Catalogue:
    def __init__(
        self, own: Sequence[UserCondition] = (), builds: Mapping[str, OtherBuild] = {}
    ) -> None:
        self.conditions = {condition.name: condition for condition in BUILT_IN}
        self.conditions[Build.name], self.builds = Build(builds), builds
        for entry in own:
            if entry.name in (*self.conditions, REPEAT, MACHINE):
                raise LinkdetError(f"key `condition`: the name `{entry.name}` is taken")
            self.conditions[entry.name] = OwnCondition(entry)
        if not builds:
            del self.conditions[Build.name]

    def enabled(self, switches: Iterable[str]) -> list[str]:
        """Apply switches such as "-mtime,-clock", in order, to the default set."""
        on = {name for name, condition in self.conditions.items() if condition.default}
        known = [*self.conditions, Build.name, REPEAT, MACHINE]
        for word in (word for switch in switches for word in switch.replace(",", " ").split()):
            name = word.lstrip("+-")
            if name not in known:
                raise LinkdetError(f"no condition is named `{name}`; {did_you_mean(name, known)}")
            if word.lstrip("+") == Build.name and not self.builds:
                raise LinkdetError("the condition `build` needs --other-build COMMAND")
            names = {*MACHINE_PARTS} if name == MACHINE else {name}
            on = on - names if word.startswith("-") else on | names
        return [name for name in self.conditions if name in on]

    def ordered(self, mix: Mix) -> Mix:
        return {name: mix[name] for name in self.conditions if name in mix}

    def describe(self, mix: Mix) -> str:
        parts = [self.conditions[name].describe(value) for name, value in self.ordered(mix).items()]
        return " + ".join(parts) or "nothing varied"

    def ineffective(self, mix: Mix, effects: Effects) -> dict[str, str]:
        """For a link that has just run, give each condition that took no effect, and why."""
        values = self.ordered(mix).items()
        found = (
            (name, self.conditions[name].ineffective(value, effects)) for name, value in values
        )
        return {name: why for name, why in found if why}

    def launch(self, mix: Mix, profile: Profile, stopped_clock: int = 0) -> Launch:
        launch = Launch(request={"clock_at": stopped_clock})
        for name, value in self.ordered({Threads.name: "1", **mix}).items():
            self.conditions[name].apply(value, launch, profile)
        return launch
