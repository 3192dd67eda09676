"""Following a command line to the files behind it: the part that all linker families share."""

import posixpath
import struct
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from linkdet.binary import ar
from linkdet.binary.blob import Malformed
from linkdet.capture.freeze.mirror import Mirror
from linkdet.command.arguments import Argument
from linkdet.command.options import Role
from linkdet.system.mapping import Data, mapped


def is_text(data: Data) -> bool:
    return b"\0" not in data[:4096] and data[:8] != ar.MAGIC


class Inputs:
    """Adds one link's files to a mirror. A subclass knows how its family searches."""

    def __init__(
        self,
        mirror: Mirror,
        arguments: list[Argument],
        env: Mapping[str, str],
        linker: Sequence[str],
    ) -> None:
        self.mirror = mirror
        self.source = mirror.source
        self.arguments = arguments
        self.env = env
        self.linker = linker
        self.missing: list[str] = []
        # Inputs that could not be read. They are copied as they are.
        self.damaged: list[str] = []
        self.has_gcc_lto = False
        self.machine: str | None = None
        # The inputs so far, each by the path at which it is copied.
        self.files: dict[str, Path] = {}
        # Whether to look into objects. That is slow, but finds the libraries that they ask for.
        self.reads_objects = True
        self.prepare()

    def prepare(self) -> None:
        """Read the options that apply to the whole command line."""

    def library(self, argument: Argument) -> str:
        """Add the library that `argument` asks for, and return the argument's new value."""
        raise NotImplementedError

    def inspect(self, path: str, data: Data) -> None:
        """Add whatever the input at `path` names."""
        raise NotImplementedError

    def extra_words(self) -> list[str]:
        """Return options that spell out what the linker found by itself."""
        return []

    def values(self, *names: str) -> list[str]:
        return [argument.value for argument in self.arguments if argument.name in names]

    def relocate(self, argument: Argument) -> str:
        """Add what `argument` names, and return its new value."""
        role, value = argument.role, argument.value
        if role is Role.TEXT or not value or (role is Role.OTHER and self.mirror.stays(value)):
            return value
        if role is Role.LIBRARY:
            return self.library(argument)
        if role is Role.INPUT:
            return self.add_input(value)
        if role in (Role.SEARCH, Role.DIRECTORY):
            return self.mirror.add_directory(value)
        if role in (Role.OUTPUT, Role.WRITE, Role.CACHE):
            return self.mirror.add_output(value)
        if role is Role.PROGRAM:
            return self.mirror.add_program(value)
        if role is Role.OTHER and not self.source.file(value):
            # An unknown option may name an output. In the copy, no write to it needs redirecting.
            is_place = value.startswith(("/", "../")) or (
                "/" in value and self.source.is_directory(posixpath.dirname(value))
            )
            return self.mirror.add_output(value) if is_place else value
        return self.mirror.add_file(value)

    def add_input(self, path: str) -> str:
        file = self.source.file(path)
        if file is None and path != "/dev/null":
            self.missing.append(path)
        # What a script or a thin archive names depends on the directory that it was reached by.
        key = self.mirror.locate(path)
        if file and key not in self.files:
            self.files[key] = file
            try:
                with mapped(file) as data:
                    if data[:8] == ar.THIN_MAGIC:
                        self._add_thin_archive(path, data)
                    elif self.reads_objects or is_text(data):
                        self.inspect(path, data)
            except (Malformed, struct.error, IndexError) as error:
                self.damaged.append(f"{path} is damaged: {error}")
        return self.mirror.add_file(path)

    def _add_thin_archive(self, path: str, data: Data) -> None:
        directory = posixpath.dirname(self.mirror.locate(path))

        def add_member(name: str) -> str:
            member = posixpath.join(directory, name)
            self.add_input(member)
            return self.mirror.relative(self.mirror.locate(member), directory)

        self.mirror.add_file(path, ar.rename_thin_members(data, add_member))

    def find(self, directories: Iterable[str], *names: str) -> list[str]:
        """Return the first of `names` from every directory that has one.

        Linkers pass over libraries for other processors, so the first directory may not be enough.
        """
        found = []
        for directory in directories:
            paths = (posixpath.join(directory, name) for name in names)
            if path := next(filter(self.source.file, paths), None):
                found.append(path)
        return found
