"""Splitting a linker's command line into whole options and inputs, without touching any file.

Joining the `words` of what `parse` returns gives the command line back.
"""

import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from linkdet.command import options
from linkdet.command.options import Role

_COFF_OPTION = re.compile(r"[/-]([\w?-]+)(?::(.*))?", re.DOTALL)
_COFF_ONLY = re.compile(r"(?i)[/-](out|machine|libpath|entry|subsystem|defaultlib):|/dll$")
_MACHO_LIBRARY = re.compile(r"-(?:(?:weak|needed|reexport|hidden|upward|lazy)-)?l(.+)")
_MINGW_EMULATIONS = {"i386pe", "i386pep", "thumb2pe", "arm64pe", "arm64ecpe", "arm64xpe"}


class Argument(NamedTuple):
    """One input, or one option with its value."""

    words: tuple[str, ...]
    role: Role
    # The option without its dashes; empty for a plain input.
    name: str = ""
    # Always the end of the last word.
    value: str = ""

    def with_value(self, value: str) -> "Argument":
        last = self.words[-1].removesuffix(self.value) + value
        return self._replace(words=(*self.words[:-1], last), value=value)


def words_of(arguments: Iterable[Argument]) -> list[str]:
    return [word for argument in arguments for word in argument.words]


def has_inputs(arguments: Iterable[Argument]) -> bool:
    return any(
        argument.role in (Role.INPUT, Role.LIBRARY, Role.SCRIPT) or argument.name == "filelist"
        for argument in arguments
    )


def main_output(arguments: Sequence[Argument], format: str) -> str:
    if named := [argument.value for argument in arguments if argument.role is Role.OUTPUT]:
        return named[-1]
    if format != "coff":
        return "a.exe" if format == "mingw" else "a.out"
    first = next((argument.value for argument in arguments if argument.role is Role.INPUT), "")
    stem = posixpath.splitext(posixpath.basename(first))[0]
    return stem + (".dll" if any(each.name == "dll" for each in arguments) else ".exe")


def writes_only_indexes(arguments: Iterable[Argument]) -> bool:
    """Whether this is distributed ThinLTO's first step, which names an output but writes none."""
    return any("thinlto-index-only" in word for each in arguments for word in each.words)


def detect_format(args: Sequence[str], linker: Sequence[str] = ()) -> str:
    """Return the family of a command line, from its options and the linker's name."""
    called = " ".join(word.rpartition("/")[2] for word in linker)
    emulations = {args[at + 1] for at, word in enumerate(args[:-1]) if word == "-m"}
    emulations |= {word[2:] for word in args if word.startswith("-m")}
    if re.search("lld-link|-flavor link", called) or any(map(_COFF_ONLY.match, args)):
        return "coff"
    if re.search("ld64|-flavor darwin", called) or {"-arch", "-platform_version"} & set(args):
        return "macho"
    if "wasm" in called or emulations & {"wasm32", "wasm64"} or "--no-entry" in args:
        return "wasm"
    return "mingw" if "mingw" in called or emulations & _MINGW_EMULATIONS else "elf"


def parse(args: Iterable[str], format: str = "elf") -> list[Argument]:
    """Group `args`, whose response files must be expanded already."""
    take = {"coff": _coff, "macho": _macho}.get(format, _gnu)
    rest = iter(args)
    return [take(word, rest) for word in rest]


def _with_next(word: str, rest: Iterator[str], role: Role, name: str, count: int = 1) -> Argument:
    values = tuple(islice(rest, count))
    return Argument((word, *values), role, name, values[-1] if values else "")


def _gnu(word: str, rest: Iterator[str]) -> Argument:
    if not word.startswith("-"):
        return Argument((word,), Role.INPUT, value=word)
    name, equals, value = word.removeprefix("-").removeprefix("-").partition("=")
    if name in options.GNU and not equals:
        argument = _with_next(word, rest, options.GNU[name], name)
    elif len(name) > 1 and (role := options.GNU.get(name) or options.GNU_OPTIONAL.get(name)):
        argument = Argument((word,), role, name, value)
    elif word[2:] and word[1] in options.GNU_ATTACHED:
        argument = Argument((word,), options.GNU[word[1]], word[1], word[2:])
    else:
        argument = Argument((word,), Role.OTHER, name, value)
    # MinGW's lld hands this value to lld-link.
    if name == "Xlink" and (inner := _coff(argument.value, rest)).role is Role.CACHE:
        return argument._replace(role=Role.CACHE, value=inner.value)
    return _for_llvm(argument) if name in ("plugin-opt", "mllvm") else argument


def _for_llvm(argument: Argument) -> Argument:
    """Read the value of -plugin-opt or -mllvm: an option itself, which may name a file."""
    key, equals, value = argument.value.partition("=")
    role = options.PLUGIN.get(key, Role.OTHER)
    if not equals:
        return argument._replace(role=role) if role is Role.PROGRAM else argument
    return argument._replace(role=role, value=value)


def _coff(word: str, _rest: Iterator[str]) -> Argument:
    if word.startswith("--"):
        name, _, value = word[2:].partition("=")
        return Argument((word,), Role.RUN_ONLY if name == "time-trace" else Role.OTHER, name, value)
    if not (option := _COFF_OPTION.fullmatch(word)):
        return Argument((word,), Role.INPUT, value=word)
    name, value = option[1].lower(), option[2] or ""
    if name == "mllvm":
        return _for_llvm(Argument((word,), Role.OTHER, name, value))
    if name == "order":
        value = value.removeprefix("@")
    elif name == "pdbstream":
        value = value.partition("=")[2]
    return Argument(
        (word,), options.COFF.get(name, Role.TEXT) if value else Role.OTHER, name, value
    )


def _macho(word: str, rest: Iterator[str]) -> Argument:
    if not word.startswith("-"):
        return Argument((word,), Role.INPUT, value=word)
    name = word[1:]
    if name == "mllvm":
        return _for_llvm(_with_next(word, rest, Role.OTHER, name))
    if name in options.MACHO:
        return _with_next(word, rest, options.MACHO[name], name, options.MACHO_WORDS.get(name, 1))
    if name.startswith(("L", "F")):
        return Argument((word,), Role.SEARCH, name[0], name[1:])
    if library := _MACHO_LIBRARY.fullmatch(word):
        return Argument((word,), Role.LIBRARY, "l", library[1])
    name, _, value = name.removeprefix("-").partition("=")
    return Argument((word,), options.MACHO_OPTIONAL.get(name, Role.OTHER), name, value)
