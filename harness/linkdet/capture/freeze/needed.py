"""The shared libraries behind those on the command line, which GNU ld opens to check symbols."""

import contextlib
import posixpath
import re
from collections.abc import Iterator
from functools import cached_property

from linkdet.binary import elf
from linkdet.binary.blob import Blob, Malformed
from linkdet.binary.elf_dynamic import Dynamic, read_dynamic, with_soname
from linkdet.capture.freeze.mirror import Mirror
from linkdet.command.response import read_text
from linkdet.system.mapping import Data, mapped

_STANDARD = ("/lib64", "/usr/lib64", "/lib", "/usr/lib", "/usr/local/lib")


class NeededLibraries:
    def __init__(self, mirror: Mirror, sysroot: str) -> None:
        self._mirror = mirror
        self._source = mirror.source
        self._sysroot = sysroot
        self._libraries: list[tuple[str, bytes, Dynamic]] = []
        self._nameless: set[str] = set()

    def note(self, path: str, data: Data) -> bool:
        """Remember the ELF file at `path` if it is a shared library, and say whether it is."""
        if data[16:18] not in (b"\3\0", b"\0\3"):  # ET_DYN, in either byte order
            return False
        file = elf.ElfFile(Blob.of(data))
        if dynamic := read_dynamic(file):
            self._libraries.append((path, file.target, dynamic))
            if dynamic.soname is None:
                self._nameless.add(self._source.route(path).end)
        return True

    def keep_name(self, path: str) -> None:
        """A library with no soname is recorded by its path. Make the copy answer to the old one."""
        if self._source.route(path).end in self._nameless:
            with mapped(self._source.on_host(path)) as data:
                self._mirror.add_file(path, with_soname(elf.ElfFile(Blob.of(data)), path))

    def add_all(self, first: list[str], last: list[str]) -> list[str]:
        """Add every library that a noted one needs, and return the directories that hold them."""
        known = {dynamic.soname or posixpath.basename(path) for path, _, dynamic in self._libraries}
        directories = []
        for path, target, dynamic in self._libraries:  # grows on the way
            for name in dynamic.needed:
                if name in known:
                    continue
                known.add(name)
                search = [*first, *self._runpath(path, dynamic), *self.system_directories, *last]
                if found := self._add(name, [""] if "/" in name else search, target):
                    directories.append(posixpath.dirname(found) or ".")
        return list(dict.fromkeys(directories))

    def add_for_program(self, path: str) -> None:
        """Add the libraries that a plugin finds relative to itself. The rest are the system's."""
        own = NeededLibraries(self._mirror, "")
        own._add(path, [""], None)
        known: set[str] = set()
        for user, target, dynamic in own._libraries:
            beside = dynamic._replace(runpath=[p for p in dynamic.runpath if "ORIGIN" in p])
            for name in set(dynamic.needed) - known:
                known.add(name)
                own._add(name, own._runpath(user, beside), target)

    def _add(self, name: str, directories: list[str], target: bytes | None) -> str | None:
        for path in (posixpath.join(directory, name) for directory in directories):
            if file := self._source.file(path):
                with mapped(file) as data, contextlib.suppress(Malformed):
                    if target in (None, elf.ElfFile(Blob.of(data)).target):
                        self.note(path, data)
                        self._mirror.add_file(path)
                        return path
        return None

    def _runpath(self, path: str, dynamic: Dynamic) -> list[str]:
        origin = posixpath.dirname(path) or "."
        rooted = (self._sysroot + p if p.startswith("/") else p for p in dynamic.runpath)
        return [re.sub(r"\$ORIGIN|\$\{ORIGIN\}", lambda _: origin, part) for part in rooted]

    @cached_property
    def system_directories(self) -> list[str]:
        listed = [*self._configured("/etc/ld.so.conf", set()), *_STANDARD]
        return [self._sysroot + directory for directory in listed]

    def _configured(self, path: str, seen: set[str]) -> Iterator[str]:
        file = self._source.file(self._sysroot + path)
        if file is None or path in seen:
            return
        seen.add(path)
        for line in re.sub("#.*", "", read_text(file)).splitlines():
            match line.split():
                case ["include", pattern]:
                    folder, names = posixpath.split(posixpath.join("/etc", pattern))
                    on_host = self._source.on_host(self._sysroot + folder)
                    for included in sorted(on_host.glob(names)):
                        yield from self._configured(f"{folder}/{included.name}", seen)
                case [directory]:
                    yield directory
