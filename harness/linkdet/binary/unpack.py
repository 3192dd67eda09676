"""Decompressing to disk, a bounded piece at a time."""

import os
import tempfile
import zlib
from collections.abc import Iterable, Iterator

from linkdet.binary.blob import CHUNK, Blob, Malformed

MOST_UNPACKED = 1 << 30


def spooled(chunks: Iterable[bytes]) -> Blob:
    """Keep unpacked bytes on disk for as long as the blob lives."""
    file = tempfile.TemporaryFile()  # noqa: SIM115
    for chunk in chunks:
        if file.tell() + file.write(chunk) > MOST_UNPACKED:
            raise Malformed("it unpacks to more than 1 GiB")
    file.flush()
    return Blob(lambda size, offset: os.pread(file.fileno(), size, offset), file.tell())


def unzlib(blob: Blob) -> Blob:
    def pieces() -> Iterator[bytes]:
        stream = zlib.decompressobj()
        for chunk in blob.chunks():
            while chunk and not stream.eof:
                yield stream.decompress(chunk, CHUNK)
                chunk = stream.unconsumed_tail
        yield stream.flush()

    return spooled(pieces())


def unzstd(blob: Blob) -> Blob:
    import zstandard

    class Source:
        chunks = blob.chunks()

        def read(self, _size: int) -> bytes:
            return next(self.chunks, b"")

    decompressor = zstandard.ZstdDecompressor(max_window_size=1 << 26)
    # lld writes one frame for each shard of a section.
    reader = decompressor.stream_reader(Source(), CHUNK, read_across_frames=True)  # type: ignore[arg-type]
    return spooled(iter(lambda: reader.read(CHUNK), b""))
