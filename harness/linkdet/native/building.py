"""Compiling the C helpers."""

import hashlib
import platform
import shutil
from pathlib import Path

from linkdet.linkers.environment import clean_environment
from linkdet.system import process
from linkdet.system.errors import LinkdetError

SOURCES = Path(__file__).parent
PRELOAD, TRACER, SELF_TEST = "linkdet-preload.so", "tracer", "self-test"
# Linked against libc, the library would load only where that libc's symbol versions exist.
_ANY_C_LIBRARY = "-nostdlib -lgcc -Wl,--no-as-needed -l:libdl.so.2"
# The arguments of cc, as a shell in SOURCES reads them. The tests add -Werror: here, a warning
# that a newer compiler has learnt must not stop a user's run.
RECIPES = {
    PRELOAD: "-O1 -fno-builtin -shared -fPIC common/*.c preload/*.c " + _ANY_C_LIBRARY,
    TRACER: "-O2 common/*.c tracer/*.c scheduler/*.c writer/*.c",
    SELF_TEST: "-O2 self_test.c -pthread",
}


def source_files() -> list[Path]:
    return sorted([*SOURCES.glob("*.[ch]"), *SOURCES.glob("*/*.[ch]")])


def copy_sources(folder: Path) -> None:
    """Make `folder` a place in which the recipes work."""
    for source in source_files():
        copy = folder / source.relative_to(SOURCES)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, copy)


def build_name() -> str:
    parts = [platform.machine(), platform.libc_ver(), RECIPES]
    digest = hashlib.sha256(repr([parts, *map(Path.read_bytes, source_files())]).encode())
    return f"native-{digest.hexdigest()[:16]}"


def build(folder: Path) -> None:
    # Side by side, since every first run waits for this.
    jobs = (f'cc -o "$0/{name}" {recipe} & jobs="$jobs $!"' for name, recipe in RECIPES.items())
    script = "\n".join([*jobs, "for job in $jobs; do wait $job || exit; done"])
    env = {**clean_environment(), "TMPDIR": str(folder)}
    outcome = process.run(["/bin/sh", "-c", script, folder], env=env, cwd=SOURCES, timeout=300)
    if not outcome.ok:
        raise LinkdetError(f"it needs a working C compiler, and cc {outcome.describe()}")
