"""Following an lld-link command line to the files behind it."""

import os
import posixpath
import re

from linkdet.capture.freeze.inputs import Inputs
from linkdet.command.arguments import Argument
from linkdet.command.options import Role
from linkdet.system.mapping import Data

# Objects ask for libraries in their .drectve sections, as text.
_DEFAULT_LIBRARY = re.compile(rb'(?i)[/-]defaultlib:(?:"([^"\0]+)"|([\w.+-]+))')


class CoffInputs(Inputs):
    def prepare(self) -> None:
        listed = "" if self.values("lldignoreenv") else self.env.get("LIB", "")
        self._from_environment = [directory for directory in listed.split(";") if directory]
        self._search = ["", *self.values("libpath"), *self._from_environment]

    def relocate(self, argument: Argument) -> str:
        if argument.role is Role.INPUT and self._add_found(argument.value, ".obj"):
            return self.mirror.add_file(argument.value)
        return super().relocate(argument)

    def library(self, argument: Argument) -> str:
        self._add_found(argument.value, ".lib")
        return self.mirror.add_file(argument.value)

    def _add_found(self, name: str, suffix: str) -> bool:
        names = [name] if posixpath.splitext(name)[1] else [name + suffix, name]
        if self.values("lldmingw"):
            names.append(f"lib{name.removesuffix('.lib')}.a")
        found = self.find(self._search, *names)[:1]
        for path in found:
            self.add_input(path)
        return bool(found)

    def inspect(self, path: str, data: Data) -> None:
        for quoted, bare in set(_DEFAULT_LIBRARY.findall(data)):
            self._add_found(os.fsdecode(quoted or bare), ".lib")

    def extra_words(self) -> list[str]:
        return [f"/libpath:{self.mirror.add_directory(path)}" for path in self._from_environment]
