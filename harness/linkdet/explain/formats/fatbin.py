"""CUDA fat binaries: containers of cubins, PTX and LTO IR, alone or in a host file's section."""

from collections.abc import Iterator
from itertools import count

from linkdet.binary.blob import Blob, Malformed
from linkdet.binary.records import Record
from linkdet.binary.unpack import unzstd
from linkdet.explain.structure.layout import Part, header

NAME = "fatbin"

_MAGIC = (0xBA55ED50).to_bytes(4, "little")
_CONTAINER = Record("magic:I version:H header_size:H size:Q~")
_ENTRY = Record(
    "kind:H version:H header_size:I payload_size:Q~ compressed_size:I~ options_offset:I"
    " code_version:I arch:I name_offset:I name_size:I flags:Q reserved:Q uncompressed_size:Q~"
)
_KINDS = {1: "PTX compute", 2: "cubin sm", 8: "LTO IR lto"}
_ZSTD = 0x8000


def recognises(head: bytes) -> bool:
    return head.startswith(_MAGIC)


def parts(blob: Blob) -> Iterator[Part]:
    numbers, at = count(1), 0
    while at < blob.size:
        if blob.read(at, 4) != _MAGIC:
            # Linkers align each input's section, and leave a gap.
            block = blob.read(at, 1 << 16)
            at += block.find(_MAGIC) if _MAGIC in block else len(block)
            continue
        _, _, header_size, size = _CONTAINER.row(blob, at)
        yield header("container header", at, _CONTAINER)
        at += max(header_size, _CONTAINER.size)
        end = at + size
        while at < end:
            entry = _ENTRY.read(blob, at)
            if entry["header_size"] < _ENTRY.size:
                raise Malformed(f"the entry at {at:#x} has no whole header")
            yield from _entry(entry, at, next(numbers))
            at += entry["header_size"] + entry["payload_size"]


def _entry(entry: dict[str, int], at: int, number: int) -> Iterator[Part]:
    yield header("entry header", at, _ENTRY)
    if options := entry["header_size"] - _ENTRY.size:
        yield Part(name="entry options", offset=at + _ENTRY.size, size=options, separator=b"\0")
    kind = _KINDS.get(entry["kind"], f"kind {entry['kind']}, arch")
    part = Part(
        name=f"{kind}_{entry['arch']}",
        offset=at + entry["header_size"],
        size=entry["payload_size"],
        kind="entry",
        number=number,
        is_file=True,
    )
    if entry["flags"] & _ZSTD:
        part.size, part.unpack = min(entry["compressed_size"], part.size), unzstd
    yield part
