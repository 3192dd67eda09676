"""One module per file format, found by being here. Helpers' names start with an underscore.

Each has what `Format` lists. One for object files may add `defined_names(blob)`, by which a
symbol is traced to its input.
"""

import importlib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Protocol, cast

from linkdet.binary.blob import Blob
from linkdet.explain.structure.layout import Layout, Part

RAW = "raw"
# The formats in which the whole file is one part.
UNSTRUCTURED = (RAW, "text")


class Format(Protocol):
    NAME: str

    def recognises(self, head: bytes) -> bool: ...

    def parts(self, blob: Blob) -> Iterable[Part]: ...


def _formats() -> Iterator[Format]:
    names = [name[:-3] for name in os.listdir(Path(__file__).parent) if name.endswith(".py")]
    # Text has no magic number, so it is asked last.
    for name in sorted(names, key=lambda name: (name == "text", name)):
        if not name.startswith("_"):
            yield cast(Format, importlib.import_module(f"{__name__}.{name}"))


def format_of(blob: Blob) -> Format | None:
    head = blob.read(0, 4096)
    return next((format for format in _formats() if format.recognises(head)), None)


def raw_layout(blob: Blob) -> Layout:
    return Layout(RAW, blob, [Part(name="raw bytes", offset=0, size=blob.size)])
