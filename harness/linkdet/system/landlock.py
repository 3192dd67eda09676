"""Landlock: the kernel refuses to change files outside some places, and asks for no privilege."""

import contextlib
import ctypes
import functools
import os
import stat
import struct
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")

# System calls, which have these numbers on every processor.
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_ASK_VERSION = _PATH_BENEATH = 1
_PR_SET_NO_NEW_PRIVS = 38
# Earlier versions let a file be truncated, and the first lets none move to another folder.
_VERSION = 3
# Writing and truncating; then also making, removing and moving files of every kind.
_FILE_CHANGES = 1 << 1 | 1 << 14
_ALL_CHANGES = _FILE_CHANGES | sum(1 << bit for bit in range(4, 14))
_LIBC = ctypes.CDLL(None, use_errno=True)


@functools.cache
def is_available() -> bool:
    version: int = _LIBC.syscall(_CREATE_RULESET, None, ctypes.c_size_t(0), _ASK_VERSION)
    return version >= _VERSION


class Domain:
    """A thread that may change only `places`. The programs that it starts inherit that.

    Restricting each child instead would take a full fork of this process.
    """

    def __init__(self, places: Iterable[str]) -> None:
        self._thread = ThreadPoolExecutor(1)
        self._thread.submit(_restrict_thread, places).result()

    def call(self, function: Callable[[], T]) -> T:
        cpus = os.sched_getaffinity(0)

        def on_same_cpus() -> T:
            os.sched_setaffinity(0, cpus)
            return function()

        return self._thread.submit(on_same_cpus).result()


def _restrict_thread(places: Iterable[str]) -> None:
    handled = struct.pack("Q", _ALL_CHANGES)
    rules = _checked(_LIBC.syscall(_CREATE_RULESET, handled, ctypes.c_size_t(len(handled)), 0))
    try:
        for place in places:
            with contextlib.suppress(FileNotFoundError, PermissionError):
                _allow(rules, place)
        _checked(_LIBC.prctl(_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
        _checked(_LIBC.syscall(_RESTRICT_SELF, rules, 0))
    finally:
        os.close(rules)


def _allow(rules: int, place: str) -> None:
    file = os.open(place, os.O_PATH | os.O_CLOEXEC)
    try:
        allowed = _ALL_CHANGES if stat.S_ISDIR(os.fstat(file).st_mode) else _FILE_CHANGES
        rule = struct.pack("=Qi", allowed, file)
        _checked(_LIBC.syscall(_ADD_RULE, rules, _PATH_BENEATH, rule, 0))
    finally:
        os.close(file)


def _checked(result: int) -> int:
    if result < 0:
        raise OSError(number := ctypes.get_errno(), f"Landlock: {os.strerror(number)}")
    return result
