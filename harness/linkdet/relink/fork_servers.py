"""The two ways to hold a linker. Each runs a call as a fork, or returns None if it cannot."""

import contextlib
import os
import re
import struct
from collections.abc import Hashable, Mapping, Sequence
from pathlib import Path

from linkdet.relink.held import Held
from linkdet.system import process
from linkdet.system.outcome import Outcome

# With less code than this to load, the library's forks save about as much as holding costs.
LEAST_CODE = 32 << 20
# `struct order` in preload/forks.c, and the room that it has for strings.
_ORDER, _ORDER_BYTES = struct.Struct("4I"), 128 << 10
# The loader and the C library have acted on these before the linker is held.
_READ_AT_START = re.compile(r"LD_|GLIBC_|MALLOC_(?!CONF)")


class ForkServer:
    def __init__(self) -> None:
        self.held: Held | None = None
        # What the held linker was started with. A call with anything else is no fork of it.
        self._start: Hashable = None

    def _hold(
        self, argv: Sequence[str], env: Mapping[str, str], options: process.RunOptions
    ) -> Held:
        if not (self.held and self.held.is_alive):
            self.held = Held(argv, env, options)
        return self.held

    def _starts_alike(self, start: Hashable) -> bool:
        self._start = start if self._start is None else self._start
        return start == self._start

    def release(self) -> None:
        if self.held:
            self.held.release()


class ByLibrary(ForkServer):
    """The linker is started without the link's arguments, variables or folder. A library that
    takes one of those when it is loaded then makes the first fork differ."""

    # Programs that cannot be held, or load too fast for that to pay.
    declined: set[str] = set()  # noqa: RUF012

    def run(self, program: str, argv: Sequence[str], options: process.RunOptions) -> Outcome | None:
        env = options["env"]
        text = os.fsencode("\0".join([options["cwd"], *argv, *map("=".join, env.items()), ""]))
        at_start = {name: value for name, value in env.items() if _READ_AT_START.match(name)}
        if len(text) > _ORDER_BYTES or not self._starts_alike(frozenset(at_start.items())):
            return None
        before = self.held
        held = self._hold([program], {**at_start, "LINKDET_HOLD": "1"}, {**options, "cwd": "/"})
        if held is not before and not (held.is_alive and _is_worth_forking(held.pid)):
            held.release()
            self.declined.add(program)
            return None
        return held.fork(
            _ORDER.pack(os.getpid(), options["umask"], len(argv), len(env)) + text, options
        )


class ByScheduler(ForkServer):
    """Its forks differ only in their schedules."""

    is_declined = False

    def run(
        self, start: Hashable, argv: Sequence[str], options: process.RunOptions
    ) -> Outcome | None:
        """`start` stands for all else that the linker meets before its entry point."""
        if self.is_declined or not self._starts_alike(start):
            return None
        held = self._hold([argv[0], "--hold", *argv[1:]], options["env"], options)
        self.is_declined = not held.is_alive
        return held.fork(b"\0", options) if held.is_alive else None


def _is_worth_forking(pid: int) -> bool:
    """A fork would lack the threads that a library has started."""
    with contextlib.suppress(OSError):
        status = Path(f"/proc/{pid}/status").read_bytes()
        code = sum(map(int, re.findall(rb"^Vm(?:Exe|Lib):\s*(\d+)", status, re.M))) << 10
        return code >= LEAST_CODE and b"\nThreads:\t1\n" in status
    return False
