"""What is kept between runs: folders that are slow to make, each under a key for its sources."""

import contextlib
import os
import re
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from linkdet.system import owned, snapshot
from linkdet.system.errors import LinkdetError
from linkdet.system.folders import home_folder, numbered

INPUTS = "inputs"
UNUSED_DAYS = 30
LIMIT_MIB = 2048
_HELPERS = re.compile(r"(native|relay|hook)-[0-9a-f]{16}")


def cache_folder(fallback: Path) -> Path:
    """Return the cache. A user with no writable home, as in a container, gets `fallback`."""
    _limit()  # A typo should not show only at the end of the run.
    base, home = os.environ.get("XDG_CACHE_HOME", ""), home_folder()
    if not os.path.isabs(base):
        base = f"{home}/.cache" if home else ""
    name = os.path.expanduser(os.environ.get("LINKDET_CACHE") or (base and f"{base}/linkdet"))
    if not name or name.startswith("~"):
        return fallback
    folder = Path(name).absolute()
    with contextlib.suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return folder if folder.is_dir() and os.access(folder, os.W_OK) else fallback


def _limit() -> int:
    text = os.environ.get("LINKDET_CACHE_MIB") or str(LIMIT_MIB)
    if not text.isdecimal():
        raise LinkdetError(f"LINKDET_CACHE_MIB must be a whole number of MiB, not `{text}`")
    return int(text) << 20


def entries(key: Path) -> Iterator[tuple[Path, owned.Manifest]]:
    """Give the entries for `key`, and mark each as used. Any of them may be damaged."""
    for entry in sorted(key.parent.glob(f"{key.name}*")):
        if (manifest := owned.stored_manifest(entry)) is not None:
            with contextlib.suppress(OSError):
                os.utime(entry)
            yield entry, manifest


def find(key: Path) -> Path | None:
    return next((entry for entry, files in entries(key) if owned.is_intact(entry, files)), None)


def store(key: Path, fill: Callable[[Path], object]) -> Path:
    """Make the entry, in the place of any damaged one. If another run was faster, that one wins."""
    with owned.drafting(key.parent) as draft:
        fill(draft)
        for entry, manifest in entries(key):
            if owned.is_intact(entry, manifest):
                return entry
            owned.remove_folder(entry, manifest, damaged_too=True)
        return owned.add_folder(draft, key.parent, numbered(key.name), removable=True)


def trim(cache: Path) -> None:
    """Drop what has long been unused, and past the limit the inputs that were used least lately.

    Helpers are small, and another run may be in the middle of using them.
    """
    room, oldest = _limit(), time.time() - UNUSED_DAYS * 86400
    used = {}
    for entry in [*cache.glob("*"), *cache.glob(f"{INPUTS}/*")]:
        with contextlib.suppress(OSError):
            used[entry] = entry.lstat().st_mtime
    for entry in sorted(used, key=used.__getitem__, reverse=True):
        with contextlib.suppress(OSError):
            if not (manifest := owned.stored_manifest(entry) or _unlisted_helpers(entry)):
                continue
            listing = snapshot.scan(str(entry))
            room -= sum(size for name, (_, size, _) in listing.items() if name in manifest)
            is_inputs = entry.parent != cache
            is_stale = used[entry] < oldest and (is_inputs or _HELPERS.match(entry.name))
            if is_stale or (is_inputs and room < 0):
                owned.remove_folder(entry, manifest)


def _unlisted_helpers(entry: Path) -> owned.Manifest:
    """Make a manifest for the helpers of an earlier release, which wrote none.

    Such helpers are known by linkdet's own variables, which they name.
    """
    if not _HELPERS.fullmatch(entry.name):
        return {}
    programs = [path.read_bytes() for path in entry.iterdir() if path.is_file()]
    is_ours = all(each.startswith(b"\x7fELF") for each in programs) and any(
        b"LINKDET_" in each for each in programs
    )
    return owned.manifest_of(entry) if is_ours and len(programs) == len(os.listdir(entry)) else {}
