"""A `link` line as the parts that can be left out, and each part in a linker's own spelling."""

import re
import shlex
from collections.abc import Iterable
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import NamedTuple

import msgspec

from linkdet.cases.case import Case
from linkdet.cases.spec import listed
from linkdet.command import options
from linkdet.command.arguments import parse
from linkdet.command.options import Role
from linkdet.linkers.profile import Profile, split_variation

# These say what kind of link it is, so a linker that lacks one cannot do the link at all.
_ESSENTIAL = {"m", "r", "shared", "arch", "platform_version", "dylib", "dll", "machine", "flavor"}
# Without these, a healthy linker would record the time.
_ESSENTIAL |= {"brepro", "no-insert-timestamp"}
_FOR_THE_DRIVER = (Role.INPUT, Role.OUTPUT, Role.LIBRARY, Role.SEARCH)


class Part(NamedTuple):
    """An input, or an option with its value."""

    words: tuple[str, ...]
    is_input: bool = False
    is_essential: bool = False

    def __str__(self) -> str:
        return " ".join(self._linker_words())

    def _linker_words(self) -> list[str]:
        first = self.words[0]
        return first.split(",")[1:] if first.startswith("-Wl,") else list(self.words)

    def is_named_in(self, message: str) -> bool:
        first, *rest = self._linker_words()
        name = (rest[0] if first == "-z" else first).partition("=")[0]
        # Linkers differ in how many dashes they quote.
        pattern = re.escape(name) if first == "-z" else "[-/]" + re.escape(name.lstrip("-/"))
        return not self.is_input and bool(re.search(rf"(?<!\w)(?<!\w-){pattern}(?![\w-])", message))

    def spellings(self) -> list["Part"]:
        """Some linkers take a value only after "=", and some only as the next word."""
        name, equals, value = self.words[0].partition("=")
        if self.is_input or name.lstrip("-") not in options.GNU:
            return [self]
        if equals:
            return [self, self._replace(words=(name, value))]
        return [self, self._replace(words=("=".join(self.words),))] if name[2:] else [self]


def split(line: str, case: Case) -> list[Part]:
    words = shlex.split(line)
    if case.spec.driver:
        return [Part((word,), is_essential=not word.startswith("-Wl,")) for word in words]
    return [
        Part(
            each.words,
            is_input=each.role is Role.INPUT,
            is_essential=each.role is Role.OUTPUT or each.name in _ESSENTIAL,
        )
        for each in parse(words, case.spec.format or "elf")
    ]


def joined(parts: Iterable[Part]) -> str:
    return shlex.join(word for part in parts for word in part.words)


def with_lines(case: Case, lines: list[str], left_out: Iterable[str]) -> Case:
    spec = msgspec.structs.replace(case.spec, link=lines)
    return replace(case, spec=spec, left_out=tuple(dict.fromkeys([*case.left_out, *left_out])))


def respelled(case: Case, profile: Profile) -> Case:
    """Apply what the profile knows beforehand. Only bundled cases are ever changed."""
    profile = profile.for_format(case.spec.format or "elf")
    if not case.bundled or case.spec.driver or not (profile.prefix or profile.respell):
        return case
    prefix, variables = split_variation(profile.prefix)
    lines, left_out = [], []
    for line in listed(case.spec.link):
        words = list(prefix)
        for argument in parse(shlex.split(line), case.spec.format or "elf"):
            text = " ".join(argument.words)
            if spellings := [new for old, new in profile.respell.items() if fnmatchcase(text, old)]:
                words += shlex.split(spellings[0])
                left_out += [] if spellings[0] else [text]
            elif profile.is_driver and argument.role not in _FOR_THE_DRIVER:
                words.append(",".join(["-Wl", *argument.words]))
            else:
                words += argument.words
        lines.append(shlex.join(words))
    spec = msgspec.structs.replace(case.spec, env={**case.spec.env, **dict(variables)})
    return with_lines(replace(case, spec=spec), lines, left_out)
