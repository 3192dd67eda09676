"""Compiling the relay and the hook, on first use."""

import contextlib
import hashlib
import os
import platform
import shutil
import subprocess
from pathlib import Path

from linkdet.system.cache import cache_folder, find, store
from linkdet.system.errors import LinkdetError

RELAY, HOOK = "relay", "hook"
_FLAGS = {RELAY: [], HOOK: ["-shared", "-fPIC", "-ldl"]}
_SOURCES = Path(__file__).with_name("native")


def built(name: str, fallback: Path) -> Path:
    """Return the program from the cache. If that is full or `noexec`, it goes to `fallback`."""
    with contextlib.suppress(LinkdetError, OSError):
        return _built_in(cache_folder(fallback), name)
    return _built_in(fallback, name)


def _built_in(cache: Path, name: str) -> Path:
    sources = b"".join(path.read_bytes() for path in sorted(_SOURCES.glob("*.[ch]")))
    digest = hashlib.sha256(repr((sources, os.uname().machine, platform.libc_ver())).encode())
    key = cache / f"{name}-{digest.hexdigest()[:16]}"
    program = (find(key) or store(key, lambda draft: _compile(name, draft / name))) / name
    if not os.access(program, os.X_OK):
        raise LinkdetError(f"programs cannot run in {cache}; set TMPDIR to another folder")
    return program


def _compile(name: str, output: Path) -> None:
    if not (compiler := next(filter(None, map(shutil.which, ("cc", "gcc", "clang"))), None)):
        raise LinkdetError("recording a link needs a C compiler: put cc, gcc or clang on PATH")
    command = [compiler, "-O1", f"{_SOURCES}/{name}.c", "-o", str(output), *_FLAGS[name]]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise LinkdetError(f"{compiler} cannot build the recorder's {name}:\n{done.stderr}")
