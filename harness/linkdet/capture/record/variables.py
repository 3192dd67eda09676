"""Which variables a linker uses. Any other may be a secret, and is never saved.

There are three kinds of evidence, since no one of them fits every linker:

- It asked the C library for the variable. The hook sees that, but only in a dynamic program.
- Its own file spells the name. That also finds a switch which only other links or threads read.
- A link ends otherwise without the variable. That finds a name which it puts together itself.
"""

import contextlib
import functools
import mmap
import os
import re
import stat
from collections.abc import Collection, Hashable, Mapping, Sequence
from pathlib import Path

from linkdet.binary.blob import Malformed, opened
from linkdet.binary.elf import MAGIC, PT_LOAD, ElfFile
from linkdet.capture.freeze import Frozen
from linkdet.capture.record import hook
from linkdet.native.confinement import Call, Confinement, confined
from linkdet.native.helpers import Helpers
from linkdet.system import process, snapshot
from linkdet.system.digests import file_digest
from linkdet.system.errors import NotKept
from linkdet.system.folders import remove
from linkdet.system.mapping import mapped

# Any large program holds words such as KEY and NAME, so a name must have two to be no accident.
_COMPOUND = re.compile(r"\w{2,}_\w{2,}")
# With a value that gives nothing away, a doubtful match does no harm.
_SWITCH = re.compile(r"(?i)\d{0,2}|on|off|yes|no|true|false")
_LEAST_LETTERS = 4
# Which repeats of a trial have the variables. The order is irregular, so that a linker that fails
# in every second or third link cannot follow it by chance.
_WITH = [bit == "1" for bit in "01011000111010"]
# A variable that no linker knows.
_DECOY = "LINKDET_DECOY"
_LARGEST_READ = 256 << 20


def is_spelt_in(linker: Sequence[str], name: str, value: str) -> bool:
    """Whether a file of the linker's command names the variable, beyond what chance explains."""
    is_plain = len(name) >= _LEAST_LETTERS and _SWITCH.fullmatch(value)
    trusts_programs = bool(is_plain or _COMPOUND.fullmatch(name))
    return any(_spells(word, name, trusts_programs) for word in linker if os.path.isabs(word))


@functools.cache
def _spells(path: str, name: str, trusts_programs: bool) -> bool:
    word = os.fsencode(name)
    with contextlib.suppress(OSError, Malformed), mapped(Path(path)) as data:
        if data[: len(MAGIC)] != MAGIC:
            is_script = b"\0" not in data[: mmap.PAGESIZE]
            return is_script and bool(re.search(rb"(?<!\w)%b(?!\w)" % re.escape(word), data))
        with opened(Path(path)) as blob:
            loaded = [each for each in ElfFile(blob).segments if each["p_type"] == PT_LOAD]
        # Rust puts nothing between its strings. Debug information names much that is never used.
        return trusts_programs and any(
            data.find(word, each["p_offset"], each["p_offset"] + each["p_filesz"]) >= 0
            for each in loaded
        )
    return False


class Trial:
    """Links in a copy of a frozen link, with and without some of its variables."""

    def __init__(
        self,
        linker: tuple[str, ...],
        frozen: Frozen,
        folder: Path,
        env: Mapping[str, str],
        timeout: float,
        helpers: Helpers | None,
        scratch: Path,
    ) -> None:
        """`folder` holds the link, and is copied to `scratch`. `env` is all that the linker gets.

        With `helpers`, the links are confined to the copy.
        """
        top, listing = scratch / "case", snapshot.scan(str(folder))
        snapshot.copy(list(listing), listing, str(folder), str(top))
        self._linker, self._args, self._timeout = linker, frozen.args, timeout
        self._top, self._cwd, self._log = top, top / frozen.cwd, scratch / "asked"
        private = {"HOME": str(scratch / "home"), "TMPDIR": str(scratch / "tmp")}
        for path in private.values():
            os.mkdir(path)
        self._env = {**env, **frozen.env, **private, _DECOY: "1"}
        self._env |= hook.asking(env, self._log, scratch)
        self._confinement = Confinement(helpers, scratch, self._cwd, [], []) if helpers else None
        self._before = snapshot.scan(str(top))

    def used(self, names: Collection[str]) -> set[str]:
        """Return those of `names` that the linker asks for, or that change what it does."""
        first = self._link(())
        asked = hook.names_asked(self._log).intersection(names)
        rest = sorted(set(names) - asked)
        # A linker whose output follows any variable at all uses none of them in particular.
        if not (rest and self._separates(rest, first)) or self._separates([_DECOY], first):
            return asked
        return asked.union(self._with_effect(rest, first))

    def _with_effect(self, names: list[str], first: dict[str, Hashable]) -> list[str]:
        """Bisect `names`, which together have an effect, down to those that have one alone."""
        if not (middle := len(names) // 2):
            return names
        halves = (half for half in (names[:middle], names[middle:]) if self._separates(half, first))
        return [name for half in halves for name in self._with_effect(half, first)]

    def changes_the_ending(self, name: str) -> bool:
        return self._separates([name], {"status": self._link(())["status"]}, only_those=True)

    def _separates(
        self, names: list[str], first: dict[str, Hashable], only_those: bool = False
    ) -> bool:
        """Whether some part of the result is always one way with `names`, and never so without.

        The linker need not be deterministic, so a single difference proves nothing.
        """
        other = self._link(names)
        parts = first.keys() if only_those else first.keys() | other.keys()
        parts_left = {part for part in parts if first.get(part) != other.get(part)}
        for has_them in _WITH:
            if not parts_left:
                break
            result, usual = (self._link(()), first) if has_them else (self._link(names), other)
            parts_left = {part for part in parts_left if result.get(part) == usual.get(part)}
        return bool(parts_left)

    def _link(self, without: Collection[str]) -> dict[str, Hashable]:
        # Renamed and not removed, because the size of the environment may have its own effect.
        hidden = {name: f"{at:Z>{len(name)}}" for at, name in enumerate(without)}
        env = {hidden.get(name, name): value for name, value in self._env.items()}
        call = Call([*self._linker, *self._args], env)
        try:
            with confined(self._confinement, call, self._linker) as call:
                ended = call.outcome = process.run(
                    call.argv, env=call.env, cwd=self._cwd, timeout=self._timeout
                )
        except NotKept:  # it cannot be run safely here, and so shows nothing
            return {}
        result: dict[str, Hashable] = {
            "status": ended.status,
            "stdout": ended.stdout,
            "stderr": ended.stderr,
        }
        after = snapshot.scan(str(self._top))
        for name in snapshot.written(self._before, after):
            (mode, size, _), path = after[name], str(self._top / name)
            result[f"size of {name}"] = size
            if stat.S_ISREG(mode) and size <= _LARGEST_READ:
                result[f"bytes of {name}"] = file_digest(path)
            if name not in self._before:
                remove(path)
        return result
