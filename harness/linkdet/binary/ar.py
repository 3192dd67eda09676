"""`ar` archives: GNU, BSD, Windows, and thin ones, which only name their members."""

import os
import struct
from collections.abc import Callable, Iterator
from typing import NamedTuple

from linkdet.binary.blob import Blob, Malformed
from linkdet.binary.records import Record, aligned
from linkdet.system.mapping import Data

MAGIC = b"!<arch>\n"
THIN_MAGIC = b"!<thin>\n"
HEADER = Record("ar_name:16s~ ar_date:12s ar_uid:6s ar_gid:6s ar_mode:8s ar_size:10s~ ar_fmag:2s")
LONG_NAMES = b"//"
# The names of the symbol index, and the `struct` code of the offsets in each.
_INDEX_WORDS = {b"/": "I", b"/SYM64/": "Q"}


class Entry(NamedTuple):
    offset: int
    name: bytes
    # Empty for a member of a thin archive.
    body: slice

    @property
    def is_member(self) -> bool:
        return self.name not in (LONG_NAMES, b"/<ECSYMBOLS>/", *_INDEX_WORDS)


def entries(data: Data | Blob) -> Iterator[Entry]:
    """Yield an archive's entries, up to the first damaged one."""
    thin = data[:8] == THIN_MAGIC
    offset = len(MAGIC)
    while (size := data[offset + 48 : offset + 58].strip()).isdigit():
        start = offset + HEADER.size
        entry = Entry(offset, data[offset : offset + 16].rstrip(), slice(start, start + int(size)))
        if thin and entry.is_member:
            entry = entry._replace(body=slice(start, start))
        yield entry
        offset = aligned(entry.body.stop, 2)


def named_entries(blob: Blob) -> Iterator[tuple[Entry, bytes, slice]]:
    """Each entry with its whole name, and its content: BSD keeps a long name in the body."""
    long_names, end = Blob.of(b""), len(MAGIC)
    for entry in entries(blob):
        name, start, stop = entry.name, entry.body.start, entry.body.stop
        if HEADER.row(blob, entry.offset)[-1] != b"`\n":
            break
        if name == LONG_NAMES:
            long_names = blob.window(start, stop - start)
        elif name.startswith(b"#1/"):
            if not name[3:].isdigit() or (length := int(name[3:])) > stop - start:
                raise Malformed(f"the name at {entry.offset:#x} is longer than its member")
            name, start = blob.read(start, min(length, 1024)).rstrip(b"\0"), start + length
        elif name[:1] == b"/" and name[1:].isdigit():
            name = long_names.read(int(name[1:]), 1024).replace(b"\0", b"\n").partition(b"\n")[0]
        yield entry, name.removesuffix(b"/") if entry.is_member else name, slice(start, stop)
        end = aligned(stop, 2)
    if end < blob.size:
        raise Malformed(f"no member starts at {end:#x}")


def rename_thin_members(data: Data, rename: Callable[[str], str]) -> bytes | None:
    """Pass each member's path through `rename`. Return the new archive, if any path changed."""
    listed = list(entries(data))
    old_table = next((data[entry.body] for entry in listed if entry.name == LONG_NAMES), b"")
    # New names go after the old ones, so that only the headers of renamed members change.
    table = bytearray(old_table)
    copy = bytearray(data)
    for entry in (entry for entry in listed if entry.is_member):
        position, colon, nested = entry.name[1:].rstrip(b" /").partition(b":")
        name = entry.name.removesuffix(b"/")
        if entry.name.startswith(b"/") and position.isdigit():
            start = int(position)
            name = old_table[start : old_table.find(b"/\n", start)]
        if (new_name := os.fsencode(rename(os.fsdecode(name)))) != name:
            reference = b"/%d%s%s" % (len(table), colon, nested)
            copy[entry.offset : entry.offset + 16] = reference.ljust(16)
            table += new_name + b"/\n"
    if table == old_table:
        return None
    table += b"\n" * (len(table) % 2)
    for entry in listed:
        if word := _INDEX_WORDS.get(entry.name):
            _shift_index(copy, entry.body.start, word, len(table) - aligned(len(old_table), 2))
        elif entry.name == LONG_NAMES:
            copy[entry.offset + 48 : entry.offset + 58] = b"%-10d" % len(table)
            copy[entry.body.start : aligned(entry.body.stop, 2)] = table
    return bytes(copy)


def _shift_index(archive: bytearray, start: int, word: str, shift: int) -> None:
    (count,) = struct.unpack_from(f">{word}", archive, start)
    layout, start = f">{count}{word}", start + struct.calcsize(f">{word}")
    offsets = struct.unpack_from(layout, archive, start)
    struct.pack_into(layout, archive, start, *(offset + shift for offset in offsets))
