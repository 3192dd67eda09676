"""Calling the linker once, the way a launch describes."""

import contextlib
import os
import resource
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from string import Template

from linkdet.conditions.base import Launch
from linkdet.conditions.linker_path import alias_of
from linkdet.native.confinement import Call, Stopped, beside_library, confined
from linkdet.native.effects import Effects, EffectsFile
from linkdet.native.helpers import Helpers, Route
from linkdet.relink.caches import Caches
from linkdet.relink.forks import Forks
from linkdet.relink.plugins import without_plugins
from linkdet.relink.stage import OTHER_HOME, OTHER_TEMPORARY, Stage
from linkdet.system import process
from linkdet.system.folders import remove
from linkdet.system.outcome import Outcome
from linkdet.verdict.observation import Observation

NOT_REACHED = "neither the preload library nor the tracer can reach this linker"
# How long a child may go on after the linker has exited.
SECONDS_FOR_CHILDREN = 10
# Beyond one for each file of the case. It is the whole limit on macOS.
_SPARE_FILES = 256
_MOST_FILES = 1 << 20


@dataclass
class Launcher:
    command: tuple[str, ...]
    stage: Stage
    helpers: Helpers
    folder: Path
    caches: Caches
    route: Route = "none"
    calls: int = 0
    # Whether the linker has ever left a process behind. It is then not waited for again.
    lingers: bool = False
    _effects: EffectsFile = field(init=False)
    _forks: Forks = field(init=False)

    def __post_init__(self) -> None:
        self._effects = EffectsFile(self.folder / "effects")
        self._forks = Forks(self.command[0])

    def run(self, launch: Launch, sizes: dict[str, int], timeout: float) -> tuple[Outcome, Effects]:
        """`sizes` are those of the outputs, for a launch that wants old ones in the way."""
        self.calls += 1
        try:
            return self._run(launch, sizes, timeout)
        except Stopped:
            self.stage.clear(self.stage.changes(thorough=True))
            return self._run(launch, sizes, timeout)

    def run_other(self, stage: Stage, launch: Launch, timeout: float) -> Outcome:
        """Do another link of the same case. The stage must be restored afterwards."""
        own, self.stage = self.stage, stage
        try:
            stage.restore()
            return self.run(launch, {}, timeout)[0]
        finally:
            self.stage = own

    def _run(
        self, launch: Launch, sizes: dict[str, int], timeout: float
    ) -> tuple[Outcome, Effects]:
        link, names = self.stage.link, self.stage.temporary_names
        args = [names.renamed(word, launch.input_names) for word in self.stage.args]
        if launch.without_plugins:
            args = without_plugins(args, self.stage.format)
        env = {**link.env, **launch.env, "LINKDET_STATUS": self._effects.path}
        env["LINKDET_STAGE"] = self.stage.path
        if launch.other_home:
            env["HOME"] = self.stage.full(OTHER_HOME)
        if launch.other_temporary:
            env["TMPDIR"] = self.stage.full(OTHER_TEMPORARY)
        known = {**env, "PWD": os.path.realpath(self.stage.cwd_under(launch))}
        env |= {name: Template(it).safe_substitute(known) for name, it in launch.derived.items()}
        route = self.route_of(launch)
        prefix, variables = self.helpers.reach(route, launch.request, env)
        env |= variables
        command = launch.other_build or (self._program(launch), *self.command[1:])
        argv = [*prefix, *command, *args, *launch.flags]
        self._effects.clear()
        runs_under = route
        if launch.request.get("listen"):
            remove(self.notes)
            Path(self.notes).touch()
        needs_both = launch.request.get("listen") or launch.request.get("shared")
        if needs_both and route == "preload" and self.can_trace:
            runs_under, (argv, env) = "tracer", beside_library(self.helpers, argv, env)
        with (
            self.caches.laid_out(launch.cache),
            self.stage.arranged(launch, sizes) as cwd,
            process.soft_limits(self.limits(launch)),
            _on_one_cpu() if launch.pinned else contextlib.nullcontext(),
            confined(
                link.confinement, Call(argv, env), launch.other_build or self.command, runs_under
            ) as call,
        ):
            options = process.RunOptions(
                env=call.env,
                cwd=cwd,
                timeout=timeout,
                umask=launch.umask,
                grace=0.05 if self.lingers else SECONDS_FOR_CHILDREN,
            )
            # Confinement may have put the tracer before a command for the library.
            made_for = route if call.argv == argv and runs_under == route else "none"
            outcome = self._forks.run(launch, made_for, sum(sizes.values()), call.argv, options)
            call.outcome = outcome
        self.lingers |= outcome.lingered
        unreached = self.helpers.missing or NOT_REACHED
        return outcome, self._effects.read(route == "tracer", unreached)

    def route_of(self, launch: Launch) -> Route:
        return "none" if launch.other_build else "tracer" if launch.schedule else self.route

    def settles(self, seen: Observation) -> bool:
        """Take what the last call did. If this is false, that call must be made again.

        Without this, every call is a fresh start.
        """
        return self._forks.settles(seen)

    @property
    def was_fork(self) -> bool:
        return self._forks.was_fork

    @property
    def can_trace(self) -> bool:
        confinement = self.stage.link.confinement
        return confinement.can_trace if confinement else "tracer" in self.helpers.routes()

    @property
    def notes(self) -> str:
        """The file in which a link that is listened to leaves its questions."""
        return f"{self._effects.path}.asked"

    @property
    def alias_folder(self) -> str:
        return f"{self.folder}/linker"

    def _program(self, launch: Launch) -> str:
        if launch.linker_prefix is None:
            return self.command[0]
        alias = alias_of(self.command[0], self.alias_folder, launch.linker_prefix)
        if not os.path.lexists(alias):
            os.makedirs(self.alias_folder, exist_ok=True)
            os.symlink(self.command[0], alias)
        return alias

    def limits(self, launch: Launch) -> dict[int, int]:
        """Give the soft limit for each resource that the launch changes."""
        limits = {}
        if launch.open_files:
            few = _SPARE_FILES + len(self.stage.listing) + len(self.stage.read)
            limits[resource.RLIMIT_NOFILE] = few if launch.open_files == "few" else _MOST_FILES
        if launch.stack_factor > 1 and (stack := resource.getrlimit(resource.RLIMIT_STACK)[0]) > 0:
            limits[resource.RLIMIT_STACK] = stack * launch.stack_factor
        return limits


@contextlib.contextmanager
def _on_one_cpu() -> Iterator[None]:
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [sorted(allowed)[os.getpid() % len(allowed)]])
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)
