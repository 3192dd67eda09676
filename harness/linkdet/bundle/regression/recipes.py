"""A compiler call, rewritten to make one object from sources that lie beside it."""

import os
import posixpath
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from linkdet.bundle.regression.compiler_calls import ASSEMBLERS, CompilerCall
from linkdet.system import process
from linkdet.system.folders import remove

BUILD_SECONDS = 120
# Each language that -x may name, and the suffix of its sources.
_SUFFIXES = {
    "assembler": ".s",
    "assembler-with-cpp": ".S",
    "c": ".c",
    "c++": ".cc",
    "objective-c": ".m",
    "ir": ".ll",
}
_SOURCE_SUFFIXES = (*_SUFFIXES.values(), ".cpp", ".cxx", ".mm")
_DROPPED_WITH_VALUE = ("-o", "-x", "-I", "-MF", "-MT", "-MQ")
_DROPPED = re.compile(r"-|-[oxI].+|-MM?D")
_INCLUDE = re.compile(rb'(^[ \t]*(?:#[ \t]*include|\.include|\.incbin)[ \t]*["<])([^">\n]+)', re.M)


@dataclass(frozen=True)
class Recipe:
    # The object's name in the case that it came from, without its folder.
    made: str
    # The tool and its flags; the source and the output are still to be added.
    command: list[str]
    suffix: str
    source: bytes
    headers: dict[str, bytes]

    @property
    def files(self) -> dict[str, bytes]:
        return {**self.headers, self._source_name: self.source}

    @property
    def whole_command(self) -> list[str]:
        return [*self.command, self._source_name, "-o", self.made]

    @property
    def _source_name(self) -> str:
        return posixpath.splitext(self.made)[0] + self.suffix

    def build(self, folder: Path, env: Mapping[str, str]) -> bytes | None:
        """Compile the `files`, which `folder` must hold. Return the object, if that works."""
        remove(made := folder / self.made)
        outcome = process.run(self.whole_command, env=env, cwd=folder, timeout=BUILD_SECONDS)
        return made.read_bytes() if outcome.ok and made.is_file() else None


def write_files(folder: Path, files: Mapping[str, bytes]) -> None:
    for name, content in files.items():
        (folder / name).write_bytes(content)


def recipes_of(call: CompilerCall) -> Iterator[Recipe]:
    assembles = call.tool.endswith(ASSEMBLERS)
    if not (assembles or "-c" in call.args):
        return
    language = "assembler" if assembles else (_values(call.args, "-x") or [""])[-1]
    searched = [call.cwd / folder for folder in _values(call.args, "-I")]
    sources = {"stdin": call.kept / "stdin"} if (call.kept / "stdin").exists() else {}
    command = [call.tool, *(["-I."] if searched else [])]
    for index, (previous, word) in enumerate(zip(["", *call.args], call.args, strict=False)):
        if previous in _DROPPED_WITH_VALUE or word in _DROPPED_WITH_VALUE:
            continue
        if (call.kept / str(index)).exists() and (language or word.endswith(_SOURCE_SUFFIXES)):
            sources[word] = call.kept / str(index)
        # A flag that names the build's own folder means nothing elsewhere.
        elif not _DROPPED.fullmatch(word) and str(call.cwd) not in word:
            command.append(word)
    for name, kept in sources.items():
        stem, suffix = posixpath.splitext(posixpath.basename(name))
        made = (_values(call.args, "-o") or ["a.out" if assembles else f"{stem}.o"])[-1]
        headers: dict[str, bytes] = {}
        folders = [(call.cwd / name).parent, call.cwd, *searched]
        source = _with_bare_includes(kept.read_bytes(), folders, headers)
        if suffix := _SUFFIXES.get(language, suffix):
            yield Recipe(posixpath.basename(made), command, suffix, source, headers)


def _values(args: list[str], option: str) -> list[str]:
    """The values of an option, attached or not."""
    return [
        word.removeprefix(option) or following
        for word, following in zip(args, [*args[1:], ""], strict=True)
        if word.startswith(option)
    ]


def _with_bare_includes(text: bytes, folders: list[Path], headers: dict[str, bytes]) -> bytes:
    """Return `text` with no folders in its includes. Add those from `folders` to `headers`."""

    def include(match: re.Match[bytes]) -> bytes:
        paths = (folder / os.fsdecode(match[2]) for folder in folders)
        if not (path := next(filter(Path.is_file, paths), None)):
            return match[0]
        if path.name not in headers:
            # Ends a cycle of includes.
            headers[path.name] = b""
            nearby = [path.parent, *folders]
            headers[path.name] = _with_bare_includes(path.read_bytes(), nearby, headers)
        return match[1] + os.fsencode(path.name)

    return _INCLUDE.sub(include, text)
