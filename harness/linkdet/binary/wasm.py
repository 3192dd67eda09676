"""The sections of WebAssembly modules, objects and components."""

from collections.abc import Iterator
from typing import NamedTuple

from linkdet.binary.blob import Blob, Malformed
from linkdet.binary.records import Record

MAGIC = b"\0asm"
# A component has 1 in the upper half of its version.
HEADER = Record("magic:4s version:I")
# The sections of a component that hold a whole file.
NESTED = (b"CORE MODULE", b"COMPONENT")
_OF_MODULES = b"TYPE,IMPORT,FUNCTION,TABLE,MEMORY,GLOBAL,EXPORT,START,ELEM,CODE,DATA,DATACOUNT,TAG"
_OF_COMPONENTS = (
    b"CORE MODULE,CORE INSTANCE,CORE TYPE,COMPONENT,INSTANCE,ALIAS,TYPE,CANON,START,IMPORT,"
    b"EXPORT,VALUE"
)


class Section(NamedTuple):
    name: bytes
    # Where its header and its content start.
    offset: int
    start: int
    data: Blob


class Cursor:
    def __init__(self, blob: Blob, at: int = 0) -> None:
        self.blob, self.at = blob, at

    def number(self) -> int:
        """Unsigned LEB128."""
        value = 0
        for index, byte in enumerate(self.blob.read(self.at, 10)):
            value |= (byte & 0x7F) << 7 * index
            if byte < 0x80:
                self.at += index + 1
                return value
        raise Malformed(f"the number at {self.at:#x} has no end")

    def name(self) -> bytes:
        size = self.number()
        self.at += size
        return self.blob.window(self.at - size, size).read(0, 1024)


def is_component(blob: Blob) -> bool:
    return blob.number(6, 2) == 1


def sections(blob: Blob) -> Iterator[Section]:
    names = dict(enumerate((_OF_COMPONENTS if is_component(blob) else _OF_MODULES).split(b","), 1))
    cursor = Cursor(blob, HEADER.size)
    while cursor.at < blob.size:
        offset, kind, size = cursor.at, cursor.number(), cursor.number()
        end = cursor.at + size
        name = names.get(kind, b"section %d" % kind) if kind else cursor.name()
        yield Section(name, offset, cursor.at, blob.window(cursor.at, end - cursor.at))
        cursor.at = end
