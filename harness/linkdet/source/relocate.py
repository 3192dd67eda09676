"""Naming a place in the linker's code so that it can be found again in a rebuilt linker."""

import re
from pathlib import Path, PurePath

from msgspec import Struct

from linkdet.binary.functions import Functions, function_entries
from linkdet.source import names

# Parts of a symbol that change from build to build: Rust's hashes, and the numbers of copies.
_UNSTABLE = re.compile(rb"17h[0-9a-f]{16}(?=E)|Cs[0-9A-Za-z]{8,12}_|B[0-9A-Za-z]*_|\.[a-z_]*\.?\d+")


class CodeName(Struct, frozen=True, kw_only=True):
    # The file's name, without its folder.
    module: str
    address: int
    # The function around it, mangled; empty in a stripped module.
    symbol: str = ""
    offset: int = 0
    function_size: int = 0


def name_of(module: str | Path, address: int) -> CodeName:
    functions = function_entries(module)
    index = functions.index_at(address)
    if index is None:
        return CodeName(module=PurePath(module).name, address=address)
    return CodeName(
        module=PurePath(module).name,
        address=address,
        symbol=functions.symbol(index).decode(errors="replace"),
        offset=address - functions.addresses[index],
        function_size=functions.sizes[index],
    )


def addresses_of(name: CodeName, module: str | Path) -> list[int]:
    """The entries of the functions of that name in another build; none if there is no name.

    An offset into a function is not carried over: there it may be the middle of an instruction.
    """
    if not name.symbol:
        return []
    functions = function_entries(module)
    return [functions.addresses[index] for index in _same_functions(functions, name.symbol)]


def _same_functions(functions: Functions, symbol: str) -> list[int]:
    symbols = list(map(functions.symbol, range(len(functions))))
    wanted = symbol.encode()
    if exact := [index for index, other in enumerate(symbols) if other == wanted]:
        return exact
    stable = _UNSTABLE.sub(b"", wanted)
    if rehashed := [n for n, other in enumerate(symbols) if _UNSTABLE.sub(b"", other) == stable]:
        return rehashed
    # Its parameters or template arguments have changed.
    identity = _identity(symbol)
    words = [name.rpartition("::")[2].encode() for name in identity]
    return [
        index
        for index, other in enumerate(symbols)
        if all(word in other for word in words)
        and _identity(other.decode(errors="replace")) == identity
    ]


def _identity(symbol: str) -> set[str]:
    text = names.demangled(symbol)
    return {names.short_name(text), *names.closure_owners(text)}
