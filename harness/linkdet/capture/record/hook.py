"""Seeing every linker that a build starts: the listener at the other end of native/relay.c."""

import contextlib
import hashlib
import os
import platform
import re
import shutil
import socket
import struct
import subprocess
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from linkdet.system.errors import LinkdetError
from linkdet.system.folders import cache_folder, filling

LINKER_NAMES = (
    *("ld", "ld.*", "ld-[0-9]*", "*-ld", "*-ld.*", "*-ld-[0-9]*", "ld64", "ld64.*"),
    *("lld", "lld-*", "*-lld", "mold", "mold-[0-9]*", "wild", "qld"),
)
_NATIVE = Path(__file__).with_name("native")
# A socket's path holds 107 bytes.
_SHORT_PATH = re.compile(r"[\w./-]{1,60}", re.A)


class Call(NamedTuple):
    pid: int
    program: str
    args: list[str]
    cwd: str
    env: dict[str, str]


# Gets the id of a relay, and a function that runs its linker and returns the exit status (None if
# it was stopped). The build waits for the watcher. A linker that it did not run starts afterwards.
Watcher = Callable[[int, Callable[[], int | None]], None]


def words_of_process(pid: int, file: str = "cmdline") -> list[str]:
    return os.fsdecode(Path(f"/proc/{pid}/{file}").read_bytes()).split("\0")[:-1]


def environment_of(pid: int) -> dict[str, str]:
    entries = (entry.partition("=") for entry in words_of_process(pid, "environ"))
    return {name: value for name, _, value in entries}


def call_of(relay: int) -> Call:
    _, program, _, *args = words_of_process(relay)
    cwd = os.readlink(f"/proc/{relay}/cwd")
    return Call(relay, os.path.join(cwd, program), args, cwd, environment_of(relay))


def ancestors(pid: int) -> Iterator[int]:
    """Yield the processes above `pid`, up to the build's first."""
    with contextlib.suppress(OSError):
        while True:
            pid = int(Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[1])
            if pid in (0, 1, os.getpid()):
                return
            yield pid


@contextlib.contextmanager
def hooked(
    env: Mapping[str, str], watcher: Watcher, more_names: Sequence[str] = ()
) -> Iterator[dict[str, str]]:
    """Give the environment under which each linker is shown to `watcher`, in its own thread."""
    parent = None if _SHORT_PATH.fullmatch(tempfile.gettempdir()) else "/tmp"
    with (
        tempfile.TemporaryDirectory(prefix="linkdet-", dir=parent) as folder,
        socket.socket(socket.AF_UNIX) as listener,
    ):
        built = _built(cache_folder(Path(folder)))
        library, relay = built / "hook", built / "relay"
        # The cache is the better place, as a compiler's daemon may outlive this folder.
        if re.search(r"[\s:$]", str(library)):
            library = Path(shutil.copy(library, folder))
        listener.bind(f"{folder}/socket")
        listener.listen(socket.SOMAXCONN)
        accepting = threading.Thread(target=_accept, args=(listener, watcher))
        accepting.start()
        try:
            yield {
                **env,
                "LD_PRELOAD": _joined(env.get("LD_PRELOAD"), str(library)),
                # For programs whose own defaults replace those in the library.
                "ASAN_OPTIONS": _joined(env.get("ASAN_OPTIONS"), "verify_asan_link_order=0"),
                "LINKDET_CAPTURE_SOCKET": listener.getsockname(),
                "LINKDET_CAPTURE_RELAY": str(relay),
                "LINKDET_CAPTURE_NAMES": "/".join([*LINKER_NAMES, *more_names, ""]),
            }
        finally:
            listener.shutdown(socket.SHUT_RDWR)
            accepting.join()


def _built(cache: Path) -> Path:
    sources = b"".join(path.read_bytes() for path in sorted(_NATIVE.glob("*.[ch]")))
    key = hashlib.sha256(sources + repr((os.uname().machine, platform.libc_ver())).encode())
    folder = cache / f"capture-{key.hexdigest()[:16]}"
    if folder.is_dir():
        return folder
    if not (compiler := next(filter(None, map(shutil.which, ("cc", "gcc", "clang"))), None)):
        raise LinkdetError("capturing needs a C compiler: put cc, gcc or clang on PATH")
    with filling(folder) as draft:
        for name, flags in {"hook": ["-shared", "-fPIC", "-ldl"], "relay": []}.items():
            command = [compiler, "-O1", f"{_NATIVE}/{name}.c", "-o", f"{draft}/{name}", *flags]
            done = subprocess.run(command, capture_output=True, text=True, errors="replace")
            if done.returncode:
                raise LinkdetError(f"{compiler} cannot build the capture hook:\n{done.stderr}")
    return folder


def _joined(old: str | None, new: str) -> str:
    return f"{old}:{new}" if old else new


def _accept(listener: socket.socket, watcher: Watcher) -> None:
    serving: dict[threading.Thread, socket.socket] = {}
    with contextlib.suppress(OSError):  # how shutdown ends the wait
        while True:
            connection, _ = listener.accept()
            thread = threading.Thread(target=_serve, args=(connection, watcher))
            serving = {each: serving[each] for each in serving if each.is_alive()}
            serving[thread] = connection
            thread.start()
    # Relays still in the queue would wait for ever, and links that outlive the build are not its.
    listener.close()
    for thread, connection in serving.items():
        with contextlib.suppress(OSError):
            connection.shutdown(socket.SHUT_RDWR)
        thread.join()


def _serve(connection: socket.socket, watcher: Watcher) -> None:
    def run_linker() -> int | None:
        try:
            connection.send(b"\0")
            return connection.recv(1)[0]
        except (OSError, IndexError):
            return None

    with connection:
        credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
        watcher(struct.unpack("3i", credentials)[0], run_linker)
