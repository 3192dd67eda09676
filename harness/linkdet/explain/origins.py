"""Naming the input file that something came from: by a link map, or by who defines a symbol."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from linkdet.binary.blob import Blob, opened
from linkdet.explain.diagnose.diagnosis import Item
from linkdet.explain.formats import format_of
from linkdet.explain.structure.names import decoded

# The line that places an input section, or for ld64 a symbol.
_MAP_LINES = (
    # lld and mold: address, lld's load address, size, alignment, file:(section)
    rb"(?m)^ *(?:0x)?(?P<at>[0-9a-f]+) +(?:[0-9a-f]+ +(?=\w+ +\d+ ))?(?P<size>[0-9a-f]+) +\d+ +"
    rb"(?P<file>\S[^\n]*?):\(",
    # GNU ld and gold: the section's name, if it fits on the line, then address, size, file
    rb"(?m)^ \S* +0x(?P<at>[0-9a-f]+) +0x(?P<size>[0-9a-f]+) (?P<file>\S[^\r\n]*)",
)
_MOST_SEARCHED = 512 << 20


class Origins:
    def __init__(self, link_map: Path | None = None, inputs: Sequence[Path] = ()) -> None:
        self._map, self._inputs = link_map, inputs

    def of(self, items: list[Item]) -> list[str | None]:
        """A map is the surest; an object that defines the symbol next; then its file symbol."""
        mapped = self._mapped(sorted({item.address for item in items if item.address}))
        wanted = {item.symbol for item in items if item.symbol and item.address not in mapped}
        defined = self._defined({name.partition(b"@")[0] or name for name in wanted})
        return [
            mapped.get(item.address)
            or defined.get(item.symbol.partition(b"@")[0] or item.symbol)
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
                for line in re.finditer(_MAP_LINES[not columns], block):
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
        """Only names that one input defines: of several, the linker may have taken any."""
        owners: dict[bytes, list[str]] = {name: [] for name in names}
        paths = [path for path in dict.fromkeys(self._inputs) if names and path.is_file()]
        if sum(path.stat().st_size for path in paths) > _MOST_SEARCHED:
            return {}
        for path in paths:
            # An input that cannot be read only leaves a name out.
            with suppress(Exception), opened(path) as blob:
                for name, owner in _definitions(blob, path.name, names):
                    owners[name].append(owner)
        unique = {name: list(dict.fromkeys(found)) for name, found in owners.items()}
        return {name: found[0] for name, found in unique.items() if len(found) == 1}


def _definitions(blob: Blob, owner: str, names: set[bytes]) -> Iterator[tuple[bytes, str]]:
    format = format_of(blob)
    if not format:
        return
    if format.NAME == "ar":
        for member in format.parts(blob):
            if member.is_file:
                data = blob.window(member.offset, member.size)
                yield from _definitions(data, f"{owner}({member.name})", names)
    elif symbols := getattr(format, "defined_names", None):
        yield from ((name, owner) for name in symbols(blob) if name in names)


def _short(path: bytes) -> str:
    archive, parenthesis, member = path.strip().partition(b"(")
    return decoded(archive.rpartition(b"/")[2] + parenthesis + member)
