"""The same source, built with another standard library, word size, optimisation or processor.

Another build may be one that neither the preload library nor the tracer can reach, and may be slow.
So it stays out of the mixes, and gets two links of its own.
"""

from collections.abc import Iterator, Mapping

from linkdet.conditions.base import Condition, Launch, Mix
from linkdet.conditions.threads import Threads
from linkdet.conditions.variations import BuildId
from linkdet.linkers.other_builds import OtherBuild
from linkdet.linkers.profile import Profile
from linkdet.system.text import one_line

# The conditions that another build gets too. They need no helper, and run much other code.
COMPANIONS = (Threads.name, BuildId.name)


class Build(Condition):
    """It counts as part of every suite, since only `--other-build` switches it on."""

    name = "build"

    def __init__(self, builds: Mapping[str, OtherBuild] = {}) -> None:
        """The values are numbers, so that they do not change with the builds' paths."""
        self.builds = builds

    def values(self, profile: Profile) -> list[str]:
        return list(self.builds)

    def apply(self, value: str, launch: Launch, profile: Profile) -> None:
        launch.other_build = self.builds[value].linker.command

    def describe(self, value: str) -> str:
        files = [word for word in self.builds[value].linker.command if word.startswith("/")]
        return f"other build {value} ({one_line(files[-1], 200)})"


def build_mixes(values: Mapping[str, list[str]]) -> Iterator[Mix]:
    """`values` has the conditions that are on, each with the values that it can take."""
    # Of the thread counts, the second is one that most machines have the cores for.
    companions = {name: values[name][:2][-1] for name in COMPANIONS if values.get(name)}
    for value in values.get(Build.name, ()):
        yield {Build.name: value}
        if companions:
            yield {**companions, Build.name: value}
