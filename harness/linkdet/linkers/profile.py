"""What linkdet knows about a kind of linker. profiles.toml and linkdet.toml share this schema."""

import functools
import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct, field

from linkdet.linkers.machines import Format
from linkdet.system.toml_file import read_toml

_VARIABLE = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)

Flags = tuple[str, ...]
Variables = tuple[tuple[str, str], ...]


class ReleasedFault(Struct, kw_only=True):
    """A fault that is shown as a notice, so that a first run with the system's linker can pass."""

    # Matches the whole version line of the releases that have it, and of no later build.
    version: str
    cases: list[str]
    output: str
    key: str
    trigger: str | list[str]
    reason: str


class Profile(Struct, kw_only=True):
    kind: str
    # Regular expressions to find in the output of --version (or else -v) and of --help.
    version: str
    help: str = ""
    formats: list[Format] = field(default_factory=lambda: ["elf"])
    # How to ask for {n} threads, and for one if that is spelt another way.
    threads: str = ""
    serial: str = ""
    # Other ways to do the same link. Each is flags, VARIABLE=value words or both.
    backings: list[str] = []
    build_id: str = "--build-id=sha1"
    # The flag with which it prints BFD's name for its default target.
    print_target: str = ""
    # The variable that names a folder in which it keeps its own runtime library.
    cache_variable: str = ""

    # For the bundled cases: the words that come first, and any variables.
    prefix: str = ""
    # For those too: what replaces each argument that matches a pattern. "" leaves it out.
    respell: dict[str, str] = {}
    # Whether it is a compiler driver, whose other options need -Wl.
    is_driver: bool = False
    # Its makers say that it is unfinished: a bundled case that it crashes on is skipped.
    is_experimental: bool = False
    # A regular expression for an error that admits to a missing feature.
    unimplemented: str = ""
    # It writes the name that it was started by into its output, by design.
    records_own_name: bool = False
    # The formats in which its record of the command line has only the last thread count.
    records_last_threads: list[Format] = []
    # It neither rejects nor compiles GCC's bytecode: it links as if those objects were empty.
    ignores_gcc_lto: bool = False
    released_faults: list[ReleasedFault] = []
    # Other linkers in the same program, each chosen by its `prefix`.
    flavors: "list[Profile]" = []

    def __post_init__(self) -> None:
        spellings = (self.prefix, *self.respell.values())
        for text in (self.threads, self.serial, self.build_id, *self.backings, *spellings):
            split_variation(text)
        if self.threads and "{n}" not in self.threads:
            raise ValueError("`threads` must hold {n}, as in --threads={n}")
        versions = (fault.version for fault in self.released_faults)
        for pattern in (self.version, self.help, self.unimplemented, *versions):
            try:
                re.compile(pattern)
            except re.error as error:
                raise ValueError(f"`{pattern}` is not a regular expression: {error}") from None

    @property
    def all_formats(self) -> list[Format]:
        return [format for profile in (self, *self.flavors) for format in profile.formats]

    def for_format(self, format: str) -> "Profile":
        return next((each for each in self.flavors if format in each.formats), self)

    def for_arguments(self, args: Sequence[str]) -> "Profile":
        for flavor in self.flavors:
            words, _ = split_variation(flavor.prefix)
            if tuple(args[: len(words)]) == words:
                return flavor
        return self

    def threads_variation(self, count: int) -> str:
        return (
            self.serial if count == 1 and self.serial else self.threads.replace("{n}", str(count))
        )


class _Profiles(Struct):
    linker: list[Profile]


@functools.cache
def built_in_profiles() -> list[Profile]:
    return read_toml(Path(__file__).with_name("profiles.toml"), _Profiles)[0].linker


@functools.cache
def split_variation(text: str) -> tuple[Flags, Variables]:
    """Split "NAME=value --flag" into flags and variables."""
    words = shlex.split(text)
    found = [_VARIABLE.fullmatch(word) for word in words]
    flags = tuple(word for word, variable in zip(words, found, strict=True) if not variable)
    return flags, tuple((variable[1], variable[2]) for variable in found if variable)
