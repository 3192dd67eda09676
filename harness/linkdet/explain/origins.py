"""Naming the input file that something came from: by a link map, or by who defines a symbol."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from linkdet.binary.blob import Blob, opened
from linkdet.explain.diagnose.diagnosis import Item
from linkdet.explain.formats import format_of
from linkdet.explain.structure.layout import MOST_PARTS
from linkdet.explain.structure.names import decoded

# A map's line for an input section.
# lld and mold: address, lld's load address, size, alignment, file:(section)
_COLUMNS_LINE = (
    rb"(?m)^ *(?:0x)?(?P<at>[0-9a-f]+) +(?:[0-9a-f]+ +(?=\w+ +\d+ ))?(?P<size>[0-9a-f]+) +\d+ +"
    rb"(?P<file>\S[^\n]*?):\("
)
# GNU ld and gold: the section's name, if it fits on the line, then address, size, file
_GNU_LINE = rb"(?m)^ \S* +0x(?P<at>[0-9a-f]+) +0x(?P<size>[0-9a-f]+) (?P<file>\S[^\r\n]*)"
_MOST_SEARCHED = 512 << 20


class Origins:
    def __init__(self, link_map: Path | None = None, inputs: Sequence[Path] = ()) -> None:
        self._map, self._inputs = link_map, inputs

    def of(self, items: list[Item]) -> list[str | None]:
        """Each item's input: by the map, else by who defines it, else by its file symbol."""
        mapped = self._mapped(sorted({item.address for item in items if item.address}))
        wanted = {item.symbol for item in items if item.symbol and item.address not in mapped}
        defined = self._defined(set(map(_unversioned, wanted)))
        return [
            mapped.get(item.address)
            or defined.get(_unversioned(item.symbol))
            or decoded(item.source)
            or None
            for item in items
        ]

    def _mapped(self, addresses: list[int]) -> dict[int | None, str]:
        found: dict[int | None, str] = {}
        if not self._map or not addresses or not self._map.is_file():
            return found
        with self._map.open("rb") as file:
            head = file.read(200).split()
            columns = b"Align" in head
            file.seek(0)
            # mold alone writes sizes in decimal.
            base = 10 if columns and b"LMA" not in head and head[:1] == [b"VMA"] else 16
            while block := file.read(1 << 20) + file.readline(1 << 16):
                for line in re.finditer(_COLUMNS_LINE if columns else _GNU_LINE, block):
                    start = int(line["at"], 16)
                    index = bisect_left(addresses, start)
                    # Sections that are not loaded count from 0, and come later.
                    with suppress(ValueError):
                        end = bisect_left(addresses, start + int(line["size"], base))
                        for address in addresses[index:end]:
                            found.setdefault(address, _short(line["file"]))
                if len(found) == len(addresses):
                    break
        return found

    def _defined(self, names: set[bytes]) -> dict[bytes, str]:
        """The input of each name that only one defines. Of several, the linker may take any."""
        owners: dict[bytes, set[str]] = {name: set() for name in names}
        paths = [path for path in dict.fromkeys(self._inputs) if names and path.is_file()]
        if sum(path.stat().st_size for path in paths) > _MOST_SEARCHED:
            return {}
        for path in paths:
            # An input that cannot be read only leaves a name out.
            with suppress(Exception), opened(path) as blob:
                for name, owner in _definitions(blob, path.name, names):
                    owners[name].add(owner)
        return {name: found.pop() for name, found in owners.items() if len(found) == 1}


def _definitions(blob: Blob, owner: str, names: set[bytes]) -> Iterator[tuple[bytes, str]]:
    format = format_of(blob)
    if not format:
        return
    if format.NAME == "ar":
        for member in islice(format.parts(blob), MOST_PARTS + 1):
            if member.is_file:
                data = blob.window(member.offset, member.size)
                yield from _definitions(data, f"{owner}({member.name})", names)
    elif symbols := getattr(format, "defined_names", None):
        yield from ((name, owner) for name in symbols(blob) if name in names)


def _unversioned(symbol: bytes) -> bytes:
    return symbol.partition(b"@")[0] or symbol


def _short(path: bytes) -> str:
    archive, parenthesis, member = path.strip().partition(b"(")
    return decoded(archive.rpartition(b"/")[2] + parenthesis + member)
