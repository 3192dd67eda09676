"""Calling the linker once, the way a launch describes."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from linkdet.conditions.base import Launch
from linkdet.native.effects import Effects, EffectsFile
from linkdet.native.helpers import Helpers, Route
from linkdet.relink.stage import OTHER_HOME, Stage
from linkdet.system import process

NOT_REACHED = "neither the preload library nor the tracer can reach this linker"
# How long a child may go on after the linker has exited.
SECONDS_FOR_CHILDREN = 10


@dataclass
class Launcher:
    command: tuple[str, ...]
    stage: Stage
    helpers: Helpers
    folder: Path
    route: Route = "none"
    calls: int = 0
    # Whether the linker has ever left a process behind. It is then not waited for again.
    lingers: bool = False
    _effects: EffectsFile = field(init=False)

    def __post_init__(self) -> None:
        self._effects = EffectsFile(self.folder / "effects")

    def run(
        self, launch: Launch, sizes: dict[str, int], timeout: float
    ) -> tuple[process.Outcome, Effects]:
        """`sizes` are those of the outputs, for a launch that wants old ones in the way."""
        self.calls += 1
        link, args = self.stage.link, self.stage.args
        env = {**link.env, **launch.env, "LINKDET_STATUS": self._effects.path}
        env["LINKDET_STAGE"] = self.stage.path
        if launch.other_home:
            env["HOME"] = self.stage.full(OTHER_HOME)
        route: Route = "tracer" if launch.schedule else self.route
        prefix, variables = self.helpers.reach(route, launch.request, env)
        env |= variables
        self._effects.clear()
        with self.stage.arranged(launch, sizes) as path:
            cwd = link.cwd.replace(self.stage.path, path)
            allowed = os.sched_getaffinity(0)
            try:
                if launch.pinned:
                    os.sched_setaffinity(0, [sorted(allowed)[os.getpid() % len(allowed)]])
                outcome = process.run(
                    [*prefix, *self.command, *args, *launch.flags],
                    env=env,
                    cwd=cwd,
                    timeout=timeout,
                    umask=launch.umask,
                    grace=0.05 if self.lingers else SECONDS_FOR_CHILDREN,
                )
            finally:
                if launch.pinned:
                    os.sched_setaffinity(0, allowed)
        self.lingers |= outcome.lingered
        unreached = self.helpers.missing or NOT_REACHED
        return outcome, self._effects.read(route == "tracer", unreached)
