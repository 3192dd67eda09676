"""Following an ld64 command line to the files behind it."""

import os
import posixpath
import re

from linkdet.capture.freeze.inputs import Inputs
from linkdet.command.arguments import Argument
from linkdet.command.options import Role
from linkdet.command.response import read_text
from linkdet.system.mapping import Data

_STANDARD = {
    "L": ("/usr/lib", "/usr/local/lib"),
    "F": ("/Library/Frameworks", "/System/Library/Frameworks"),
}
# The load commands LC_LINKER_OPTION and LC_REEXPORT_DYLIB, and install names in a text stub.
_AUTOLINK = re.compile(rb"\x2d\0\0\0..\0\0[\1\2]\0\0\0-(l|framework\0)([^\0]+)\0", re.S)
_REEXPORT = re.compile(rb"\x1f\0\0\x80..\0\0\x18\0\0\0.{12}([^\0]+)\0", re.S)
_STUB_NAME = re.compile(rb"""[\s\[,'"]((?:/|@\w+/)[^\s,'"\]]+)""")


class MachoInputs(Inputs):
    def prepare(self) -> None:
        self.arguments = [each for argument in self.arguments for each in self._listed(argument)]
        self._roots = [root.rstrip("/") for root in self.values("syslibroot")]
        self._search = {}
        for option, standard in _STANDARD.items():
            given = [self._rerooted(directory) for directory in self.values(option)]
            usual = [root + path for path in standard for root in self._roots or [""]]
            self._search[option] = given + ([] if self.values("Z") else usual)

    def _listed(self, argument: Argument) -> list[Argument]:
        name, _, directory = argument.value.partition(",")
        if argument.name != "filelist" or not (file := self.source.file(name)):
            return [argument]
        paths = [posixpath.join(directory, line) for line in read_text(file).splitlines() if line]
        return [Argument((path,), Role.INPUT, value=path) for path in paths]

    def _rerooted(self, path: str) -> str:
        if not path.startswith("/") or path.endswith(".o"):
            return path
        inside = (root + path for root in self._roots)
        return next((each for each in inside if self.source.on_host(each).exists()), path)

    def relocate(self, argument: Argument) -> str:
        if argument.role in (Role.INPUT, Role.SEARCH):
            argument = argument._replace(value=self._rerooted(argument.value))
        return super().relocate(argument)

    def library(self, argument: Argument) -> str:
        if not self._add_library(argument.value, framework=argument.name != "l"):
            self.missing.append(" ".join(argument.words))
        return argument.value

    def _add_library(self, name: str, framework: bool) -> bool:
        if framework:
            name, _, suffix = name.partition(",")
            stem = f"{name}.framework/{name}"
            found = self.find(self._search["F"], stem + suffix + ".tbd", stem + suffix, stem)
        else:
            names = [f"lib{name}.{suffix}" for suffix in ("tbd", "dylib", "so", "a")]
            found = self.find(self._search["L"], *([name] if name.endswith(".o") else names))
        for path in found:
            self.add_input(path)
        return bool(found)

    def inspect(self, path: str, data: Data) -> None:
        for kind, name in set(_AUTOLINK.findall(data)):
            self._add_library(os.fsdecode(name), framework=kind != b"l")
        for name in set((_STUB_NAME if path.endswith(".tbd") else _REEXPORT).findall(data)):
            self._add_reexported(os.fsdecode(name), posixpath.dirname(path))

    def _add_reexported(self, install_name: str, beside: str) -> None:
        leaf = posixpath.basename(install_name)
        places = [posixpath.join(directory, leaf) for directory in self._search["L"]]
        places += [f"{directory}/{leaf}.framework/{leaf}" for directory in self._search["F"]]
        if install_name.startswith("@"):
            places.append(posixpath.join(beside, install_name.partition("/")[2]))
        else:
            places += [root + install_name for root in self._roots or [""]]
        for place in places:
            for path in self.find([""], place.removesuffix(".dylib") + ".tbd", place):
                self.add_input(path)

    def extra_words(self) -> list[str]:
        # Without a root of its own, the linker would search this machine's /usr/lib.
        return [] if self._roots else ["-syslibroot", self.mirror.add_directory("/")]
