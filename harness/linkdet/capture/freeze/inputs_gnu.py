"""Following GNU-style command lines (ELF, MinGW, WebAssembly) to the files behind them."""

import os
import posixpath
import re
import subprocess
from functools import cached_property

from linkdet.binary import ar, elf
from linkdet.capture.freeze.demands import demands_of
from linkdet.capture.freeze.inputs import Inputs, is_text
from linkdet.capture.freeze.needed import NeededLibraries
from linkdet.command import scripts
from linkdet.command.arguments import Argument
from linkdet.command.options import Role
from linkdet.system.mapping import Data

_STATIC = {"Bstatic", "static", "dn", "non_shared"}
_DYNAMIC = {"Bdynamic", "dy", "call_shared"}
# Linkers disagree on whether these stop -l from taking shared libraries.
_PERHAPS_STATIC = ("r", "relocatable", "i", "Ur", "n", "N", "nmagic", "omagic", "static")


class GnuInputs(Inputs):
    shared_names: tuple[str, ...] = ("lib{}.so",)
    static_names: tuple[str, ...] = ("lib{}.a",)

    def prepare(self) -> None:
        self._sysroot = (self.values("sysroot") or [""])[-1].rstrip("/")
        self._search = [self._rooted(a.value) for a in self.arguments if a.role is Role.SEARCH]
        self._added_search: list[str] = []
        self._static = [False]
        self._perhaps_static = bool(self.values(*_PERHAPS_STATIC))
        self._raw_data = False
        self._included: set[str] = set()
        # lld ignores the option, and takes the machine code of fat LTO objects.
        is_lld = any("lld" in posixpath.basename(word) for word in self.linker[:1])
        self._loads_plugin = bool(self.values("plugin")) and not is_lld
        self._needed = NeededLibraries(self.mirror, self._sysroot)

    def _rooted(self, path: str) -> str:
        if not self._sysroot:
            return re.sub(r"^(=|\$SYSROOT)", "", path)
        return re.sub(r"^(=|\$SYSROOT)/?", lambda _: self._sysroot + "/", path)

    def relocate(self, argument: Argument) -> str:
        self._follow_state(argument)
        name, role, value = argument.name, argument.role, self._rooted(argument.value)
        if name == "rpath-link":
            return ":".join(self.mirror.add_directory(self._rooted(p)) for p in value.split(":"))
        if name == "R" and not self.source.file(value):
            return argument.value  # a run-time search path
        if name == "remap-inputs":
            pattern, _, replacement = value.partition("=")
            return f"{self.mirror.add_file(pattern)}={self.add_input(replacement)}"
        if role is Role.INPUT:
            return self._add_raw_data(value) if self._raw_data else self._add_named(value)
        if role is Role.SCRIPT:
            return self._include(value)
        if role is Role.PROGRAM:
            self._needed.add_for_program(value)
        if role is Role.READ and value not in ("", "/dev/null") and not self.source.file(value):
            for path in (found := self.find(self._search, value)):
                self.mirror.add_file(path)
            if not found and "cs-profile" not in argument.words[0]:  # that one may be an output
                self.missing.append(value)
        return super().relocate(argument._replace(value=value) if role is Role.SEARCH else argument)

    def _add_raw_data(self, path: str) -> str:
        """The symbols of raw data are named after its path, so the new path must give the same."""
        if (spelt := self.mirror.add_file(path)) == path:
            return spelt
        symbol = re.sub(rb"[^0-9A-Za-z]", b"_", os.fsencode(path))
        return self.mirror.add_alias(symbol.decode(), path)

    def _follow_state(self, argument: Argument) -> None:
        if argument.name in _STATIC | _DYNAMIC:
            self._static[-1] = argument.name in _STATIC
        elif argument.name == "push-state":
            self._static.append(self._static[-1])
        elif argument.name == "pop-state" and self._static[1:]:
            self._static.pop()
        elif argument.name in ("b", "format"):
            self._raw_data = argument.value == "binary"

    def library(self, argument: Argument) -> str:
        self._add_library(argument.value)
        return argument.value

    def _add_library(self, name: str) -> None:
        static = [pattern.format(name) for pattern in self.static_names]
        either = [pattern.format(name) for pattern in self.shared_names] + static
        if name.startswith(":"):
            static = either = [name[1:].lstrip("/")]
        found = self._find_library(static if self._static[-1] else either)
        if self._perhaps_static:
            found += self.find(self._search, *static)
        # Only by its first path: /lib and /usr/lib are often one folder.
        first_paths: dict[str, str] = {}
        for path in found:
            self.add_input(first_paths.setdefault(self.source.route(path).end, path))
        if not found:
            self.missing.append(f"-l{name}")

    def _find_library(self, names: list[str]) -> list[str]:
        if found := self.find(self._search, *names):
            return found
        for directory in self._built_in_search:
            if found := self.find([directory], *names):
                self._add_search(directory)
                return found
        return []

    def _add_search(self, directory: str) -> None:
        if directory not in self._search + self._added_search:
            self._added_search.append(directory)

    @cached_property
    def _built_in_search(self) -> list[str]:
        """GNU ld prints its own directories as part of its default script; gold has the usual."""
        listed = []
        if self.linker:
            emulation = [f"-m{name}" for name in self.values("m")]
            shown = subprocess.run(
                [*self.linker, *emulation, "--verbose"], input=b"", capture_output=True, timeout=60
            )
            listed = re.findall(r'SEARCH_DIR\("(.*?)"\)', os.fsdecode(shown.stdout))
        return [*map(self._rooted, listed), *self._needed.system_directories]

    def _add_named(self, path: str, new_name: str | None = None) -> str:
        """Add an input that is given by its path, and keep the DT_NEEDED that the path becomes."""
        spelt = self.add_input(path)
        if (new_name or spelt) != path:
            self._needed.keep_name(path)
        return spelt

    def inspect(self, path: str, data: Data) -> None:
        self.machine = self.machine or _machine(data)
        if data[:4] == elf.MAGIC and self._needed.note(path, data):
            return
        if is_text(data):
            if not path.lower().endswith(".def"):
                self._add_script(path, data[:], implicit=True)
            return
        demands = demands_of(self.source.on_host(path), data)
        self.has_gcc_lto |= demands.gcc_lto and self._loads_plugin
        for name in demands.libraries:
            for names in ([name], [f"lib{name}.so"], [f"lib{name}.a"]):
                for found in self.find([*self._search, ""], *names):
                    self.add_input(found)

    def _include(self, name: str) -> str:
        path = next(iter(self.find(["", *self._search], name)), None)
        if path is None:
            self.missing.append(name)
        elif (place := self.mirror.locate(path)) not in self._included:
            self._included.add(place)
            self._add_script(path, self.source.on_host(path).read_bytes(), implicit=False)
        return self.mirror.add_file(name)

    def _add_script(self, path: str, content: bytes, implicit: bool) -> None:
        def rename(command: str, name: str) -> str:
            if command == "INCLUDE":
                return self._include(name)
            if command == "OUTPUT":
                return self.mirror.add_output(name)
            if command == "SEARCH_DIR":
                self._search.append(self._rooted(name))
                return self.mirror.add_directory(self._rooted(name))
            if command == "SECTIONS":
                return self.add_input(name) if self.source.file(name) else name
            if name.startswith("-l"):
                self._add_library(name[2:])
                return name
            return self._add_script_input(name, posixpath.dirname(path), implicit)

        renamed = os.fsencode(scripts.rename_paths(os.fsdecode(content), rename))
        self.mirror.add_file(path, renamed if renamed != content else None)

    def _add_script_input(self, name: str, home: str, implicit: bool) -> str:
        """Add a file that a script in the directory `home` names, and return its new name.

        Linkers disagree on what a relative path in a script starts from, but all of them look for
        a bare name in the search directories. So a path becomes a bare name wherever it can.
        """
        path = self._rooted(name)
        if name.startswith("/") and self._is_in_sysroot(home):
            path = self._sysroot + name
        if not path.startswith("/") and path == name:
            found = self.find([home, "", *self._search], name) or self._find_library([name])
            if "/" not in name or self.source.file(name) or not found:
                for each in found or [name]:
                    self.add_input(each)
                return self.mirror.add_file(name)
            path = found[0]
        directory, bare = posixpath.split(path)
        rivals = self.find([home, "", *self._search, *self._added_search], bare)
        end = self.source.route(path).end
        spelt = self._add_named(path, bare)
        if all(self.source.route(rival).end == end for rival in rivals):
            self._add_search(directory)
            return bare
        locate = self.mirror.locate
        return self.mirror.relative(locate(path), locate(f"{home or '.'}/")) if implicit else spelt

    def _is_in_sysroot(self, directory: str) -> bool:
        inside = self.source.route(directory).end + "/"
        return bool(self._sysroot) and inside.startswith(self.source.route(self._sysroot).end + "/")

    def extra_words(self) -> list[str]:
        listed = [*self.values("rpath-link"), *self.values("rpath", "R")]
        listed += [self.env.get(name, "") for name in ("LD_RUN_PATH", "LD_LIBRARY_PATH")]
        first = [self._rooted(part) for value in listed for part in value.split(":") if part]
        words = [f"-L{self.mirror.add_directory(path)}" for path in self._added_search]
        for directory in self._needed.add_all(first, self._search):
            words += ["-rpath-link", self.mirror.add_directory(directory)]
        return words


class MingwInputs(GnuInputs):
    shared_names = ("lib{}.dll.a", "{}.dll.a", "lib{}.a", "{}.lib", "lib{}.dll", "{}.dll")
    static_names = ("lib{}.a", "{}.lib", "lib{}.lib")


class WasmInputs(GnuInputs):
    def prepare(self) -> None:
        super().prepare()
        # Whether wasm-ld prefers shared libraries depends on its version and on the output.
        self._perhaps_static = True

    def inspect(self, path: str, data: Data) -> None:
        # The symbols that an archive may leave undefined are listed beside it.
        if data[:8] == ar.MAGIC:
            self.mirror.add_file(path.removesuffix(".a") + ".imports")


def _machine(data: Data) -> str | None:
    start = 0
    if data[:8] == ar.MAGIC:
        start = next((entry.body.start for entry in ar.entries(data) if entry.is_member), 0)
    return elf.machine_of(data[start : start + 20])
