"""pocl's program binaries: the files of one cache entry, packed with each kernel's metadata."""

from collections.abc import Iterator

from linkdet.explain.blob import Blob, Malformed

_MAGIC = b"poclbin\0"


def members(data: bytes) -> dict[str, bytes]:
    """Each packed file by its path below the program's cache folder. Raises `Malformed`."""
    blob = Blob.of(data)
    if not data.startswith(_MAGIC):
        raise Malformed("it does not start with 'poclbin'")
    return {path: blob.exactly(start, size) for path, start, size in _members(blob)}


def _members(blob: Blob) -> Iterator[tuple[str, int, int]]:
    at = 85 if blob.number(24, 8) & 2 else 77
    for _ in range(blob.number(32, 4)):
        end = at + 8 + blob.number(at, 8)
        yield from _files(blob, at + 8, end)
        at = end
    for _ in range(blob.number(20, 4)):
        end = at + max(blob.number(at, 8), 20)
        yield from _files(blob, end - blob.number(at + 8, 8), end)
        at = end


def _files(blob: Blob, at: int, end: int) -> Iterator[tuple[str, int, int]]:
    while at < end:
        length = blob.number(at, 4)
        path = blob.exactly(at + 4, min(length, 4096)).decode(errors="replace").lstrip("/")
        start, size = at + 8 + length, blob.number(at + 4 + length, 4)
        yield path, start, size
        at = start + size
