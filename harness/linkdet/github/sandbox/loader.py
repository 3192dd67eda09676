"""Inside the container: giving programs from the runner the runner's loader and libraries.

The image's own programs name another loader (image/separate_loader.py), so the usual name is free.
It gets a copy of the loader that reads a cache of the runner's libraries. The linker itself, its
environment and the programs that it starts therefore stay as they are.
"""

import os
import re
import struct
from collections.abc import Mapping
from pathlib import Path

import msgspec

from linkdet.binary import elf
from linkdet.binary.blob import opened
from linkdet.system.errors import LinkdetError

# Where the Action mounts what it has prepared, and the runner's files that the image has too.
PREPARED, RUNNER = Path("/linkdet"), Path("/runner")
LIBRARY_LIST, COMMANDS = "libraries.json", "commands"
# A volume. The usual name of the loader leads to `ld.so` in it.
FOLDER = Path("/opt/ld")
IMAGE_LOADER = Path("/opt/ld-image")
# Of one length, so that one can be written over the other.
_USUAL_CACHE, _CACHE = Path("/etc/ld.so.cache"), FOLDER / "so.cache"

# The image's LTO plugins, and the programs that its compilers build, need its release of these or
# a later one. Each is the library that tells the release, and all those that go with it.
_RUNTIMES = {
    "libc.so.6": r"ld-linux.*|lib(c|m|dl|rt|anl|mvec|util|pthread|resolv|thread_db|BrokenLocale"
    r"|c_malloc_debug|nss_(compat|dns|files|hesiod))\.so\.\d+|libnsl\.so\.1",
    "libstdc++.so.6": r"libstdc\+\+\.so\.6|libgcc_s\.so\.1|libatomic\.so\.1|libgomp\.so\.1",
}
_CACHE_HEADER = struct.Struct("<20sII20x")
_CACHE_ENTRY = struct.Struct("<iII12x")


def set_up() -> None:
    """Write the loader's copy and its cache, if the Action started this container."""
    if not (PREPARED / LIBRARY_LIST).exists():
        return
    libraries = msgspec.json.decode((PREPARED / LIBRARY_LIST).read_bytes(), type=dict[str, str])
    own = IMAGE_LOADER.resolve()
    for first, names in _RUNTIMES.items():
        if first not in libraries or release(Path(libraries[first])) < release(own.parent / first):
            libraries = {k: path for k, path in libraries.items() if not re.fullmatch(names, k)}

    loader = Path(libraries.get(own.name, own)).read_bytes()
    if bytes(_USUAL_CACHE) not in loader:
        raise LinkdetError("the runner's loader is not glibc's usual one; set `container: false`")
    # An entry's flags tell the processor. Take them from the first entry of the image's own cache.
    kind, _, _ = _CACHE_ENTRY.unpack_from(_USUAL_CACHE.read_bytes(), _CACHE_HEADER.size)
    _CACHE.write_bytes(library_cache(libraries, kind))
    copy = FOLDER / "ld.so"
    copy.unlink(missing_ok=True)
    copy.write_bytes(loader.replace(bytes(_USUAL_CACHE), bytes(_CACHE)))
    copy.chmod(0o755)
    if (PREPARED / COMMANDS).is_dir():
        os.environ["PATH"] = f"{PREPARED / COMMANDS}:{os.environ['PATH']}"


def release(library: Path) -> list[int]:
    """The highest version that glibc or libstdc++ defines."""
    with opened(library) as blob:
        file = elf.ElfFile(blob)
        names = file.data(file.sections[file.find(elf.VERDEF)].link)[:]
    # libstdc++ also names the versions of glibc that it needs.
    prefix = b"GLIBCXX" if b"\0GLIBCXX_" in names else b"GLIBC"
    versions = re.findall(prefix + rb"_(\d+(?:\.\d+)+)\0", names)
    return max(([int(part) for part in each.split(b".")] for each in versions), default=[])


def library_cache(libraries: Mapping[str, str], kind: int) -> bytes:
    """An ld.so.cache. ldconfig would read each library, which is slow on a new runner's disk."""
    start = _CACHE_HEADER.size + len(libraries) * _CACHE_ENTRY.size
    entries, strings = bytearray(), bytearray()
    for name in sorted(libraries, key=_loader_order, reverse=True):
        key, at = os.fsencode(name) + b"\0", start + len(strings)
        entries += _CACHE_ENTRY.pack(kind, at, at + len(key))
        strings += key + os.fsencode(libraries[name]) + b"\0"
    header = _CACHE_HEADER.pack(b"glibc-ld.so.cache1.1", len(libraries), len(strings))
    return header + entries + strings


def _loader_order(name: str) -> list[tuple[bool, int]]:
    """The sort key of the loader's binary search: a number is one character, above all others."""
    parts = re.findall(r"([0-9]+)|(.)", name)
    return [(bool(number), int(number) if number else ord(other)) for number, other in parts]
