"""An ELF file as it would be with no compressed section. zlib and zlib-ng compress differently."""

import struct
import zlib
from pathlib import Path

from linkdet.binary import elf
from linkdet.binary.blob import Blob, Malformed, opened
from linkdet.binary.unpack import MOST_UNPACKED, unzlib, unzstd

_ZSTD = 2
_HEADERS = {True: "method:I unused:I size:Q alignment:Q", False: "method:I size:I alignment:I"}
# In a section named .zdebug_*, this and the size come before the stream.
_GNU_MAGIC, _GNU_HEADER = b"ZLIB", 12
_ALIGNMENT = 8


def is_compressed_otherwise(one: Path, other: Path) -> bool:
    """Whether some section has other bytes in the two files only until it is decompressed."""
    try:
        with opened(one) as left, opened(other) as right:
            ours, theirs = elf.ElfFile(left), elf.ElfFile(right)
            return any(
                ours.data(index)[:] != theirs.data(index)[:]
                and _unpacked(ours, index)[1] == _unpacked(theirs, index)[1]
                for index in range(min(len(ours.sections), len(theirs.sections)))
                if _is_packed(ours, index) or _is_packed(theirs, index)
            )
    except _damage():
        return False


def decompressed(data: bytes) -> bytes:
    """The build id, which is a hash of the compressed bytes, is cleared. A damaged file stays."""
    try:
        return _laid_out_anew(elf.ElfFile(Blob.of(data)), data)
    except _damage():
        return data


def _damage() -> tuple[type[Exception], ...]:
    import zstandard

    return Malformed, struct.error, zlib.error, zstandard.ZstdError


def _is_packed(file: elf.ElfFile, index: int) -> bool:
    is_gnu = file.name(index).startswith(b".zdebug") and file.data(index).read(0, 4) == _GNU_MAGIC
    return is_gnu or bool(file.sections[index].flags & elf.COMPRESSED)


def _unpacked(file: elf.ElfFile, index: int) -> tuple[elf.Section, bytes]:
    """As if it had never been compressed: GNU ld leaves a section alone that would not shrink."""
    section, data = file.sections[index], file.data(index)
    if not _is_packed(file, index):
        return section, data[:]
    if not section.flags & elf.COMPRESSED:
        content = unzlib(data.window(_GNU_HEADER))[:]
        return section._replace(size=len(content)), content
    record = file.record(_HEADERS[file.wide])
    header = record.read(data)
    content = (unzstd if header["method"] == _ZSTD else unzlib)(data.window(record.size))[:]
    if header["size"] != len(content) or header.get("unused"):
        raise Malformed("a compressed section has a wrong header")
    flags = section.flags & ~elf.COMPRESSED
    return section._replace(flags=flags, size=len(content), alignment=header["alignment"]), content


def _laid_out_anew(file: elf.ElfFile, data: bytes) -> bytes:
    """What is loaded stays in place. The rest follows in its order, with any stray bytes."""
    header, table = file.header, [*file.sections]
    ends = (segment["p_offset"] + segment["p_filesz"] for segment in file.segments)
    read_up_to = loaded = max([header["e_ehsize"], *ends])
    result, table_size = bytearray(data[:read_up_to]), len(table) * file.section_record.size
    pieces = [(header["e_shoff"], table_size, 0)]
    pieces += ((each.offset, file.data(at).size, at) for at, each in enumerate(table) if at)
    for offset, size, index in sorted(piece for piece in pieces if piece[0] >= loaded):
        result += data[read_up_to:offset].strip(b"\0")
        read_up_to = max(read_up_to, offset + size)
        result += bytes(-len(result) % _ALIGNMENT)
        if index:
            section, content = _unpacked(file, index)
            table[index] = section._replace(offset=len(result))
        else:
            header, content = {**header, "e_shoff": len(result)}, bytes(size)
        if len(result) + len(content) > MOST_UNPACKED:
            raise Malformed("it unpacks to more than 1 GiB")
        result += content
    result += data[read_up_to:].strip(b"\0")
    result[: file.header_record.size] = file.header_record.pack(header.values())
    at = header["e_shoff"]
    result[at : at + table_size] = b"".join(map(file.section_record.pack, table))
    build_id = file.build_id()
    return bytes(result.replace(build_id, bytes(len(build_id)), 1) if build_id else result)
