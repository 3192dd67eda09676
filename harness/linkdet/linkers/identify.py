"""Finding out which linker a program is, from what it says and never from its path."""

import hashlib
import os
import re
import shlex
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from linkdet.linkers.environment import clean_environment
from linkdet.linkers.processors import PROBE_SECONDS, Processors
from linkdet.linkers.profile import Profile, ReleasedFault, built_in_profiles
from linkdet.report.model import LinkerInfo
from linkdet.system import process
from linkdet.system.errors import LinkdetError
from linkdet.system.folders import scratch_folder
from linkdet.system.mapping import mapped
from linkdet.system.outcome import Outcome
from linkdet.system.text import one_line

_PATIENT_SECONDS = 30
_GNU_FLAVOR = ("-flavor", "gnu")
# glibc's loader exits with status 1 over a symbol version.
_LOADER = re.compile(rb"version .[\w.]+. not found|error while loading shared libraries")


@dataclass(frozen=True)
class Linker:
    command: tuple[str, ...]
    profile: Profile
    version: str
    sha256: str
    processors: Processors = field(compare=False, repr=False)

    @property
    def path(self) -> str:
        return self.command[0]

    @property
    def words(self) -> tuple[str, ...]:
        """The command as a user gives it."""
        return self.command[:-2] if self.command[-2:] == _GNU_FLAVOR else self.command

    @property
    def kind(self) -> str:
        return self.profile.kind

    @property
    def title(self) -> str:
        return f"{self.version} ({'no profile' if self.kind == 'unknown' else self.kind})"

    @property
    def released_faults(self) -> list[ReleasedFault]:
        """The known faults of this release, from every profile: a user's own must not hide them."""
        others = (profile for profile in built_in_profiles() if profile != self.profile)
        faults = (fault for profile in (self.profile, *others) for fault in profile.released_faults)
        return [fault for fault in faults if re.fullmatch(fault.version, self.version)]

    def info(self) -> LinkerInfo:
        """The linker as a report has it. `identify` can find it again by that `path`."""
        path = shlex.join(self.words) if self.words[1:] else self.path
        return LinkerInfo(kind=self.kind, version=self.version, sha256=self.sha256, path=path)


def identify(
    name: str, profiles: Sequence[Profile] = (), env: Mapping[str, str] | None = None
) -> Linker:
    """Ask the program which linker it is. `profiles` are tried before the built-in ones."""
    command, variables = locate(name), clean_environment() if env is None else env
    with scratch_folder() as folder:

        def ask(option: str, seconds: int = PROBE_SECONDS) -> Outcome:
            argv = [*command, option]
            said = process.run(argv, env=variables, cwd=folder, timeout=seconds, grace=0.2)
            # On a busy machine, a late answer would cost the linker its profile.
            may_be_late = said.timed_out and seconds < _PATIENT_SECONDS
            return ask(option, _PATIENT_SECONDS) if may_be_late else said

        answer = ask("--version")
        if answer.status in (126, 127) or (not answer.ok and _LOADER.search(answer.stderr)):
            raise LinkdetError(f"the linker {name} cannot start: it {answer.describe()}")
        if b"lld is a generic driver" in answer.stderr:
            command += _GNU_FLAVOR
            answer = ask("--version")
        if b"unknown option: --version" in answer.stderr:
            answer = ask("-v")
        usage = _text(ask("--help")) if answer.ok else ""
    said = _text(answer) if answer.ok else ""
    profile = next(
        profile
        for profile in (*profiles, *built_in_profiles())
        if re.search(profile.version, said, re.MULTILINE) and re.search(profile.help, usage)
    )
    lines = said.strip().splitlines() or ["unknown version"]
    version = next((line for line in lines if re.search(profile.version, line)), lines[0])
    digest = hashlib.sha256()
    for file in (Path(word) for word in command if word.startswith("/") and os.path.isfile(word)):
        with mapped(file) as program:
            digest.update(program)
    processors = Processors(command, profile, variables, usage)
    return Linker(command, profile, one_line(version, 200), digest.hexdigest(), processors)


def command_words(text: str) -> list[str]:
    """Split a linker's command into words, unless it is one path with spaces in it."""
    if os.path.lexists(text):
        return [text]
    try:
        return shlex.split(text) or [text]
    except ValueError:
        return [text]


def _text(outcome: Outcome) -> str:
    return (outcome.stdout + outcome.stderr)[: 1 << 18].decode(errors="replace")


def locate(text: str) -> tuple[str, ...]:
    """Return the linker's command in a form that works from any folder."""
    program, *rest = [text] if shutil.which(text) else command_words(text)
    if "/" in program and not os.path.lexists(program):
        program = text  # more likely a wrong path with a space in it
    words = [_locate_program(program)]
    for before, word in zip([program, *rest], rest, strict=False):
        # In `zig ld.lld` or `env mold`, a file of that name here is a coincidence.
        is_file = os.path.isfile(word) and ("/" in word or not shutil.which(word))
        # As in `qemu-arm -L sysroot` and `ld.so --library-path a:b`.
        are_folders = before.startswith("-") and all(map(os.path.isdir, word.split(":")))
        paths = [word] if is_file else word.split(":") if are_folders else []
        words.append(":".join(str(Path(path).absolute()) for path in paths) or word)
    return tuple(words)


def _locate_program(name: str) -> str:
    # lld and qld choose their flavour from their name, so a symbolic link is not resolved.
    path = shutil.which(name) or name
    if not os.path.exists(path):
        raise LinkdetError(f"no such linker: {name}; give its path, or a name that is on PATH")
    if not os.path.isfile(path):
        raise LinkdetError(f"the linker {name} is not a file; give the program's own path")
    if not os.access(path, os.X_OK):
        raise LinkdetError(f"the linker {name} is not executable; run chmod +x on it")
    return str(Path(path).absolute())
