"""Running a build or a test suite, and freezing each of its links while the inputs still exist."""

import hashlib
import itertools
import os
import shutil
import signal
import subprocess
import time
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from linkdet.capture.freeze import Frozen, freeze, read_command
from linkdet.capture.freeze.mirror import STREAMS
from linkdet.capture.freeze.store import Store, version_of
from linkdet.capture.record import hook, probes
from linkdet.capture.record.listener import Call, Relay, call_of
from linkdet.capture.record.one_linker import OneLinker
from linkdet.capture.record.origin import Origin, OriginFinder
from linkdet.capture.record.processes import ancestors, environment_of
from linkdet.command.arguments import has_inputs, main_output
from linkdet.command.source import Source
from linkdet.system.errors import Interrupted, LinkdetError
from linkdet.system.mapping import mapped

_GRACE_SECONDS = 10
_CRASHES = {signal.Signals[f"SIG{name}"] for name in ("SEGV", "ABRT", "BUS", "ILL", "FPE")}
# `mold -run` is one of them: the links come from the command that it starts.
_NO_LINK = {"version", "help", "target-help", "run"}
TROUBLE = (LinkdetError, OSError, ValueError, RecursionError, subprocess.SubprocessError)


@dataclass
class SeenCall:
    """A call of a linker, and what became of it."""

    number: int
    # In the end it has only the variables that the command did not start with.
    call: Call
    # An absolute path, or a stream such as "-".
    output: str = ""
    origin: Origin | None = None
    is_query: bool = False
    is_probe: bool = False
    has_inputs: bool = True
    draft: Path | None = None
    frozen: Frozen | None = None
    # Why it could not be frozen.
    error: str | None = None
    # Negative for a signal. None if the call was not followed to its end.
    status: int | None = None
    seconds: float = 0.0
    wrote_output: bool = False
    # Builds strip and patch what they link, so only during the call can this be seen.
    output_sha256: str | None = None
    is_script: bool = False
    # A wrapper script stands for the link only if no linker is seen below it.
    has_inner_link: bool = False

    @property
    def lost_its_reader(self) -> bool:
        """As in `ld -M ... | grep -q`. It says nothing about the link."""
        return self.status in (-signal.SIGPIPE, 128 + signal.SIGPIPE)

    @property
    def crashed(self) -> bool:
        status = self.status or 0
        return -status in _CRASHES or status - 128 in _CRASHES


@dataclass
class Recording:
    # The command's, as a shell gives it.
    status: int = 0
    interrupted: bool = False
    # What the command started with.
    env: dict[str, str] = field(default_factory=dict)
    calls: list[SeenCall] = field(default_factory=list)


@dataclass
class BuildRecorder:
    new_draft: Callable[[], Path]
    store: Store
    # Either every linker, known by its name, or only this one, with the tests that call it.
    only: OneLinker | None = None
    more_names: Sequence[str] = ()
    keep_probes: bool = False

    def __post_init__(self) -> None:
        self._recording = Recording()
        self._numbers = itertools.count()
        self._running: dict[int, SeenCall] = {}
        self._origins = OriginFinder(Path.cwd(), os.environ) if self.only else None

    def record(self, command: Sequence[str], env: Mapping[str, str]) -> Recording:
        if "=" not in command[0] and not shutil.which(command[0]):
            raise LinkdetError(f"cannot run {command[0]}: no such program")
        recording, only = self._recording, self.only.path if self.only else ""
        with hook.hooked(env, self._watch, self.more_names, only) as recording.env:
            _run(command, recording)
        recording.calls = [seen for seen in recording.calls if not seen.has_inner_link]
        return recording

    def _watch(self, relay: Relay) -> None:
        try:
            call = call_of(relay.pid)
        except (OSError, ValueError):  # the build has stopped it
            return
        above = list(ancestors(call.pid))
        outer = list(filter(None, map(self._running.get, above)))
        if not all(seen.is_script for seen in outer):
            return  # a linker that restarts itself, or a step of its LTO
        seen = SeenCall(next(self._numbers), call)
        try:
            if (linker := self._linker_of(call)) is None:
                return
            self._follow(seen, relay, linker, above, outer)
        except TROUBLE as error:
            seen.error = str(error)
        finally:
            self._running.pop(call.pid, None)
        start = self._recording.env
        own = {name: value for name, value in call.env.items() if value != start.get(name)}
        seen.call = seen.call._replace(env=own)
        self._recording.calls.append(seen)

    def _linker_of(self, call: Call) -> tuple[str, ...] | None:
        """Return the words of the call that name the linker, or None if it is another program."""
        own = self.only.own_words(call) if self.only else 0
        if own is None:
            return None
        own += 2 * (call.args[own : own + 1] == ["-flavor"])
        return (call.program, *call.args[:own])

    def _follow(
        self,
        seen: SeenCall,
        relay: Relay,
        linker: tuple[str, ...],
        above: list[int],
        outer: list[SeenCall],
    ) -> None:
        call = seen.call = seen.call._replace(args=seen.call.args[len(linker) - 1 :])
        source = Source(call.cwd)
        format, arguments = read_command(call.args, source, call.env, linker)
        named = main_output(arguments, format)
        seen.output = named if named in STREAMS else str(source.on_host(named))
        seen.has_inputs = has_inputs(arguments)
        seen.is_query = any(each.name in _NO_LINK for each in arguments)
        if self._origins:
            seen.origin = self._origins.find(call, seen.output, above)
        if seen.is_query or not (seen.has_inputs or self.only):
            return
        for wrapper in outer:
            wrapper.has_inner_link = True
        with open(call.program, "rb") as program:
            seen.is_script = program.read(2) == b"#!"
        self._running[call.pid] = seen
        seen.is_probe = not self.keep_probes and probes.is_probe(seen.output, above)
        if not seen.is_probe:
            self._freeze(seen, linker)
        old_output, started = _version(seen.output), time.monotonic()
        if outcome := relay.run():
            seen.status, seen.seconds = outcome.status, time.monotonic() - started
            seen.wrote_output = seen.output in STREAMS or _version(seen.output) != old_output
        # A test's output may be a sparse file of many gigabytes, and nothing compares with it.
        if seen.frozen and seen.status == 0 and not self.only and _version(seen.output):
            with mapped(Path(seen.output)) as data:
                seen.output_sha256 = hashlib.sha256(data).hexdigest()

    def _freeze(self, seen: SeenCall, linker: tuple[str, ...]) -> None:
        call, draft, store = seen.call, self.new_draft(), self.store
        try:
            seen.frozen = freeze(
                call.args, call.cwd, call.env, draft, linker=linker, store=store, portable=True
            )
            seen.draft = draft
        except TROUBLE as error:
            seen.error = str(error)


def _version(path: str) -> Hashable:
    return version_of(Path(path)) if path not in STREAMS and os.path.isfile(path) else None


def own_environment() -> dict[str, str]:
    """Python sets LC_CTYPE in the C locale, and the build must not inherit that."""
    env = {name: value for name, value in os.environ.items() if name != "LC_CTYPE"}
    given = environment_of(os.getpid())
    return env | {name: given[name] for name in given.keys() & {"LC_CTYPE"}}


def _run(command: Sequence[str], recording: Recording) -> None:
    # Through env, a command that is itself a static linker passes the hook too.
    # Descriptors stay open for make's jobserver.
    build = subprocess.Popen(["env", "--", *command], env=recording.env, close_fds=False)
    try:
        build.wait()
    except Interrupted:
        recording.interrupted = True
        build.terminate()
        try:
            build.wait(_GRACE_SECONDS)
        except subprocess.TimeoutExpired:
            build.kill()
    status = build.wait()
    recording.status = status if status >= 0 else 128 - status
