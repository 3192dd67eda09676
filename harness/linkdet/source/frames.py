"""A stack of addresses as the linker's own functions, with files and lines where they are known."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import PurePath

from linkdet.binary.functions import function_entries
from linkdet.report.model import Frame
from linkdet.source import names
from linkdet.source.libraries import (
    is_dependency,
    is_library_file,
    is_library_function,
    is_library_module,
)
from linkdet.source.symbolizer import Line, lines_at
from linkdet.system.text import one_line

# A module's path, and an address as that file gives it: without the load bias.
Address = tuple[str, int]

_MOST_FRAMES = 12
_UNNAMED = "(unnamed)"


def frames(stack: Sequence[Address]) -> list[Frame]:
    """The linker's own frames, innermost first, from an instruction and then return addresses."""
    own = own_instructions(stack)
    known = {
        module: _lines(module, tuple(address for path, address in own if path == module))
        for module in {module for module, _ in own}
    }
    lines = [
        line
        for module, address in own
        for line in known[module].get(address) or [_from_symbols(module, address)]
        if not is_dependency(line.file or "", module) or is_library_file(line.file or "")
    ]
    return own_frames(lines)[:_MOST_FRAMES]


def own_instructions(stack: Sequence[Address]) -> list[Address]:
    """For each frame outside the shared libraries, an address within its current instruction."""
    # A return address belongs to the instruction after the call, which may be on another line.
    return [
        (module, address - 1 if depth else address)
        for depth, (module, address) in enumerate(stack)
        if not is_library_module(module)
    ]


@lru_cache(maxsize=256)
def _lines(module: str, addresses: tuple[int, ...]) -> dict[int, list[Line]]:
    """Cached, because one fault often shows in many cases, with the same stack."""
    return lines_at(module, addresses)


def own_frames(lines: Sequence[Line]) -> list[Frame]:
    result: list[Frame] = []
    for frame in _without_libraries(lines):
        # A parallel loop shows its function once for each level of the library that runs it.
        if not result or result[-1].function != frame.function or frame.function == _UNNAMED:
            result.append(frame)
        elif result[-1].file is None:
            result[-1] = frame
    return result


def _without_libraries(lines: Sequence[Line]) -> Iterator[Frame]:
    for depth, line in enumerate(lines):
        if _is_of_library(line):
            # The body of a loop is often inlined into the library's template that runs it.
            if owner := _closure_owner(line):
                yield Frame(function=one_line(owner))
            continue
        name = innermost_name(lines[depth:])
        file = one_line(line.file, 1000) if line.file else None
        yield Frame(function=one_line(name), file=file, line=line.line if file else None)


def innermost_name(lines: Sequence[Line]) -> str:
    """The short name of the first function. The others are those that it was called from."""
    if not lines[0].function:
        # dwz moves names into a file that llvm-symbolizer does not read.
        return _UNNAMED
    text = names.demangled(lines[0].function)
    name = _own_name(text) or names.short_name(text)
    if name not in ("", names.CALL_OPERATOR):
        return name
    return _name_of_closure(lines)


def _is_of_library(line: Line) -> bool:
    return _own_name(names.demangled(line.function)) is None or is_library_file(line.file or "")


def _own_name(text: str) -> str | None:
    """The short name of a demangled function, or None if it is a library's."""
    name = names.short_name(text)
    if not is_library_function(name):
        return name
    # The linker's own trait, implemented for a library's type.
    trait = names.implemented_trait(text)
    if trait and not is_library_function(trait):
        return f"{trait}::{name.rpartition('::')[2]}"
    return None


def _closure_owner(line: Line) -> str | None:
    owners = names.closure_owners(f"{names.demangled(line.function)} {line.with_types}")
    return next((owner for owner in owners if owner and not is_library_function(owner)), None)


def _name_of_closure(lines: Sequence[Line]) -> str:
    """With line tables only, an inlined closure has no scope. Whoever calls it may name it."""
    closure, *callers = lines
    for line in callers:
        name = _own_name(names.demangled(line.function))
        if _is_of_library(line):
            if owner := _closure_owner(line):
                return owner
        elif name and name != names.CALL_OPERATOR:
            written_in_it = line.file == closure.file and line.function_line <= (closure.line or 0)
            return name if written_in_it else "(closure)"
    return "(closure)"


def symbol_name(address: Address) -> str:
    """The short name of the function that is there, without what is inlined into it."""
    return names.short_name(names.demangled(_from_symbols(*address).function))


def _from_symbols(module: str, address: int) -> Line:
    symbol = function_entries(module).symbol_at(address)
    return Line(symbol.decode(errors="replace") or f"{PurePath(module).name}+{address:#x}")
