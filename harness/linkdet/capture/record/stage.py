"""Recording the links of a case, whether it calls the linker itself or through a driver."""

import contextlib
import os
import shlex
import signal
import stat
import threading
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from linkdet.capture.link import Link
from linkdet.capture.record import programs
from linkdet.capture.record.listener import SOCKET_VARIABLE, Call, Relay, listening
from linkdet.command import response
from linkdet.command.arguments import Argument, detect_format, parse, words_of
from linkdet.command.caches import cache_folder, cache_option, is_only_a_cache, leaving_out
from linkdet.command.options import Role
from linkdet.command.source import Source
from linkdet.native.confinement import Confinement
from linkdet.system import snapshot
from linkdet.system.errors import LinkdetError
from linkdet.system.outcome import Outcome

# A driver silently falls back to the system's linker if the name that it wants is missing.
LINKER_NAMES = (
    *("ld", "ld.bfd", "ld.gold", "ld.lld", "ld.mold", "ld.wild", "ld.qld"),
    *("lld-link", "ld64.lld", "wasm-ld"),
)
_STAND_IN_CACHES = "tmp/linkdet-caches"
# What the shim and its shell add to the environment.
_ADDED_ON_THE_WAY = ("PWD", "OLDPWD", "SHLVL", "_", SOCKET_VARIABLE)


class StageRecorder:
    """Saves the stage's changed files before each link, and what the link wrote after it."""

    def __init__(
        self, stage: Path, private: Path, linker: tuple[str, ...], confinement: Confinement | None
    ) -> None:
        self._confinement = confinement
        self.tools: dict[str, str] = {}
        self.pristine: snapshot.Listing = {}
        self._stage, self._private, self._linker = str(stage), private, linker
        self._shims, self._socket = private / "shims", private / "socket"
        self._has_shims = False
        self._links: list[Link] = []
        self._collected = 0
        # One link at a time, or each would see the other's outputs as its own.
        self._one_at_a_time = threading.Lock()
        self._trouble: OSError | None = None

    @property
    def folder(self) -> Path:
        """Where a driver finds the linker under test, under every name that it may want."""
        if not self._has_shims:
            self._has_shims = True
            self._shims.mkdir()
            self._add_shims(LINKER_NAMES, self._linker)
        return self._shims

    def add_tool(self, name: str, program: str | Path) -> Path:
        """Record another linker, such as nvlink. Return the shim to call in its place."""
        shim = self.folder / name
        self.tools[name] = str(program)
        self._add_shims([name], (str(program),))
        return shim

    def _add_shims(self, names: Iterable[str], command: tuple[str, ...]) -> None:
        relay = programs.built(programs.RELAY, self._private)
        start = shlex.join([str(relay), command[0], *command])
        socket = f"{SOCKET_VARIABLE}={shlex.quote(str(self._socket))}"
        script = os.fsencode(f'#!/bin/sh\nexport {socket}\nexec {start} "$@"\n')
        for name in names:
            (self._shims / name).write_bytes(script)
            (self._shims / name).chmod(0o755)

    def start(self, overwritten: Iterable[Path] = ()) -> None:
        """Take the stage as it is now for the state that all links start from.

        Files that will be `overwritten` cannot be part of that, so each link saves its own copy.
        """
        self.pristine = snapshot.scan(self._stage)
        for path in overwritten:
            if not path.is_dir():
                self.pristine.pop(os.path.relpath(path, self._stage), None)

    @contextlib.contextmanager
    def listening(self) -> Iterator[None]:
        """Record the calls that come through the shims meanwhile."""
        with listening(self._socket, self._watch) if self._has_shims else contextlib.nullcontext():
            yield
        if self._trouble:
            raise self._trouble

    def _watch(self, call: Call, relay: Relay) -> None:
        env = {name: value for name, value in call.env.items() if name not in _ADDED_ON_THE_WAY}
        # A linker that starts a compiler must not come back here.
        for name in env.keys() & {"COMPILER_PATH", "PATH"}:
            parts = env[name].split(":")
            env[name] = ":".join(part for part in parts if part.rstrip("/") != str(self._shims))
        tool = next((name for name, path in self.tools.items() if path == call.program), None)
        own = call.args[: 0 if tool else len(self._linker) - 1]

        def perform(args: list[str]) -> Outcome:
            return relay.observe(env, [*own, *args]) or Outcome(-signal.SIGKILL)

        try:
            self.record_link(call.args[len(own) :], call.cwd, env, perform, tool)
        except OSError as error:  # a full disk, most likely
            self._trouble = error

    def record_link(
        self,
        args: list[str],
        cwd: str,
        env: dict[str, str],
        perform: Callable[[list[str]], Outcome],
        tool: str | None = None,
    ) -> Outcome:
        """Record one call. `perform` runs the linker, until it and its children have ended."""
        with self._one_at_a_time:
            folder = self._private / "records" / str(len(self._links))
            saved, kept = f"{folder}/saved", f"{folder}/kept"
            args = self._with_cache_inside(args, cwd, folder / "first.rsp")
            arguments = self._expanded(args, cwd)
            outputs = (each.value for each in reversed(arguments) if each.role is Role.OUTPUT)
            named = os.path.relpath(os.path.join(cwd, next(outputs, "")), self._stage)
            before = snapshot.scan(self._stage)
            snapshot.copy(snapshot.changed(self.pristine, before), before, self._stage, saved)
            outcome = perform(args)
            after = snapshot.scan(self._stage)
            written = snapshot.written(before, after)
            # A linker may keep an old output's time, or leave alone what is right already.
            if outcome.ok and named in after and stat.S_ISREG(after[named][0]):
                written = sorted({*written, named})
            if (cache := cache_folder(arguments, cwd)) and is_only_a_cache(cache, arguments, cwd):
                inside = os.path.relpath(cache, os.path.realpath(self._stage)) + "/"
                written = [name for name in written if not name.startswith(inside)]
            snapshot.copy(written, after, self._stage, kept)
            link = Link(args, cwd, env, outcome.status, saved, written, tool, kept=kept)
            link.stdout, link.stderr = outcome.stdout, outcome.stderr
            link.confinement, link.cache = self._confinement, cache
            self._links.append(link)
        return outcome

    def _expanded(self, args: list[str], cwd: str) -> list[Argument]:
        format = detect_format(args, self._linker)
        try:
            return parse(response.expand(args, Source(cwd), format), format)
        except LinkdetError:  # the linker will have its own say on such a response file
            return []

    def _with_cache_inside(self, args: list[str], cwd: str, spare: Path) -> list[str]:
        """A cache outside the stage is somebody's own, so the link gets a new one in its place."""
        arguments = self._expanded(args, cwd)
        option, cache = cache_option(arguments), cache_folder(arguments, cwd)
        if not option or Path(cache).is_relative_to(os.path.realpath(self._stage)):
            return args
        os.makedirs(inside := f"{self._stage}/{_STAND_IN_CACHES}{cache}", exist_ok=True)
        format = detect_format(args, self._linker)
        rest = leaving_out([Role.CACHE], args, words_of(arguments), format, spare)
        return [*rest, *option.with_value(inside).words]

    def collect(self) -> list[Link]:
        """Return the calls made since the last time."""
        first, self._collected = self._collected, len(self._links)
        return self._links[first:]
