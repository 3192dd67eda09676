"""Keeping a saved link from changing anything outside its case's scratch folder.

The tracer gives such a link stand-ins for the files outside (tracer/outside.c). Few links need any,
and tracing costs time. So until a link has needed one, its relinks are only guarded: they are
stopped before such a change, and then repeated. Landlock backs up both.
"""

import contextlib
import errno
import glob
import os
import re
import shlex
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from linkdet.native.building import TRACER
from linkdet.native.helpers import Helpers, Route, under_ptrace
from linkdet.system import landlock, process
from linkdet.system.errors import NotKept
from linkdet.system.outcome import Outcome

# In the link's directory. It holds the stand-ins that are compared, each at its old path.
STAND_INS = "linkdet-outside"
_VARIABLE = "LINKDET_CONFINE"
ONLY_CONFINE = "--only-confine"
_TEMPORARY_FOLDERS = ("/tmp", "/var/tmp", "/dev/shm")
# Writing to these changes no file.
_HARMLESS = ("/proc", *(f"/dev/{name}" for name in ("null", "zero", "full", "tty", "ptmx", "pts")))
_ABSOLUTE_PATH = re.compile(r"(?<![\w./-])/[^,;:=\0\n]{1,500}")
_MOST_NAMED = 100
_REFUSED = os.strerror(errno.EACCES).encode()
_CANNOT_WATCH = "it could change files outside its folder"


def absolute_paths(texts: Iterable[str]) -> list[str]:
    """Guess the paths in `texts`. They only help to tell an output from the linker's own state."""
    found = dict.fromkeys(path for text in texts for path in _ABSOLUTE_PATH.findall(text))
    return [os.path.realpath(path) for path in list(found)[:_MOST_NAMED]]


def old_path(name: str) -> str:
    """Name a stand-in, given from the link's directory, by the file that it stands for."""
    return name.removeprefix(STAND_INS) if name.startswith(f"{STAND_INS}/") else name


def script_rules(named: list[str]) -> str:
    """Return the rules as one word of repro.sh, which has $work and $linker."""
    rules = [
        *('w$(cd "$work" && pwd -P)/', "t", f"o$(pwd -P)/{STAND_INS}"),
        *('s$(cd "$work" && pwd -P)/linker-state', "l$linker.", "i${linker%/*}/"),
        *(f"i{folder}/" for folder in _TEMPORARY_FOLDERS),
    ]
    listed = "".join(f"\nn{path}" for path in named)
    return f'{_VARIABLE}="' + "\n".join(rules) + '"' + shlex.quote(listed)


class Stopped(NotKept):
    """The link was stopped before it did any harm. A repeat is confined in a way that suits it."""


@dataclass
class Call:
    """A command to run. `Confinement.around` gives one, and reads its outcome afterwards."""

    argv: list[str]
    env: dict[str, str]
    outcome: Outcome = field(init=False)


class Confinement:
    """Confines the relinks of one saved link."""

    def __init__(
        self, helpers: Helpers, scratch: Path, cwd: Path, named: list[str], caches: list[str]
    ) -> None:
        """The case spells out the `named` paths. `caches` are folders that the linker was given."""
        for folder in caches:
            os.makedirs(folder, exist_ok=True)
        self._helpers, self._stand_ins = helpers, f"{cwd}/{STAND_INS}"
        self._folders = [os.path.realpath(folder) for folder in (str(scratch), *caches)]
        self._state, self._stop_mark = f"{scratch}/linker-state", f"{scratch}/stopped"
        self.named = named
        self._no_tracer = helpers.why_no_tracing()
        self._policies: dict[tuple[tuple[str, ...], bool], _Policy] = {}

    @property
    def can_trace(self) -> bool:
        return not self._no_tracer

    @property
    def has_left(self) -> bool:
        """Whether a link has needed a stand-in."""
        return os.path.isdir(self._state)

    @property
    def redirected(self) -> list[str]:
        """The named paths, if the link has needed a stand-in."""
        return self.named if self.has_left else []

    @contextlib.contextmanager
    def around(self, call: Call, linker: tuple[str, ...], route: Route | None) -> Iterator[Call]:
        argv, env = call.argv, dict(call.env)
        if self._no_tracer and not landlock.is_available():
            raise NotKept(f"{_CANNOT_WATCH}: this kernel has no Landlock, and {self._no_tracer}")
        redirects = not self._no_tracer and (route is None or self.has_left)
        traced = redirects or route == "tracer" or not landlock.is_available()
        if traced and route != "tracer":
            argv, env = beside_library(self._helpers, argv, env)
        elif route is None and "preload" in self._helpers.routes():
            env |= self._helpers.reach("preload", {}, env)[1]
        policy = self._policy(linker, traced)
        env[_VARIABLE] = policy.rules
        if redirects:
            env[_VARIABLE] += f"o{self._stand_ins}\ns{self._state}\n"
        with process.within(policy.domain):
            yield (call := Call(argv, env))
        if os.path.isdir(self._stop_mark):
            os.rmdir(self._stop_mark)
            raise self._after_stop(redirects)
        # Landlock leaves no mark, and a static linker has no guard.
        if call.outcome.status and self._no_tracer and _REFUSED in call.outcome.stderr:
            raise self._after_stop(redirects)

    def _after_stop(self, redirects: bool) -> Exception:
        if self._no_tracer:
            return NotKept(f"it changes files outside its folder, and {self._no_tracer}")
        if redirects:
            self._no_tracer = "the tracer cannot follow this linker"
        else:
            os.makedirs(self._state, exist_ok=True)
        return Stopped(_CANNOT_WATCH)

    def _policy(self, linker: tuple[str, ...], traced: bool) -> "_Policy":
        if (linker, traced) not in self._policies:
            files = [word for word in linker if os.path.isabs(word) and os.path.isfile(word)]
            policy = _Policy(self._folders, self.named, files, traced, self._stop_mark)
            self._policies[linker, traced] = policy
        return self._policies[linker, traced]


def beside_library(
    helpers: Helpers, argv: list[str], env: dict[str, str]
) -> tuple[list[str], dict[str, str]]:
    """Put a command under a tracer that leaves the conditions to the preload library."""
    env = env | under_ptrace(env)
    preload = f"LD_PRELOAD={env.pop('LD_PRELOAD', '')}"
    return [str(helpers.folder / TRACER), ONLY_CONFINE, preload, *argv], env


def confined(
    confinement: Confinement | None, call: Call, linker: tuple[str, ...], route: Route | None = None
) -> contextlib.AbstractContextManager[Call]:
    """Give the confined call to make in place of `call`.

    One without a route gets stand-ins from the start.
    """
    return confinement.around(call, linker, route) if confinement else contextlib.nullcontext(call)


class _Policy:
    """What one linker may change. The letters are those of `enum rule` in common/control.h."""

    def __init__(
        self, folders: list[str], named: list[str], linker: list[str], traced: bool, stop_mark: str
    ) -> None:
        beside = [os.path.realpath(os.path.dirname(file)) for file in linker]
        # The linker's own files are named after it, as ld.log is beside ld.
        own = [f"{at}/{os.path.basename(file)}." for at, file in zip(beside, linker, strict=True)]
        own = [start for start in own if not any(path.startswith(start) for path in named)]
        if traced:
            allowed = [os.path.dirname(start) for start in own]
        else:
            # Landlock cannot allow one new name without the whole folder.
            found = (path for start in own for path in glob.glob(glob.escape(start) + "*"))
            own = allowed = [path for path in found if _is_data(path)]
        self.domain = None
        if landlock.is_available():
            self.domain = landlock.Domain([*folders, *allowed, *_HARMLESS])
        rules = {
            "w": [f"{folder}/" for folder in folders],
            "l": own,
            "n": named,
            "i": [os.path.join(folder, "") for folder in (*beside, *_TEMPORARY_FOLDERS)],
            "m": [stop_mark],
            "t": [""] if traced else [],
            "b": [""] if self.domain else [],
        }
        lines = (letter + path for letter, paths in rules.items() for path in paths)
        self.rules = "".join(f"{line}\n" for line in lines if "\n" not in line)


def _is_data(path: str) -> bool:
    return not os.path.islink(path) and (os.path.isdir(path) or not os.access(path, os.X_OK))
