"""Addresses to source lines, with llvm-symbolizer."""

import os
import re
import shutil
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import msgspec

from linkdet.binary.debug_files import file_with_lines
from linkdet.linkers.environment import clean_environment
from linkdet.system import process

TOOL = "llvm-symbolizer"
_ADDRESSES_PER_CALL = 400
_TIMEOUT = 120


class Line(NamedTuple):
    """One function at an address. The function is mangled, or bare in a line-tables-only build."""

    function: str
    file: str | None = None
    line: int | None = None
    # Where the function starts, or 0.
    function_line: int = 0


class _Symbol(msgspec.Struct, rename="pascal"):
    function_name: str = ""
    file_name: str = ""
    line: int = 0
    start_line: int = 0


class _Answer(msgspec.Struct, rename="pascal"):
    address: str = "0"
    symbol: list[_Symbol] = []


@cache
def symbolizer() -> str | None:
    """The newest one, as it reads the most DWARF. Distributions name them llvm-symbolizer-NN."""
    versions = {
        int(numbered[1]): str(path)
        for folder in os.get_exec_path()
        for path in Path(folder).glob(f"{TOOL}-*")
        if (numbered := re.fullmatch(rf"{TOOL}-(\d+)", path.name)) and path.exists()
    }
    return versions[max(versions)] if versions else shutil.which(TOOL)


def lines_at(module: str, addresses: Sequence[int]) -> dict[int, list[Line]]:
    """For each address with debug information, the inlined functions and then the real one."""
    tool, debug_file = symbolizer(), file_with_lines(Path(module))
    if not tool or not debug_file:
        return {}
    # A package of split DWARF is named after the program, and not after its debug file.
    package = [f"--dwp={module}.dwp"] if Path(f"{module}.dwp").is_file() else []
    options = [f"--obj={debug_file}", "--output-style=JSON", "--inlines", "--no-demangle", *package]
    found: dict[int, list[Line]] = {}
    for start in range(0, len(addresses), _ADDRESSES_PER_CALL):
        wanted = map(hex, addresses[start : start + _ADDRESSES_PER_CALL])
        # Without DEBUGINFOD_URLS in its environment, it asks no server.
        outcome = process.run(
            [tool, *options, *wanted], env=clean_environment(), cwd="/", timeout=_TIMEOUT
        )
        try:
            answers = msgspec.json.decode(
                outcome.stdout.decode(errors="replace"), type=list[_Answer]
            )
        except msgspec.MsgspecError:
            break
        for answer in answers:
            if any(symbol.file_name for symbol in answer.symbol):
                found[int(answer.address, 16)] = list(map(_line, answer.symbol))
    return found


def _line(symbol: _Symbol) -> Line:
    file = os.path.normpath(symbol.file_name) if symbol.file_name else None
    return Line(symbol.function_name, file, symbol.line or None, symbol.start_line)
