"""Where a program's symbols and debug information are: in it, or in a file split off from it."""

import shutil
from collections.abc import Iterator
from pathlib import Path

from linkdet.binary.blob import Blob, Malformed, opened
from linkdet.binary.elf import COMPRESSED, ElfFile
from linkdet.binary.unpack import (
    ZDEBUG_HEADER_SIZE,
    ZLIB,
    compression_header,
    is_zdebug,
    unpacked_section,
)

SYSTEM_FOLDER = Path("/usr/lib/debug")


def split_debug_file(path: Path) -> Path | None:
    """The program's separate debug file, from the places where gdb looks."""
    with opened(path) as blob:
        elf = ElfFile(blob)
        build_id = elf.build_id()
        link = elf.data(elf.named(b".gnu_debuglink")).read(0, 4096)
    checksum = int.from_bytes(link[-4:], "little")
    for candidate in _candidates(path.resolve(), build_id, link.partition(b"\0")[0]):
        try:
            if not candidate.is_file() or candidate.samefile(path):
                continue
            with opened(candidate) as blob:
                # A file that is left from another build would give wrong names.
                if build_id and ElfFile(blob).build_id() == build_id:
                    return candidate
                if not build_id and blob.crc32() == checksum:
                    return candidate
        except (Malformed, OSError):
            continue
    return None


def file_with_lines(path: Path) -> Path | None:
    """The file that holds the program's line tables, if any does."""
    try:
        if _has_lines(path):
            return path
        split = split_debug_file(path)
        return split if split and _has_lines(split) else None
    except (Malformed, OSError):
        return None


def debug_section(elf: ElfFile, name: bytes) -> Blob:
    """A section's bytes, decompressed; empty if there is no such section."""
    return unpacked_section(elf, _index(elf, name))


def without_zdebug(path: Path, copy: Path) -> Path:
    """The file, or a copy with the standard headers for compression. Newer LLVM knows no others."""
    with opened(path) as blob:
        elf = ElfFile(blob)
        indexes = [index for index in range(len(elf.sections)) if is_zdebug(elf, index)]
        if not (indexes and elf.wide and elf.order == "<"):
            return path
        with shutil.copyfile(path, copy).open("r+b") as file:
            for index in indexes:
                section, data, start = elf.sections[index], elf.data(index), file.seek(0, 2)
                file.write(compression_header(elf).pack((ZLIB, 0, data.number(4, 8, ">"), 1)))
                file.writelines(data.window(ZDEBUG_HEADER_SIZE).chunks())
                section = section._replace(
                    name_offset=section.name_offset + 1,
                    flags=section.flags | COMPRESSED,
                    offset=start,
                    size=file.tell() - start,
                )
                # A dot in place of the z starts the usual name.
                file.seek(elf.sections[elf.names_index].offset + section.name_offset)
                file.write(b".")
                file.seek(elf.header["e_shoff"] + index * elf.section_record.size)
                file.write(elf.section_record.pack(section))
    return copy


def _index(elf: ElfFile, name: bytes) -> int:
    """GNU's older way to compress a section gives it another name."""
    return elf.named(name) or elf.named(b".z" + name[1:])


def _has_lines(path: Path) -> bool:
    with opened(path) as blob:
        elf = ElfFile(blob)
        return elf.data(_index(elf, b".debug_line")).size > 0


def _candidates(path: Path, build_id: bytes | None, linked: bytes) -> Iterator[Path]:
    if build_id:
        yield SYSTEM_FOLDER / ".build-id" / build_id[:1].hex() / f"{build_id[1:].hex()}.debug"
    name = Path(linked.decode(errors="surrogateescape")).name or f"{path.name}.debug"
    for folder in (path.parent, path.parent / ".debug", Path(f"{SYSTEM_FOLDER}{path.parent}")):
        yield folder / name
