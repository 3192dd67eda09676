"""Decompressing streams and ELF sections to disk, a bounded piece at a time."""

import os
import tempfile
import zlib
from collections.abc import Iterable, Iterator

from linkdet.binary.blob import CHUNK, Blob, Malformed
from linkdet.binary.elf import COMPRESSED, ElfFile
from linkdet.binary.records import Record

MOST_UNPACKED = 1 << 30
# The methods in the header of a compressed section.
ZLIB, ZSTD = 1, 2
# In a section named .zdebug_*, GNU's older form, "ZLIB" and the size come before the stream.
ZDEBUG_HEADER_SIZE = 12


def is_zdebug(file: ElfFile, index: int) -> bool:
    return file.name(index).startswith(b".zdebug") and file.data(index).read(0, 4) == b"ZLIB"


def compression_header(file: ElfFile) -> Record:
    unused = "unused:I" if file.wide else ""
    return file.record(f"method:I {unused} size:W alignment:W")


def unpacked_section(file: ElfFile, index: int) -> Blob:
    """A section's bytes, decompressed if they are in either form."""
    data = file.data(index)
    if data.size and file.sections[index].flags & COMPRESSED:
        return unpack_compressed(file, data)
    return unpack_zdebug(data) if is_zdebug(file, index) else data


def unpack_compressed(file: ElfFile, data: Blob) -> Blob:
    """Decompress a section that has the flag SHF_COMPRESSED."""
    unpack = unzstd if data.number(0, 4, file.order) == ZSTD else _unzlib
    return unpack(data.window(compression_header(file).size))


def unpack_zdebug(data: Blob) -> Blob:
    return _unzlib(data.window(ZDEBUG_HEADER_SIZE))


def _unzlib(blob: Blob) -> Blob:
    def pieces() -> Iterator[bytes]:
        stream = zlib.decompressobj()
        for chunk in blob.chunks():
            while chunk and not stream.eof:
                yield stream.decompress(chunk, CHUNK)
                chunk = stream.unconsumed_tail
        yield stream.flush()

    return _spooled(pieces(), zlib.error)


def unzstd(blob: Blob) -> Blob:
    import zstandard

    class Source:
        chunks = blob.chunks()

        def read(self, _size: int) -> bytes:
            return next(self.chunks, b"")

    decompressor = zstandard.ZstdDecompressor(max_window_size=1 << 26)
    # lld writes one frame for each shard of a section.
    reader = decompressor.stream_reader(Source(), CHUNK, read_across_frames=True)  # type: ignore[arg-type]
    return _spooled(iter(lambda: reader.read(CHUNK), b""), zstandard.ZstdError)


def _spooled(chunks: Iterable[bytes], damage: type[Exception]) -> Blob:
    """Keep unpacked bytes on disk for as long as the blob lives."""
    file = tempfile.TemporaryFile()  # noqa: SIM115
    try:
        for chunk in chunks:
            if file.tell() + file.write(chunk) > MOST_UNPACKED:
                raise Malformed("it unpacks to more than 1 GiB")
    except damage as error:
        raise Malformed(str(error)) from None
    file.flush()
    return Blob(lambda size, offset: os.pread(file.fileno(), size, offset), file.tell())
