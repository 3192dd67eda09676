"""The recorder: each call of a linker waits in native/relay.c until a watcher here has seen it.

There are two ways to put the relay in a linker's place. In a build, `hook` diverts the calls. For
a case's own links, `stage` gives the driver a folder in which every linker is the relay.
"""

import contextlib
import os
import socket
import struct
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from linkdet.capture.record.processes import environment_of, words_of_process
from linkdet.system.outcome import Outcome
from linkdet.system.process import Stream

SOCKET_VARIABLE = "LINKDET_CAPTURE_SOCKET"
# As in relay.c.
_HEADER = struct.Struct("ii")
_ENDED, _STDOUT, _STDERR, _RUN, _OBSERVE = range(5)


class Call(NamedTuple):
    # The process of the relay.
    pid: int
    program: str
    args: list[str]
    cwd: str
    env: dict[str, str]


class Relay:
    """A call that waits. `run` and `observe` return None if it was stopped."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
        self.pid: int = struct.unpack("3i", credentials)[0]

    def run(self, more: Mapping[str, str]) -> Outcome | None:
        """Let the linker run as its caller meant it to, with `more` variables."""
        return self._order(_RUN, more)

    def observe(self, env: Mapping[str, str], args: Sequence[str]) -> Outcome | None:
        """Run it with `env` and `args`, keep its messages, and wait for its children."""
        return self._order(_OBSERVE, env, "", *args)

    def _order(self, kind: int, env: Mapping[str, str], *rest: str) -> Outcome | None:
        body = os.fsencode("".join(f"{each}\0" for each in (*map("=".join, env.items()), *rest)))
        streams = {_STDOUT: Stream(), _STDERR: Stream()}
        with contextlib.suppress(OSError, struct.error), self._connection.makefile("rb") as answer:
            self._connection.sendall(_HEADER.pack(kind, len(body)) + body)
            while True:
                kind, number = _HEADER.unpack(answer.read(_HEADER.size))
                if kind == _ENDED:
                    status = os.waitstatus_to_exitcode(number)
                    return Outcome(status, streams[_STDOUT].value(), streams[_STDERR].value())
                streams[kind].add(answer.read(number))
        return None


# The linker's caller waits for the watcher. If that does not run the linker, it starts afterwards.
Watcher = Callable[[Call, Relay], None]


@contextlib.contextmanager
def listening(path: Path, watcher: Watcher) -> Iterator[None]:
    """Show `watcher` each relay whose SOCKET_VARIABLE is `path`, in a thread of its own."""
    with socket.socket(socket.AF_UNIX) as listener:
        # By way of its folder, because an address holds only 107 bytes.
        folder = os.open(path.parent, os.O_PATH)
        try:
            listener.bind(f"/proc/self/fd/{folder}/{path.name}")
        finally:
            os.close(folder)
        listener.listen(socket.SOMAXCONN)
        accepting = threading.Thread(target=_accept, args=(listener, watcher), daemon=True)
        accepting.start()
        try:
            yield
        finally:
            listener.shutdown(socket.SHUT_RDWR)
            accepting.join()
            path.unlink(missing_ok=True)


def _accept(listener: socket.socket, watcher: Watcher) -> None:
    serving: dict[threading.Thread, socket.socket] = {}
    with contextlib.suppress(OSError):  # how shutdown ends the wait
        while True:
            connection, _ = listener.accept()
            thread = threading.Thread(target=_serve, args=(connection, watcher))
            serving = {each: serving[each] for each in serving if each.is_alive()}
            serving[thread] = connection
            thread.start()
    # Let go of every relay: those in the queue would wait for ever, and others outlive the build.
    listener.close()
    for thread, connection in serving.items():
        with contextlib.suppress(OSError):
            connection.shutdown(socket.SHUT_RDWR)
        thread.join()


def _serve(connection: socket.socket, watcher: Watcher) -> None:
    with connection:
        relay = Relay(connection)
        try:
            _, program, _, *args = words_of_process(relay.pid)
            cwd, env = os.readlink(f"/proc/{relay.pid}/cwd"), environment_of(relay.pid)
        except (OSError, ValueError):  # its caller has stopped it
            return
        watcher(Call(relay.pid, os.path.join(cwd, program), args, cwd, env), relay)
