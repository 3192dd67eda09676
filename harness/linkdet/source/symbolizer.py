"""Addresses to source lines, with llvm-symbolizer."""

import os
import re
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

import msgspec

from linkdet.binary.blob import Malformed
from linkdet.binary.debug_files import file_with_lines, without_zdebug
from linkdet.linkers.environment import clean_environment
from linkdet.system import process
from linkdet.system.folders import scratch_folder

TOOL = "llvm-symbolizer"
_OPTIONS = ("--output-style=JSON", "--inlines", "--no-demangle")
_TIMEOUT = 120


class Line(NamedTuple):
    """One function at an address. The function is mangled, or bare in a line-tables-only build."""

    function: str
    file: str | None = None
    line: int | None = None
    # Where the function starts, or 0.
    function_line: int = 0
    # The name with its type arguments, which Rust's symbols lack. They tell which closure it runs.
    with_types: str = ""


class _Symbol(msgspec.Struct, rename="pascal"):
    function_name: str = ""
    file_name: str = ""
    line: int = 0
    start_file_name: str = ""
    start_line: int = 0


class _Answer(msgspec.Struct, rename="pascal"):
    address: str = "0"
    symbol: list[_Symbol] = []


@cache
def symbolizer() -> str | None:
    """The newest llvm-symbolizer, as it reads the most DWARF. Distributions add -NN to its name."""
    versions = {
        int(numbered[1]): str(path)
        for folder in os.get_exec_path()
        for path in Path(folder).glob(f"{TOOL}-*")
        if (numbered := re.fullmatch(rf"{TOOL}-(\d+)", path.name)) and path.exists()
    }
    return versions[max(versions)] if versions else shutil.which(TOOL)


def lines_at(module: str, addresses: Iterable[int]) -> dict[int, list[Line]]:
    """For each address with debug information, the inlined functions and then the real one."""
    found = dict(_ask(module, addresses, "linkage"))
    in_rust = [address for address, lines in found.items() if str(lines[-1].file).endswith(".rs")]
    for address, lines in _ask(module, in_rust, "short"):
        found[address][-1] = found[address][-1]._replace(with_types=lines[-1].function)
    return found


def _ask(module: str, addresses: Iterable[int], names: str) -> Iterator[tuple[int, list[Line]]]:
    question = "".join(f"{address:#x}\n" for address in addresses)
    tool = symbolizer()
    debug_file = file_with_lines(Path(module)) if question else None
    if not tool or not debug_file:
        return
    # A package of split DWARF is named after the program, and not after its debug file.
    package = [f"--dwp={module}.dwp"] if Path(f"{module}.dwp").is_file() else []
    with scratch_folder() as folder:
        with suppress(Malformed):
            debug_file = without_zdebug(debug_file, folder / "program")
        options = [f"--obj={debug_file}", f"--functions={names}", *package, *_OPTIONS]
        (folder / "addresses").write_text(question)
        command = ["/bin/sh", "-c", 'exec "$0" "$@" < addresses > answers', tool, *options]
        # Without DEBUGINFOD_URLS in its environment, it asks no server.
        process.run(command, env=clean_environment(), cwd=folder, timeout=_TIMEOUT)
        with (folder / "answers").open(encoding="utf-8", errors="replace") as answers:
            for text in answers:
                with suppress(msgspec.MsgspecError):
                    answer = msgspec.json.decode(text, type=_Answer)
                    if any(symbol.file_name for symbol in answer.symbol):
                        yield int(answer.address, 16), list(map(_line, answer.symbol))


def _line(symbol: _Symbol) -> Line:
    file = sys.intern(os.path.normpath(symbol.file_name)) if symbol.file_name else None
    # LLVM 14 cannot read the file of a declaration in GCC's DWARF 5.
    same_file = symbol.start_file_name in ("", symbol.file_name)
    starts_here = same_file and symbol.start_line <= symbol.line
    function_line = symbol.start_line if starts_here else 0
    return Line(sys.intern(symbol.function_name), file, symbol.line or None, function_line)
