"""Unpacking a stranger's tar file. Every member is checked before the first one is written."""

import contextlib
import lzma
import os
import posixpath
import shutil
import tarfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import zstandard

from linkdet.system.errors import LinkdetError
from linkdet.system.text import one_line

MAX_MEMBERS = 200_000
_MAX_HEADER = 1 << 20
_LONG_HEADERS = (b"x", b"X", b"g", tarfile.GNUTYPE_LONGNAME, tarfile.GNUTYPE_LONGLINK)
_DAMAGE = (
    *(tarfile.TarError, EOFError, RecursionError),
    *(zlib.error, lzma.LZMAError, zstandard.ZstdError),
)


class _Member(tarfile.TarInfo):
    def _proc_member(self, archive: tarfile.TarFile) -> tarfile.TarInfo:
        # tarfile's hook for subclasses. It would read such a header into memory whole.
        if self.type in _LONG_HEADERS and self.size > _MAX_HEADER:
            raise tarfile.ReadError(f"a header of {self.size:,} bytes")
        return super()._proc_member(archive)  # type: ignore[misc, no-any-return]


def unpack(path: Path, folder: Path, max_bytes: int) -> None:
    try:
        # Opened twice, because a zstd stream cannot be rewound.
        with _opened(path) as archive:
            members = _checked(archive, max_bytes)
        with _opened(path) as archive:
            for name, member in members.items():
                _extract(archive, member, folder / name, folder)
    except _DAMAGE as error:
        detail = str(error).partition("\n")[0].rstrip(":")
        raise LinkdetError(
            f"it is not a whole tar file ({detail}). If it is compressed with anything but gzip, "
            "bzip2, xz or zstd, unpack it and import what it holds"
        ) from error


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[tarfile.TarFile]:
    with path.open("rb") as file:
        if file.peek().startswith(zstandard.FRAME_HEADER):
            # `zstd --long`, as is usual for large reproducers, needs the largest window.
            decompressor = zstandard.ZstdDecompressor(max_window_size=1 << 31)
            stream = decompressor.stream_reader(file, read_across_frames=True)
            yield tarfile.TarFile(fileobj=stream, tarinfo=_Member)
        else:
            with tarfile.open(fileobj=file, tarinfo=_Member) as archive:
                yield archive


def check_size(size: int, count: int, max_bytes: int) -> None:
    if size > max_bytes:
        raise LinkdetError(f"it holds more than {max_bytes:,} bytes; --max-size raises the limit")
    if count > MAX_MEMBERS:
        raise LinkdetError(f"it holds more than {MAX_MEMBERS:,} files")


def _checked(archive: tarfile.TarFile, max_bytes: int) -> dict[PurePosixPath, tarfile.TarInfo]:
    members: dict[PurePosixPath, tarfile.TarInfo] = {}
    size = 0
    for count, member in enumerate(archive, 1):
        size += abs(member.size)
        check_size(size, count, max_bytes)
        name = PurePosixPath(member.name)
        if name.is_absolute() or ".." in name.parts or "\0" in member.name + member.linkname:
            raise _refusal(member, "leads out of the archive")
        if member.issym() and _leaves(posixpath.join(name.parent, member.linkname)):
            raise _refusal(member, "is a link that leads out of the archive")
        if member.islnk():
            original = members.get(PurePosixPath(member.linkname))
            if not (original and original.isreg()):
                raise _refusal(member, "is a hard link to no file of the archive")
        elif not (member.isreg() or member.isdir() or member.issym()):
            raise _refusal(member, "is a device or a pipe")
        # mold stores a file again each time that it opens it.
        members.setdefault(name, member)
    for name, member in members.items():
        if any(parent in members and not members[parent].isdir() for parent in name.parents):
            raise _refusal(member, "lies behind a link or a file")
    return members


def _leaves(path: str) -> bool:
    return posixpath.normpath(path).partition("/")[0] in ("", "..")


def _refusal(member: tarfile.TarInfo, problem: str) -> LinkdetError:
    return LinkdetError(f"its member {one_line(member.name)} {problem}")


def _extract(archive: tarfile.TarFile, member: tarfile.TarInfo, target: Path, folder: Path) -> None:
    """Owners, modes and times stay behind, so nothing comes out executable."""
    (target if member.isdir() else target.parent).mkdir(parents=True, exist_ok=True)
    if member.issym():
        target.symlink_to(member.linkname)
    elif member.islnk():
        os.link(folder / member.linkname, target)
    elif content := archive.extractfile(member):
        with target.open("xb") as file:
            shutil.copyfileobj(content, file, 1 << 20)
