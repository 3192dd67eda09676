"""pocl's program binaries: the files of one cache entry, packed with each kernel's metadata."""

import re
from collections.abc import Iterator

from linkdet.binary.blob import Blob, Malformed
from linkdet.binary.records import Record
from linkdet.explain.structure.layout import Part, Purpose, header
from linkdet.explain.structure.names import decoded

NAME = "poclbin"
# What pocl writes differently on every cold build, whichever linker it calls.
VOLATILE = r"(?:^|/)(?:program\.bc|last_accessed|tempfile_\w+[^/]*)$"

_HEADER = "magic:8s device:Q version:I kernels:I flags:Q root_entries:I build_hash:41s"
_HAS_PROGRAM_SCOPE_SIZE = 2


def recognises(head: bytes) -> bool:
    return head.startswith(b"poclbin\0")


def members(data: bytes) -> dict[str, bytes]:
    """Each packed file by its path below the program's cache folder. Raises `Malformed`."""
    if not recognises(data):
        raise Malformed("it does not start with 'poclbin'")
    blob = Blob.of(data)
    return {part.name: blob.exactly(part.offset, part.size) for part in parts(blob) if part.is_file}


def parts(blob: Blob) -> Iterator[Part]:
    record = Record(_HEADER)
    if record.read(blob)["flags"] & _HAS_PROGRAM_SCOPE_SIZE:
        record = Record(_HEADER + " program_scope_size:Q")
    counts, at = record.read(blob), record.size
    yield header("poclbin header", 0, record)
    for _ in range(counts["root_entries"]):
        end = at + 8 + blob.number(at, 8)
        yield header("root entry", at, Record("size:Q~"))
        yield from _files(blob, at + 8, end)
        at = end
    kernel = Record("struct_size:Q~ binaries_size:Q~ arginfo_size:I name_size:I")
    for _ in range(counts["kernels"]):
        size, binaries_size, _, name_size = kernel.row(blob, at)
        name = decoded(blob.read(at + kernel.size, min(name_size, 256)))
        files = at + size - binaries_size
        if files < at + kernel.size:
            raise Malformed(f"the record of kernel {name} is too short")
        yield Part(
            name="kernel metadata", tag=name, offset=at, size=files - at, purpose=Purpose.HEADER
        )
        yield from _files(blob, files, at + size)
        at += size


def _files(blob: Blob, at: int, end: int) -> Iterator[Part]:
    while at < end:
        length = blob.number(at, 4)
        path = blob.exactly(at + 4, min(length, 4096)).decode(errors="replace").lstrip("/")
        start, size = at + 8 + length, blob.number(at + 4 + length, 4)
        yield Part(
            name="member header", tag=path, offset=at, size=start - at, purpose=Purpose.HEADER
        )
        purpose = Purpose.VOLATILE if re.search(VOLATILE, path) else Purpose.DATA
        # pocl packs files in directory order, so their order says nothing about the linker.
        yield Part(
            name=path,
            offset=start,
            size=size,
            purpose=purpose,
            kind="member",
            is_file=True,
            unordered=True,
        )
        at = start + size
