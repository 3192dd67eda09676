"""Decompressing to disk, a bounded piece at a time."""

import zlib
from collections.abc import Iterator

from linkdet.explain.blob import CHUNK, Blob, spooled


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
