"""Reading the reproducers that lld, mold and wild write, as text and never as programs.

Each holds the link's inputs under their absolute paths, and its command line in a dialect.
"""

import os
import posixpath
import re
from pathlib import Path
from typing import NamedTuple

from linkdet.capture.reproducers.directory import lost_directory, seen_from
from linkdet.command import response
from linkdet.command.arguments import Argument, detect_format, parse, words_of
from linkdet.command.options import Role
from linkdet.command.source import Source
from linkdet.system.errors import LinkdetError

MAX_COMMAND_BYTES = 64 << 20
_WILD_COMMAND = re.compile(r"^exec .*\\\n((?:.*\\\n)*.*)", re.M)
_WILD_OUTPUT = re.compile(r"^# Original output file: (.+)", re.M)


class Reproducer(NamedTuple):
    kind: str
    version: str
    args: list[str]
    cwd: str = "/"
    format: str | None = None


def is_reproducer(folder: Path) -> bool:
    return any(os.path.lexists(folder / name) for name in ("response.txt", "run-with"))


def read(folder: Path) -> Reproducer:
    source = Source("/", folder)
    if script := _text(source, "run-with"):
        return _wild(script, source)
    text, version = _text(source, "response.txt"), _text(source, "version.txt").strip()
    if text.startswith("-C "):
        return _mold(text, version)
    return _lld(text, version, folder)


def _text(source: Source, name: str) -> str:
    file = source.file(name)
    if file and file.stat().st_size > MAX_COMMAND_BYTES:
        raise LinkdetError(f"its {name} is longer than {MAX_COMMAND_BYTES:,} bytes")
    return response.read_text(file).replace("\r\n", "\n") if file else ""


def _lld(text: str, version: str, folder: Path) -> Reproducer:
    # lld quotes words that hold a space, and escapes nothing.
    words = [word.replace('"', "") for word in re.findall(r'(?:"[^"\n]*"|\S)+', text, re.A)]
    format, source = detect_format(words), Source("/", folder)
    if format == "elf" and words[:1] != ["--chroot"] and _has_wasm_input(words, source):
        format = "wasm"
    arguments = [_as_lld_got_it(each) for each in parse(words, format) if each.name != "chroot"]
    cwd = lost_directory(folder, arguments) if format == "elf" else "/"
    return Reproducer("lld", version, words_of(seen_from(cwd, arguments)), cwd, format)


def _has_wasm_input(words: list[str], source: Source) -> bool:
    for file in filter(None, map(source.file, words)):
        with file.open("rb") as stream:
            if stream.read(4) == b"\0asm":
                return True
    return False


def _as_lld_got_it(argument: Argument) -> Argument:
    """lld takes the leading slash off a run-time path as if it were an input."""
    if argument.name == "rpath" and not argument.value.startswith(("/", "$", "@")):
        return argument.with_value("/" + argument.value)
    return argument


def _mold(text: str, version: str) -> Reproducer:
    directory, *lines = text.removesuffix("\n").split("\n")
    words = [line for line in lines if not line.startswith("--chroot ")]
    args = words_of(each for each in parse(words) if each.name != "chroot")
    return Reproducer("mold", version, args, cwd="/" + directory.removeprefix("-C "))


def _wild(script: str, source: Source) -> Reproducer:
    if not (command := _WILD_COMMAND.search(script)):
        raise LinkdetError("its run-with has no `exec` line with arguments, as wild writes it")
    named = _WILD_OUTPUT.search(script)
    output = (named and posixpath.basename(named[1])) or "bin"

    def words_in(line: str) -> list[str]:
        """wild puts each argument on a line, and does not quote the paths below $D."""
        if line == "-o $OUT":
            return ["-o", output]
        if line == '"$@"':
            return []
        if stored := re.fullmatch(r"@\$RSP_(\d+)", line):
            if not (listed := _text(source, f"at-{stored[1]}.txt")):
                raise LinkdetError(f"its at-{stored[1]}.txt is missing")
            lines = (each for each in listed.split("\n") if each and not each.startswith("@"))
            return [word for each in lines for word in words_in(each)]
        return [re.sub(r"\\([ $\\])|\$D(?=/)", lambda match: match[1] or "", line)]

    lines = re.split(r" ?\\\n", command[1])
    words = [word for line in lines for word in words_in(line.removeprefix("  "))]
    if not any(argument.role is Role.OUTPUT for argument in parse(words)):
        words += ["-o", output]
    return Reproducer("wild", "wild", words)
