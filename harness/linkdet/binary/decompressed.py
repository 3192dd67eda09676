"""An ELF file as it would be with no compressed section. zlib and zlib-ng compress differently."""

import struct
from pathlib import Path

from linkdet.binary import elf
from linkdet.binary.blob import Blob, Malformed, opened
from linkdet.binary.unpack import MOST_UNPACKED, compression_header, is_zdebug, unpacked_section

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
    except Malformed:
        return False


def decompressed(data: bytes) -> bytes:
    """The file with every section decompressed. A damaged file is returned as it is.

    The build id, which is a hash of the compressed bytes, is cleared.
    """
    try:
        return _laid_out_anew(elf.ElfFile(Blob.of(data)), data)
    except (Malformed, struct.error):
        return data


def _is_packed(file: elf.ElfFile, index: int) -> bool:
    return is_zdebug(file, index) or bool(file.sections[index].flags & elf.COMPRESSED)


def _unpacked(file: elf.ElfFile, index: int) -> tuple[elf.Section, bytes]:
    """A section's header and bytes, as if it had never been compressed.

    The header matters because GNU ld leaves a section alone that would not shrink.
    """
    section, content = file.sections[index], unpacked_section(file, index)[:]
    if not _is_packed(file, index):
        return section, content
    if not section.flags & elf.COMPRESSED:
        return section._replace(size=len(content)), content
    header = compression_header(file).read(file.data(index))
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
    # Index 0 stands for the table of section headers.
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
