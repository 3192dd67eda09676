"""Running a build or a test suite, and freezing each of its links while the inputs still exist."""

import itertools
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from linkdet.capture.freeze import Frozen, freeze, read_command
from linkdet.capture.freeze.mirror import STREAMS
from linkdet.capture.freeze.store import Store
from linkdet.capture.record import hook, probes
from linkdet.capture.record.listener import Call, Relay
from linkdet.capture.record.one_linker import OneLinker
from linkdet.capture.record.origin import Origin, OriginFinder
from linkdet.capture.record.outputs import BUILT, Outputs, Written, version
from linkdet.capture.record.processes import ancestors, environment_of, has_lower_limits
from linkdet.command.arguments import Argument, has_inputs, main_output
from linkdet.command.caches import cache_folder
from linkdet.command.options import Role
from linkdet.command.source import Source
from linkdet.system.digests import file_digest
from linkdet.system.errors import Interrupted, LinkdetError
from linkdet.system.folders import scratch_folder

_GRACE_SECONDS = 10
_ROOM_FOR_OUTPUTS = 1 << 30
_ENGLISH = re.compile(r"$|C\b|POSIX|en")
_CRASHES = {signal.Signals[f"SIG{name}"] for name in ("SEGV", "ABRT", "BUS", "ILL", "FPE")}
# Options with which a linker links nothing. `mold -run` only starts a command that may link.
_NO_LINK = {"version", "help", "target-help", "run"}
TROUBLE = (LinkdetError, OSError, ValueError, RecursionError, subprocess.SubprocessError)


@dataclass
class SeenCall:
    """A call of a linker, and what became of it."""

    number: int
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
    # What a test's call wrote, by the names that its copy gives the files.
    written: dict[str, Written] = field(default_factory=dict)
    # Why a faithful linker may give the copy another result than it gave this call.
    not_comparable: str | None = None
    # The real path of its LTO cache, if it has one.
    cache: str = ""
    is_script: bool = False
    # A wrapper script stands for the link only if no linker is seen below it.
    has_inner_link: bool = False

    @property
    def lost_its_reader(self) -> bool:
        """Whether a closed pipe ended it, as in `ld -M ... | grep -q`. That is no failure."""
        return self.status in (-signal.SIGPIPE, 128 + signal.SIGPIPE)

    @property
    def crashed(self) -> bool:
        status = self.status or 0
        return -status in _CRASHES or status - 128 in _CRASHES


@dataclass
class Recording:
    # The command's exit status, as a shell gives it.
    status: int = 0
    interrupted: bool = False
    # What the command started with.
    env: dict[str, str] = field(default_factory=dict)
    calls: list[SeenCall] = field(default_factory=list)
    # With `BuildRecorder.only`: the variables that the linker asked the C library for.
    asked: set[str] = field(default_factory=set)


@dataclass
class BuildRecorder:
    new_draft: Callable[[], Path]
    store: Store
    # The one linker whose tests are recorded. Without it, every linker is, known by its name.
    only: OneLinker | None = None
    more_names: Sequence[str] = ()
    keep_probes: bool = False

    def __post_init__(self) -> None:
        self._recording = Recording()
        self._numbers = itertools.count()
        self._running: dict[int, SeenCall] = {}
        # With `only`: each running call, and the paths that it writes.
        self._writing: dict[int, tuple[SeenCall, set[str]]] = {}
        self._room = _ROOM_FOR_OUTPUTS
        self._origins = OriginFinder(Path.cwd(), os.environ) if self.only else None

    def record(self, command: Sequence[str], env: Mapping[str, str]) -> Recording:
        if "=" not in command[0] and not shutil.which(command[0]):
            # The error of a test command goes into the report, and its words may hold a secret.
            name = "the first word of the test command" if self.only else command[0]
            raise LinkdetError(f"cannot run {name}: no such program")
        recording, only = self._recording, self.only.path if self.only else ""
        with scratch_folder() as scratch:
            self._asked = scratch / "asked"
            with hook.hooked(env, self._watch, self.more_names, only) as recording.env:
                _run(command, recording)
            recording.asked = hook.names_asked(self._asked)
        recording.calls = [seen for seen in recording.calls if not seen.has_inner_link]
        return recording

    def _watch(self, call: Call, relay: Relay) -> None:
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
            self._writing.pop(call.pid, None)
        # Thousands of calls share their strings. Only a test's variables are needed later.
        env = {sys.intern(name): sys.intern(value) for name, value in call.env.items()}
        seen.call = seen.call._replace(env=env if self.only else {})
        self._recording.calls.append(seen)

    def _linker_of(self, call: Call) -> tuple[str, ...] | None:
        """Return the words of the call that name the linker, or None if it is another program."""
        own = self.only.own_words(call) if self.only else 0
        if own is None:
            return None
        if call.args[own : own + 1] == ["-flavor"]:
            own += 2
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
        seen.has_inputs, seen.cache = has_inputs(arguments), cache_folder(arguments, source.cwd)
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
        outputs = self._prepare_comparison(seen, arguments, source) if self.only else None
        old_output, started = version(seen.output), time.monotonic()
        if outcome := relay.run({hook.ASKED_VARIABLE: str(self._asked)} if self.only else {}):
            seen.status, seen.seconds = outcome.status, time.monotonic() - started
            seen.wrote_output = seen.output in STREAMS or version(seen.output) != old_output
        if seen.status != 0:
            return
        if outputs:
            self._keep(seen, outputs)
        elif seen.frozen and version(seen.output):
            seen.output_sha256 = file_digest(seen.output)

    def _prepare_comparison(
        self, seen: SeenCall, arguments: list[Argument], source: Source
    ) -> Outputs | None:
        if not seen.frozen:
            return None
        outputs = Outputs(seen.output, arguments, source, seen.frozen)
        seen.not_comparable = _what_the_copy_lacks(seen, arguments, outputs)
        self._writing[seen.call.pid] = seen, outputs.paths
        for other, paths in list(self._writing.values()):
            if other is not seen and not other.has_inner_link and paths & outputs.paths:
                seen.not_comparable = other.not_comparable = "another call wrote the same file"
        return outputs

    def _keep(self, seen: SeenCall, outputs: Outputs) -> None:
        assert seen.draft
        try:
            seen.written = outputs.keep(seen.draft, self.store, self._room)
        except (LinkdetError, OSError) as error:
            seen.not_comparable = f"its outputs were not kept: {error}"
        kept = (path.stat() for path in (seen.draft / BUILT).rglob("*") if path.is_file())
        self._room -= sum(status.st_size for status in kept if status.st_nlink == 1)

    def _freeze(self, seen: SeenCall, linker: tuple[str, ...]) -> None:
        call, draft, store = seen.call, self.new_draft(), self.store
        try:
            seen.frozen = freeze(
                call.args, call.cwd, call.env, draft, linker=linker, store=store, portable=True
            )
            seen.draft = draft
        except TROUBLE as error:
            seen.error = str(error)


def _what_the_copy_lacks(seen: SeenCall, arguments: list[Argument], outputs: Outputs) -> str | None:
    call = seen.call
    if os.path.isdir(seen.cache) and os.listdir(seen.cache):
        return "its cache was not empty"
    if dropped := [each.name for each in arguments if each.role is Role.RUN_ONLY]:
        return f"the option {dropped[0]} was left out"
    for path in outputs.paths:
        is_closed = os.path.exists(path) and not (os.path.isfile(path) and os.access(path, os.W_OK))
        if is_closed or not os.access(f"{os.path.dirname(path)}/.", os.W_OK):
            return "an output was no plain file that can be written"
    if has_lower_limits(call.pid):
        return "the test lowered its limits"
    # GNU ld translates its map file, which would be a second output.
    locales = (call.env.get(name, "") for name in ("LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG"))
    if len(outputs.paths) > 1 and not all(map(_ENGLISH.match, locales)):
        return "it ran in another language"
    return None


def own_environment() -> dict[str, str]:
    """This process's variables, without the LC_CTYPE that Python adds in the C locale."""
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
