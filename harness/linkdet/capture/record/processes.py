"""What /proc tells about the processes that led to a link."""

import contextlib
import os
import re
import resource
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from linkdet.system.process import parent_of

_INTERPRETER = re.compile(r"(ba|da|k|z|a)?sh|perl[\d.]*|python[\d.]*")


class Process(NamedTuple):
    pid: int
    words: list[str]
    cwd: str


def words_of_process(pid: int, file: str = "cmdline") -> list[str]:
    return os.fsdecode(Path(f"/proc/{pid}/{file}").read_bytes()).split("\0")[:-1]


def environment_of(pid: int) -> dict[str, str]:
    entries = (entry.partition("=") for entry in words_of_process(pid, "environ"))
    return {name: value for name, _, value in entries}


def has_lower_limits(pid: int) -> bool:
    """Whether the process has less memory, stack, files or time than linkdet itself."""
    for name in ("AS", "DATA", "STACK", "FSIZE", "NOFILE", "NPROC", "CPU"):
        which = getattr(resource, f"RLIMIT_{name}")
        with contextlib.suppress(OSError):
            its, own = resource.prlimit(pid, which)[0], resource.getrlimit(which)[0]
            if its != resource.RLIM_INFINITY and (own == resource.RLIM_INFINITY or its < own):
                return True
    return False


def ancestors(pid: int) -> Iterator[int]:
    """Yield the processes above `pid`, up to the first that linkdet started."""
    with contextlib.suppress(OSError):
        while True:
            pid = parent_of(pid)
            if pid in (0, 1, os.getpid()):
                return
            yield pid


def process_of(pid: int) -> Process | None:
    with contextlib.suppress(OSError):
        if words := words_of_process(pid):
            return Process(pid, words, os.readlink(f"/proc/{pid}/cwd"))
    return None


def script_name(words: list[str]) -> str | None:
    """Return the script that a command line gives to a shell, Perl or Python."""
    if not _INTERPRETER.fullmatch(os.path.basename(words[0])):
        return None
    rest = iter(words[1:])
    for word in rest:
        if not word.startswith(("-", "+")):
            return word
        if re.fullmatch(r"-[a-zA-Z]*c[a-z]*|-m.*", word):
            break
        if re.fullmatch(r"[-+][a-z]*o", word):  # as in -o pipefail
            next(rest, None)
    return None


def script_of(process: Process) -> str | None:
    """Return the absolute path of the process's script, although it may have changed its folder."""
    if not (name := script_name(process.words)):
        return None
    places = [os.path.join(process.cwd, name)]
    with contextlib.suppress(OSError):
        # The folder that it was started in. A shell also keeps its script open.
        places.insert(0, os.path.join(environment_of(process.pid).get("PWD", "/"), name))
        open_files = map(os.path.realpath, Path(f"/proc/{process.pid}/fd").iterdir())
        places[:0] = (path for path in open_files if Path(path).name == Path(name).name)
    return next((os.path.abspath(path) for path in places if os.path.isfile(path)), None)


def thread_that_started(child: int, pid: int) -> str | None:
    """Return the name of the thread of `pid` that started `child`, if it has one of its own."""
    with contextlib.suppress(OSError):
        for task in Path(f"/proc/{pid}/task").iterdir():
            with contextlib.suppress(OSError):  # the thread has ended
                if str(child) in (task / "children").read_text().split():
                    name = (task / "comm").read_bytes()
                    is_own = name != Path(f"/proc/{pid}/comm").read_bytes()
                    return os.fsdecode(name).strip() if is_own else None
    return None
