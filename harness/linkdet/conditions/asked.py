"""Which condition gives another answer to each thing that a linker has asked of its machine."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase

from linkdet.conditions.base import Mix
from linkdet.conditions.catalogue import REPEAT
from linkdet.conditions.machine import PARTS, TIME_FUNCTIONS, ZONE_FILES
from linkdet.report.faults import MACHINE, MACHINE_PARTS

# The conditions outside `machine`, each with globs for the questions that it answers.
_OTHERS = {
    REPEAT: (
        *("getrandom", "/dev/*random", "getauxval AT_RANDOM", "/proc/sys/kernel/random/uuid"),
        *("getpid", "gettid", "/proc/self/maps", "getrusage", "times"),
        *("clock_gettime CLOCK_MONOTONIC*", "clock_gettime CLOCK_*_CPUTIME_ID"),
    ),
    "cpus": (
        *("sched_getaffinity", "getcpu", "sysconf _SC_NPROCESSORS_*", "/proc/self/cgroup"),
        *(f"/sys/devices/system/cpu/{name}" for name in ("online", "possible", "present")),
        # They hold the quota of the cgroup, which is then not shown.
        *("/sys/fs/cgroup/*cpu.*", "/sys/fs/cgroup/*cgroup.controllers"),
    ),
    "clock": (
        *("time", "gettimeofday", "adjtimex", "clock_adjtime"),
        *("clock_gettime CLOCK_REALTIME*", "clock_gettime CLOCK_TAI"),
    ),
    "directory": ("getcwd", "get_current_dir_name", "/proc/self/cwd", "/proc/self/fd/*"),
    "linker-path": ("/proc/self/exe", "getauxval AT_EXECFN"),
    "libraries": ("qsort", "bsearch", "rand"),
}


def varied_by(asked: Mapping[str, bool], applied: Sequence[Mix]) -> dict[str, str | None]:
    """`asked` tells for each question whether a helper could answer it. `applied` took effect."""
    values = {REPEAT: {""}} if applied else {}
    for name, value in (item for mix in applied for item in mix.items()):
        values.setdefault(name, set()).add(value)
    words = {
        (part.name, word)
        for part in PARTS
        for value in values.get(part.name, ())
        for word in part.answers(value)
    }

    heeds_zone = any(_is_among(question, ("TZ", *TIME_FUNCTIONS)) for question in asked)

    def conditions(question: str) -> Iterator[str]:
        if not heeds_zone and _is_among(question, ZONE_FILES):
            return
        for name, word, needs_helper in _answers_to(question):
            if not word and name in values:
                yield name
            elif (name, word) in words and (asked[question] or not needs_helper):
                yield MACHINE
        # A backing, or a user's own condition, may set a variable.
        for name in sorted(values.keys() - {*MACHINE_PARTS}):
            if any(word.startswith(f"{question}=") for it in values[name] for word in it.split()):
                yield name

    return {question: next(conditions(question), None) for question in sorted(asked)}


@functools.cache
def _answers_to(question: str) -> list[tuple[str, str, bool]]:
    rows = [(name, "", False, globs) for name, globs in _OTHERS.items()]
    rows += [
        (part.name, word, not each.give, each.asked)
        for part in PARTS
        for word, each in part.questions.items()
    ]
    return [row[:3] for row in rows if _is_among(question, row[3])]


def _is_among(question: str, globs: Sequence[str]) -> bool:
    return any(fnmatchcase(question, glob) for glob in globs)
