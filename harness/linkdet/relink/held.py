"""A linker that the preload library holds before its `main`. preload/forks.c is the other side."""

import contextlib
import os
import re
import signal
import socket
import struct
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from linkdet.system import process
from linkdet.system.outcome import Outcome

# With less code than this to load, a fork saves about as much as holding the linker costs.
LEAST_CODE = 32 << 20
# `struct order`, and the room that it has for strings.
_ORDER, _ORDER_BYTES = struct.Struct("4I"), 128 << 10
_STATUS = struct.Struct("i")
_SECONDS_TO_ANSWER = 60
# The loader and the C library have acted on these before the linker is held.
_READ_AT_START = re.compile(r"LD_.*|GLIBC_.*|MALLOC_(?!CONF).*")


class Held:
    """It is started without the link's arguments, folder or request, so no fork can take any of
    those from it unnoticed."""

    def __init__(self, program: str, env: Mapping[str, str]) -> None:
        self._channel, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self._channel.settimeout(_SECONDS_TO_ANSWER)
        self._at_start = _read_at_start(env)
        with theirs:
            env = {**env, "LINKDET_HOLD": "1"}
            self._process = process.start([program], env=env, cwd="/", stdin=theirs.fileno())
        process.spared.add(self._process.pid)
        self.is_alive = True
        if self._status() or not self._is_worth_forking():
            self.release()

    def _is_worth_forking(self) -> bool:
        """A fork would lack the threads that a library has started."""
        with contextlib.suppress(OSError):
            status = Path(f"/proc/{self._process.pid}/status").read_bytes()
            code = sum(map(int, re.findall(rb"^Vm(?:Exe|Lib):\s*(\d+)", status, re.M))) << 10
            return code >= LEAST_CODE and b"\nThreads:\t1\n" in status
        return False

    def _status(self) -> int:
        with contextlib.suppress(OSError, ValueError, struct.error):
            return os.waitstatus_to_exitcode(*_STATUS.unpack(self._channel.recv(_STATUS.size)))
        return -signal.SIGKILL

    def run(
        self,
        argv: Sequence[str],
        *,
        env: Mapping[str, str],
        cwd: str,
        timeout: float,
        umask: int,
        grace: float,
    ) -> Outcome | None:
        """Like `process.run`. Return None if a fork cannot be given all that."""
        strings = [cwd, *argv, *map("=".join, env.items()), ""]
        text = os.fsencode("\0".join(strings))
        if len(text) > _ORDER_BYTES or _read_at_start(env) != self._at_start:
            return None
        order = _ORDER.pack(os.getpid(), umask, len(argv), len(env)) + text
        started, (stdout, stderr), outcome = time.monotonic(), (os.pipe(), os.pipe()), None
        try:
            with contextlib.suppress(ConnectionError):
                self._send(order, [os.open(os.devnull, os.O_RDWR), stdout[1], stderr[1]])
            streams, channel = (stdout[0], stderr[0]), self._channel.fileno()
            outcome = process.watch(streams, channel, self._status, started, timeout, grace)
            return outcome
        finally:
            os.close(stdout[0])
            os.close(stderr[0])
            if not outcome or outcome.status < 0 or outcome.flooded or outcome.lingered:
                self.release()

    def _send(self, order: bytes, streams: list[int]) -> None:
        try:
            socket.send_fds(self._channel, [order], streams)
        finally:
            for stream in streams:
                os.close(stream)

    def release(self) -> None:
        """End it, with any fork that still runs."""
        if self.is_alive:
            self.is_alive = False
            process.spared.discard(self._process.pid)
            with self._channel, self._process:
                process.kill_all(self._process)


def _read_at_start(env: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in env.items() if _READ_AT_START.fullmatch(name)}
