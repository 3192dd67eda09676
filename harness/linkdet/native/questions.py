"""Reading the notes of common/questions.c: what the linker asked of its machine in one link."""

import fcntl
import itertools
import locale
import os
import re
import resource
import termios
import time
from collections.abc import Callable, Iterator

_MOST_BYTES = 16 << 20
# As in common/control.h: the linker has asked something without the preload library seeing it.
PAST_LIBRARY = "past the library"
# Known to ask nothing of the machine, unlike the other requests of the same calls: flags and locks
# of files, names of threads, handlers for a stack overflow, and the bytes that wait in a pipe.
_PLAIN_WORK = re.compile(
    r"fcntl (\d|1\d|3[678]|1030|1031|1033|1034)|prctl (1|4|15|38|41|1398164801|1499557217)"
    r"|sigaction (7|11)|ioctl (21537|21585|21531)"
)
# glibc may read this file when a thread frees memory, so the note comes by chance.
_BY_MALLOC = "-f/proc/sys/vm/overcommit_memory"
# One call or variable answers two questions, of which `machine` varies only the first.
_ALSO = {"uname": "uname machine"} | dict.fromkeys(
    ("MAKEFLAGS", "MFLAGS", "CARGO_MAKEFLAGS"), "jobserver"
)
# Other names for one question. A call's bare name stands for that call with any detail.
_SAME = {
    "getpagesize": "sysconf _SC_PAGESIZE",
    "ioctl 2150388778": "ioctl TCGETS",
    "sigaction": "sigaction",
}
_CACHES = itertools.product(
    ("1_ICACHE", "1_DCACHE", "2_CACHE", "3_CACHE"), ("SIZE", "ASSOC", "LINESIZE")
)


def _constants(module: object, pattern: str) -> dict[int, str]:
    names = sorted(filter(re.compile(pattern).fullmatch, dir(module)), reverse=True)
    return {getattr(module, name): name for name in names}


# The names of the numbers that say what exactly a call asks.
_DETAILS = {
    "getrlimit": _constants(resource, r"RLIMIT_\w+"),
    "fcntl": _constants(fcntl, r"F_GET\w+"),
    "setlocale": _constants(locale, r"LC_\w+"),
    "ioctl": _constants(termios, r"(TCGET|TIOC|FIO)[A-Z]+"),
    "clock_gettime": _constants(time, r"CLOCK_\w+")
    | {5: "CLOCK_REALTIME_COARSE", 6: "CLOCK_MONOTONIC_COARSE"},
    "sysconf": {number: f"_{name}" for name, number in os.sysconf_names.items()}
    | {os.sysconf_names["SC_PAGESIZE"]: "_SC_PAGESIZE", 249: "_SC_MINSIGSTKSZ", 250: "_SC_SIGSTKSZ"}
    | {185 + at: f"_SC_LEVEL{cache}_{what}" for at, (cache, what) in enumerate(_CACHES)},
    "pathconf": {number: f"_{name}" for name, number in os.pathconf_names.items()},
    "getauxval": {6: "AT_PAGESZ", 15: "AT_PLATFORM", 16: "AT_HWCAP", 23: "AT_SECURE"}
    | {25: "AT_RANDOM", 26: "AT_HWCAP2", 31: "AT_EXECFN", 33: "AT_SYSINFO_EHDR"}
    | {51: "AT_MINSIGSTKSZ"},
}


def read_questions(path: str, file_name: Callable[[str], str | None]) -> dict[str, bool]:
    """Tell for each question whether it went through the helper that gives the answers.

    `file_name` gives the question that a path stands for, if it is one.
    """
    with open(path, "rb") as file:
        notes = os.fsdecode(file.read(_MOST_BYTES)).split("\0")
    asked: dict[str, bool] = {}
    for note in notes:
        if note == _BY_MALLOC:
            continue
        for name in _names(note[1:2], note[2:], file_name):
            asked[name] = asked.get(name, False) or note[0] == "+"
    return asked


def _names(kind: str, text: str, file_name: Callable[[str], str | None]) -> Iterator[str]:
    """Name the questions of one note. `kind` is a letter of `enum question` in control.h."""
    if kind == "v" and text:
        yield from filter(None, (text, _ALSO.get(text)))
    elif kind == "f" and (name := file_name(text)):
        yield name
    elif kind == "l" and file_name(text) and ".so" in text and "ld.so" not in text:
        yield f"dlopen {os.path.basename(text)}"
    elif kind == "c" and not _PLAIN_WORK.fullmatch(text):
        call, _, detail = text.partition(" ")
        if detail.isdecimal():
            text = f"{call} {_DETAILS.get(call, {}).get(int(detail), detail)}"
        yield _SAME.get(text) or _SAME.get(call, text)
        if text in _ALSO:
            yield _ALSO[text]
