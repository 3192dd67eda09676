"""Running a build, and saving each of its links while its inputs still exist."""

import functools
import hashlib
import os
import shutil
import signal
import subprocess
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from linkdet.capture.freeze import Frozen, freeze, read_command
from linkdet.capture.freeze.store import version_of
from linkdet.capture.record import hook, probes
from linkdet.cases.saved.folder import CaseFolder
from linkdet.command.arguments import has_inputs, main_output
from linkdet.command.source import Source
from linkdet.linkers.identify import identify
from linkdet.system.errors import Interrupted, LinkdetError
from linkdet.system.mapping import mapped

CHECKSUM_FILE = "built.sha256"
_GRACE_SECONDS = 10
_CRASHES = {128 + signal.Signals[f"SIG{name}"] for name in ("SEGV", "ABRT", "BUS", "ILL", "FPE")}
_NO_LINK = {"version", "help", "target-help", "run"}
_TROUBLE = (LinkdetError, OSError, ValueError, subprocess.SubprocessError)


@dataclass
class Outcome:
    """What a build gave. Each message names the link that it is about."""

    status: int = 0
    interrupted: bool = False
    cases: list[Path] = field(default_factory=list)
    # How many links were left out on purpose, by reason.
    left_out: Counter[str] = field(default_factory=Counter)
    warnings: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)


@dataclass
class _Link:
    output: str
    is_script: bool
    # A wrapper script stands for the link only if no linker is seen below it.
    has_inner_link: bool = False


class _Recorder:
    def __init__(self, saved: CaseFolder, keep_probes: bool) -> None:
        self.outcome = Outcome()
        self._cases = saved
        self._keep_probes = keep_probes
        self._running: dict[int, _Link] = {}
        self._left_out: list[str] = []
        self._saved: list[tuple[str, Path, Frozen, str]] = []

    def watch(self, pid: int, run_linker: Callable[[], int | None]) -> None:
        try:
            self._watch(hook.call_of(pid), run_linker)
        except _TROUBLE as error:
            if os.path.exists(f"/proc/{pid}/cwd"):  # else the build has stopped this link
                self.outcome.errors.append(f"a link: {error}")
        finally:
            self._running.pop(pid, None)

    def _watch(self, call: hook.Call, run_linker: Callable[[], int | None]) -> None:
        above = list(hook.ancestors(call.pid))
        outer = list(filter(None, map(self._running.get, above)))
        if not all(link.is_script for link in outer):
            return  # a linker that restarts itself, or a step of its LTO
        flavor = call.args[:2] if call.args[:1] == ["-flavor"] else []
        linker, args = (call.program, *flavor), call.args[len(flavor) :]
        source = Source(call.cwd)
        format, arguments = read_command(args, source, call.env, linker)
        if not has_inputs(arguments) or any(each.name in _NO_LINK for each in arguments):
            return
        output = str(source.on_host(main_output(arguments, format)))
        for wrapper in outer:
            wrapper.has_inner_link = True
        with open(call.program, "rb") as program:
            link = self._running[call.pid] = _Link(output, program.read(2) == b"#!")
        if not self._keep_probes and probes.is_probe(output, above):
            run_linker()
            self._left_out += [] if link.has_inner_link else ["configure probe"]
        else:
            self._save(link, call._replace(args=args), linker, run_linker)

    def _save(
        self,
        link: _Link,
        call: hook.Call,
        linker: tuple[str, ...],
        run_linker: Callable[[], int | None],
    ) -> None:
        draft, store, old_output = self._cases.draft(), self._cases.store, _version(link.output)
        frozen: Frozen | Exception
        try:
            frozen = freeze(
                call.args, call.cwd, call.env, draft, linker=linker, store=store, portable=True
            )
        except _TROUBLE as error:
            frozen = error
        status = run_linker()
        if link.has_inner_link:
            return
        if status and status not in _CRASHES:
            self._left_out.append("failed link")
        elif status is None or (status == 0 and _version(link.output) == old_output):
            self._left_out.append("unfinished link")
        elif isinstance(frozen, Exception):
            self.outcome.errors.append(f"{link.output}: {frozen}")
        else:
            if status == 0:
                _write_checksum(link.output, draft)
            self._saved.append((link.output, draft, frozen, call.program))

    def finish(self) -> None:
        """Name the cases now, so that the order of a parallel build does not decide the names."""
        self.outcome.left_out.update(self._left_out)
        for output, draft, frozen, program in sorted(self._saved, key=lambda saved: saved[0]):
            name, kind = os.path.basename(output), _kind_of(program)
            try:
                case = self._cases.publish(draft, name, frozen, kind, f"The link of {output}")
            except _TROUBLE as error:
                self.outcome.errors.append(f"{output}: {error}")
                continue
            self.outcome.cases.append(case)
            if frozen.missing:
                absent = ", ".join(dict.fromkeys(frozen.missing))
                self.outcome.warnings.append(f"{case} may not replay: could not save {absent}")


@functools.cache
def _kind_of(program: str) -> str:
    try:
        return identify(program).kind
    except (LinkdetError, OSError):  # the build made its own linker, and has removed it
        return "unknown"


def _version(path: str) -> Hashable:
    return version_of(Path(path)) if os.path.isfile(path) else None


def _write_checksum(output: str, draft: Path) -> None:
    """Builds strip and patch what they link, so only now can the linker's own result be seen."""
    with mapped(Path(output)) as data:
        digest = hashlib.sha256(data).hexdigest()
    (draft / CHECKSUM_FILE).write_bytes(os.fsencode(f"{digest}  root{output}\n"))


def capture(
    command: Sequence[str], out: Path, linker_names: Sequence[str] = (), keep_probes: bool = False
) -> Outcome:
    if "=" not in command[0] and not shutil.which(command[0]):
        raise LinkdetError(f"cannot run {command[0]}: no such program")
    with CaseFolder(out) as saved:
        recorder = _Recorder(saved, keep_probes)
        with hook.hooked(_own_environment(), recorder.watch, linker_names) as env:
            _run(command, env, recorder.outcome)
        recorder.finish()
    return recorder.outcome


def _own_environment() -> dict[str, str]:
    """Python sets LC_CTYPE in the C locale, and the build must not inherit that."""
    env = {name: value for name, value in os.environ.items() if name != "LC_CTYPE"}
    given = hook.environment_of(os.getpid())
    return env | {name: given[name] for name in given.keys() & {"LC_CTYPE"}}


def _run(command: Sequence[str], env: dict[str, str], outcome: Outcome) -> None:
    # Through env, a command that is itself a static linker passes the hook too.
    # Descriptors stay open for make's jobserver.
    build = subprocess.Popen(["env", "--", *command], env=env, close_fds=False)
    try:
        build.wait()
    except Interrupted:
        outcome.interrupted = True
        build.terminate()
        try:
            build.wait(_GRACE_SECONDS)
        except subprocess.TimeoutExpired:
            build.kill()
    status = build.wait()
    outcome.status = status if status >= 0 else 128 - status
