"""Running an untrusted program: bounded time, bounded output, and nothing left running."""

import contextlib
import ctypes
import hashlib
import os
import resource
import select
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TypedDict

from linkdet.system.errors import LinkdetError
from linkdet.system.landlock import Domain
from linkdet.system.outcome import FLOOD_BYTES, Outcome

KEPT_BYTES = 8 << 20
_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36
# This system call has one number on every processor. Linux has had it since 5.3.
_SYS_PIDFD_OPEN = 434
_LIBC = ctypes.CDLL(None, use_errno=True)
_PIPE_BYTES = 1 << 16
_adopts_orphans = False
_domain: Domain | None = None
# Children that wait for work between links, and are not to be killed as leftovers.
# Telling them from other children needs a kernel that has the file CHILDREN.
spared: set[int] = set()
CHILDREN = "/proc/thread-self/children"


class RunOptions(TypedDict):
    """The keyword arguments of `run`."""

    env: Mapping[str, str]
    cwd: str
    timeout: float
    umask: int
    grace: float | None


class Stream:
    """The start of what a pipe carried, and a digest that stands for the rest."""

    def __init__(self) -> None:
        self.size = 0
        self._start = bytearray()
        self._rest = hashlib.sha256()

    def add(self, chunk: bytes) -> None:
        room = max(KEPT_BYTES - self.size, 0)
        self._start += chunk[:room]
        self._rest.update(chunk[room:])
        self.size += len(chunk)

    def value(self) -> bytes:
        if self.size <= KEPT_BYTES:
            return bytes(self._start)
        return bytes(self._start) + f"\n[the rest: {self._rest.hexdigest()}]\n".encode()


def contain() -> None:
    """Make this process responsible for all its descendants. `run` then kills any that stay.

    Only for a process whose children all come from `run`.
    """
    global _adopts_orphans
    _adopts_orphans = True
    _LIBC.prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    _set_soft_limit(resource.RLIMIT_CORE, 0)


@contextlib.contextmanager
def contained() -> Iterator[None]:
    """Like `contain`, but only for a while: for a process that has workers at other times."""
    global _adopts_orphans
    file_size = resource.getrlimit(resource.RLIMIT_FSIZE)
    contain()
    try:
        yield
    finally:
        _adopts_orphans = False
        _LIBC.prctl(_PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0)
        resource.setrlimit(resource.RLIMIT_FSIZE, file_size)


@contextlib.contextmanager
def ending_orphans() -> Iterator[None]:
    """At the end of the block, kill every descendant that was started in it and still runs."""
    earlier = _children()
    _LIBC.prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    try:
        yield
    finally:
        # Each one's own children become ours as it dies.
        while orphans := _children() - earlier:
            for pid in orphans:
                with contextlib.suppress(OSError):
                    os.kill(pid, signal.SIGKILL)
                    os.waitpid(pid, 0)
        _LIBC.prctl(_PR_SET_CHILD_SUBREAPER, int(_adopts_orphans), 0, 0, 0)


def _children() -> set[int]:
    found = set()
    # Not a glob, which itself fails when any process of the machine ends at the wrong moment.
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        with contextlib.suppress(OSError):
            if parent_of(pid) == os.getpid():
                found.add(pid)
    return found


def parent_of(pid: int) -> int:
    """Raises OSError if the process has ended."""
    return int(Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[1])


def signal_when_parent_ends(number: int) -> None:
    _LIBC.prctl(_PR_SET_PDEATHSIG, number, 0, 0, 0)


def limit_file_size(size: int) -> None:
    if _adopts_orphans:
        _set_soft_limit(resource.RLIMIT_FSIZE, size)


@contextlib.contextmanager
def soft_limits(limits: Mapping[int, int]) -> Iterator[None]:
    """Set limits for the programs that are started meanwhile. Each is cut to its hard limit."""
    before = {which: resource.getrlimit(which) for which in limits}
    try:
        for which, value in limits.items():
            _set_soft_limit(which, value)
        yield
    finally:
        for which, pair in before.items():
            resource.setrlimit(which, pair)


@contextlib.contextmanager
def within(domain: Domain | None) -> Iterator[None]:
    """Put the programs that are started meanwhile in a Landlock domain."""
    global _domain
    _domain = domain
    try:
        yield
    finally:
        _domain = None


def _set_soft_limit(which: int, value: int) -> None:
    hard = resource.getrlimit(which)[1]
    resource.setrlimit(which, (value if hard < 0 else min(value, hard), hard))


def run(
    argv: Sequence[str | Path],
    *,
    env: Mapping[str, str],
    cwd: str | Path,
    timeout: float,
    umask: int = 0o022,
    grace: float | None = None,
) -> Outcome:
    """Run to the end. Some linkers exit before their worker does; it gets `grace` seconds more."""
    started = time.monotonic()
    try:
        child = start(argv, env=env, cwd=cwd, umask=umask)
    except (OSError, ValueError) as error:
        return Outcome(127, stderr=f"cannot start {argv[0]}: {error}".encode(errors="replace"))
    assert child.stdout and child.stderr
    with child, open(_open_pidfd(child.pid), "rb", buffering=0) as exit_signal:
        try:
            streams = child.stdout.fileno(), child.stderr.fileno()
            return watch(streams, exit_signal.fileno(), child.wait, started, timeout, grace)
        finally:
            kill_all(child)


def start(
    argv: Sequence[str | Path],
    *,
    env: Mapping[str, str],
    cwd: str | Path,
    umask: int = 0o022,
    stdin: int = subprocess.DEVNULL,
) -> "subprocess.Popen[bytes]":
    def spawn() -> "subprocess.Popen[bytes]":
        return subprocess.Popen(
            argv,
            env=env,
            cwd=cwd,
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            bufsize=0,
            umask=umask,
            start_new_session=True,
        )

    return _domain.call(spawn) if _domain else spawn()


def _open_pidfd(pid: int) -> int:
    """`os.pidfd_open`, which Pythons that were built for old systems (conda-forge's) lack."""
    descriptor: int = _LIBC.syscall(_SYS_PIDFD_OPEN, pid, 0)
    if descriptor < 0:
        why = os.strerror(ctypes.get_errno())
        raise LinkdetError(f"cannot watch a process ({why}); linkdet needs Linux 5.3 or later")
    return descriptor


def watch(
    streams: Sequence[int],
    exit_signal: int,
    status: Callable[[], int],
    started: float,
    timeout: float,
    grace: float | None,
) -> Outcome:
    """Collect a program's output until it and all its children have ended, or time is up.

    `exit_signal` can be read when the program has ended, and `status` then tells how.
    """
    stdout, stderr = Stream(), Stream()
    pipes = dict(zip(streams, (stdout, stderr), strict=True))
    waiting = select.poll()
    for pipe in (*pipes, exit_signal):
        waiting.register(pipe, select.POLLIN)
    outcome = Outcome(-signal.SIGKILL)
    deadline, ended, nap = started + timeout, False, 0.00005
    while not ended or pipes or _has_children():
        left = max(deadline - time.monotonic(), 0)
        ready = waiting.poll(min(left, 60) * 1000) if pipes or not ended else []
        now = time.monotonic()
        for pipe, _ in ready:
            if pipe == exit_signal:
                ended, outcome.ended_at = True, time.time_ns()
                outcome.status, outcome.seconds = status(), now - started
                deadline = now + (2 + outcome.seconds if grace is None else grace)
            elif chunk := os.read(pipe, _PIPE_BYTES):
                pipes[pipe].add(chunk)
                continue
            pipes.pop(pipe, None)
            waiting.unregister(pipe)
        outcome.flooded = stdout.size + stderr.size > FLOOD_BYTES
        if (not left and now > deadline) or outcome.flooded:
            outcome.timed_out = not (ended or outcome.flooded)
            outcome.lingered = ended
            break
        if not ready and ended and not pipes:
            # Only children are left, and nothing signals their end.
            time.sleep(nap)
            nap = min(nap * 2, 0.02)
    outcome.seconds = outcome.seconds or time.monotonic() - started
    outcome.stdout, outcome.stderr = stdout.value(), stderr.value()
    return outcome


def _has_children() -> bool:
    """Collect the orphans that have ended, and tell whether any is left."""
    try:
        while _adopts_orphans and os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return False
    if _adopts_orphans and spared:
        with open(CHILDREN, "rb", buffering=0) as children:
            return not spared.issuperset(map(int, children.read().split()))
    return _adopts_orphans


def kill_all(child: "subprocess.Popen[bytes]") -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(child.pid, signal.SIGKILL)
    child.wait()
    with contextlib.suppress(ChildProcessError):
        while _adopts_orphans:
            os.waitpid(-child.pid, 0)
    while _has_children():
        # These left the process group. Each one's own children become ours as it dies.
        for pid in _children() - spared:
            with contextlib.suppress(OSError):
                os.kill(pid, signal.SIGKILL)
        time.sleep(0.001)
