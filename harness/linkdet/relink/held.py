"""A linker that is held before its `main`, and forked. native/common/orders.c is the other side."""

import contextlib
import os
import signal
import socket
import struct
import time
from collections.abc import Mapping, Sequence

from linkdet.system import process
from linkdet.system.outcome import Outcome

_STATUS = struct.Struct("i")


class Held:
    def __init__(
        self, argv: Sequence[str], env: Mapping[str, str], options: process.RunOptions
    ) -> None:
        """Start `argv` with `options`. It is not alive afterwards if it cannot be held."""
        self._channel, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self._channel.settimeout(options["timeout"])
        with theirs:
            self._process = process.start(
                argv, env=env, cwd=options["cwd"], umask=options["umask"], stdin=theirs.fileno()
            )
        self.pid, self.is_alive = self._process.pid, True
        process.spared.add(self.pid)
        is_ready = False
        try:
            is_ready = not self._status()
        finally:
            if not is_ready:
                self.release()

    def _status(self) -> int:
        with contextlib.suppress(OSError, ValueError, struct.error):
            return os.waitstatus_to_exitcode(*_STATUS.unpack(self._channel.recv(_STATUS.size)))
        return -signal.SIGKILL

    def fork(self, order: bytes, options: process.RunOptions) -> Outcome:
        started, outcome = time.monotonic(), None
        streams, theirs = zip(os.pipe(), os.pipe(), strict=True)
        try:
            self._send(order, [os.open(os.devnull, os.O_RDWR), *theirs])
            limits = started, options["timeout"], options["grace"]
            outcome = process.watch(streams, self._channel.fileno(), self._status, *limits)
            return outcome
        finally:
            for stream in streams:
                os.close(stream)
            if not outcome or outcome.status < 0 or outcome.flooded or outcome.lingered:
                self.release()

    def _send(self, order: bytes, streams: list[int]) -> None:
        """If it has died, the link ends as if it had been killed."""
        with contextlib.suppress(ConnectionError):
            socket.send_fds(self._channel, [order], streams)
        for stream in streams:
            os.close(stream)

    def release(self) -> None:
        """End it, with any fork that still runs."""
        if self.is_alive:
            self.is_alive = False
            process.spared.discard(self.pid)
            with self._channel, self._process:
                process.kill_all(self._process)
