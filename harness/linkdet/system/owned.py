"""All writing and deleting outside the scratch folder.

A name proves nothing. A file is ours only while its content is what we wrote, and that is checked
at the moment of each change. New things are made in a draft and appear in one step, so neither a
full disk nor SIGKILL leaves half of one.
"""

import contextlib
import errno
import fcntl
import json
import os
import shutil
import signal
import stat
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from linkdet.system import snapshot
from linkdet.system.digests import file_digest
from linkdet.system.errors import LinkdetError, stop_signals
from linkdet.system.folders import numbered, remove

MANIFEST_NAME = ".linkdet-manifest"
DRAFT_PREFIX = ".linkdet-draft-"
_CLAIM_NAME = "claim"

# The fingerprint of each path below a folder.
Manifest = dict[str, str]


class NotOurs(LinkdetError):
    def __init__(self, path: Path) -> None:
        super().__init__(
            f"{path} is not linkdet's, or has been edited; move it, or choose another --out"
        )


def fingerprint(path: Path) -> str:
    """The type and content of `path`; empty if it is missing, or of a type that we never make."""
    with contextlib.suppress(OSError):
        mode = path.lstat().st_mode
        if stat.S_ISREG(mode):
            return f"{'program' if mode & stat.S_IXUSR else 'file'} {file_digest(str(path))}"
        if stat.S_ISLNK(mode):
            return f"link {os.readlink(path)}"
        if stat.S_ISDIR(mode):
            return "folder"
    return ""


def manifest_of(folder: Path) -> Manifest:
    found = {name: fingerprint(folder / name) for name in snapshot.scan(str(folder))}
    return {name: value for name, value in found.items() if value and name != MANIFEST_NAME}


def stored_manifest(folder: Path) -> Manifest | None:
    """The manifest that `add_folder` wrote. A renamed copy has none: it belongs to its maker."""
    with contextlib.suppress(OSError, ValueError, RecursionError):
        if not folder.is_symlink() and (folder / MANIFEST_NAME).is_file():
            match json.loads((folder / MANIFEST_NAME).read_bytes()):
                case {"folder": folder.name, "files": dict(files)}:
                    return files
    return None


def is_intact(folder: Path, manifest: Manifest) -> bool:
    return all(fingerprint(folder / name) == value for name, value in manifest.items())


@contextlib.contextmanager
def drafting(parent: Path) -> Iterator[Path]:
    """Give an empty folder on the disk of `parent`. All that stays in it is deleted at the end."""
    try:
        parent.mkdir(parents=True, exist_ok=True)
        _remove_abandoned_drafts(parent)
        with (
            tempfile.TemporaryDirectory(
                prefix=DRAFT_PREFIX, dir=parent, ignore_cleanup_errors=True
            ) as name,
            open(Path(name, _CLAIM_NAME), "xb", buffering=0) as claim,
        ):
            with contextlib.suppress(OSError):  # Without locks, no draft counts as abandoned.
                fcntl.flock(claim, fcntl.LOCK_EX)
            claim.write(os.fsencode(Path(name).name))
            (draft := Path(name, "draft").absolute()).mkdir()
            yield draft
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise LinkdetError(
            f"no space left on the disk that holds {parent}; free some, or choose another folder"
        ) from None


def _remove_abandoned_drafts(parent: Path) -> None:
    """Remove the drafts of killed processes: those whose claim file nobody has locked."""
    for path in parent.glob(f"{DRAFT_PREFIX}*/{_CLAIM_NAME}"):
        with contextlib.suppress(OSError), path.open("r+b") as claim:
            if claim.read(256) == os.fsencode(path.parent.name):
                fcntl.flock(claim, fcntl.LOCK_EX | fcntl.LOCK_NB)
                shutil.rmtree(path.parent)


def write_file(path: Path, data: bytes, is_ours: Callable[[Path], bool] = lambda _: False) -> None:
    """Write a file in one step. One that is there already is replaced only if `is_ours`."""
    with drafting(path.parent) as draft:
        (new := draft / path.name).write_bytes(data)
        if is_replaceable(path, is_ours) and path.exists():
            shutil.copymode(path, new)
            new.replace(path)
        else:
            _move_to_free_name(new, path)


def is_replaceable(path: Path, is_ours: Callable[[Path], bool]) -> bool:
    return not os.path.lexists(path) or (path.is_file() and not path.is_symlink() and is_ours(path))


def remove_file(path: Path, is_ours: Callable[[Path], bool]) -> None:
    if is_replaceable(path, is_ours):
        path.unlink(missing_ok=True)


def _move_to_free_name(source: Path, target: Path) -> None:
    try:
        # Unlike a rename, this never replaces anything.
        os.link(source, target, follow_symlinks=False)
    except OSError:
        if os.path.lexists(target):
            raise NotOurs(target) from None
        source.rename(target)  # The file system has no hard links.


def add_folder(draft: Path, parent: Path, names: Iterator[str], *, removable: bool) -> Path:
    """Move `draft`, which is from `drafting`, to the first of `names` that is free.

    If it is `removable`, it gets a manifest. Otherwise it is the user's from now on.
    """
    files = manifest_of(draft) if removable else None
    while True:
        if os.path.lexists(target := parent / next(names)):
            continue
        if removable:
            (draft / MANIFEST_NAME).write_text(json.dumps({"folder": target.name, "files": files}))
        try:
            return draft.rename(target)
        except OSError:
            if not os.path.lexists(target):
                raise


def copy_folder(source: Path, target: Path) -> Path:
    """Give the user a copy of `source`, at `target` or under a numbered name beside it."""
    with drafting(target.parent) as draft:
        shutil.copytree(source, draft, symlinks=True, dirs_exist_ok=True)
        return add_folder(draft, target.parent, numbered(target.name), removable=False)


def remove_folder(folder: Path, manifest: Manifest, *, damaged_too: bool = False) -> None:
    """Remove what `manifest` lists. What was added or edited stays, and so do its folders."""
    if folder.is_symlink():
        return
    _remove_listed(folder, manifest, damaged_too)
    with contextlib.suppress(OSError):
        # Last, so that the next run can finish what a killed one began.
        if stored_manifest(folder) == manifest:
            (folder / MANIFEST_NAME).unlink()
    remove_if_empty(folder)


def _remove_listed(folder: Path, manifest: Manifest, damaged_too: bool = False) -> None:
    # A manifest may be forged, so only a walk that follows no link says what is in the folder.
    with contextlib.suppress(OSError):
        for name in reversed([name for name in snapshot.scan(str(folder)) if name in manifest]):
            if (found := fingerprint(folder / name)) == "folder":
                remove_if_empty(folder / name)
            elif damaged_too or found == manifest[name]:
                (folder / name).unlink(missing_ok=True)


def remove_if_empty(folder: Path) -> None:
    with contextlib.suppress(OSError):
        folder.rmdir()


def is_vacant(folder: Path) -> bool:
    if not folder.is_dir():
        return not os.path.lexists(folder)
    _remove_abandoned_drafts(folder)
    return not any(folder.iterdir())


class Guest:
    """Our files in a folder of the user's. The folder itself is never replaced."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._written: Manifest = {}

    def replace_files(self, source: Path) -> None:
        """Put a copy of what `source` holds in the place of what the last call wrote."""
        with drafting(self.folder) as draft:
            shutil.copytree(source, draft, symlinks=True, dirs_exist_ok=True)
            files = manifest_of(draft)
            for name in files:
                path = self.folder / name
                if os.path.lexists(path) and fingerprint(path) != self._written.get(name):
                    raise NotOurs(path)
            held = signal.pthread_sigmask(signal.SIG_BLOCK, stop_signals())
            try:
                _remove_listed(self.folder, self._written)
                self._written = files
                for name, value in files.items():
                    if value == "folder":
                        (self.folder / name).mkdir(exist_ok=True)
                    else:
                        _move_to_free_name(draft / name, self.folder / name)
            finally:
                signal.pthread_sigmask(signal.SIG_SETMASK, held)


@contextlib.contextmanager
def holding(out: Path) -> Iterator[None]:
    """Make the folder for `--out`, and keep other runs out of it."""
    with contextlib.ExitStack() as stack:
        try:
            out.mkdir(parents=True, exist_ok=True)
            stack.callback(os.close, lock := os.open(out, os.O_RDONLY | os.O_DIRECTORY))
            if not os.access(out, os.W_OK):
                raise LinkdetError(f"--out {out} is read-only; choose another folder")
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except FileExistsError:
            raise LinkdetError(f"--out {out} is a file; give a folder") from None
        except BlockingIOError:
            raise LinkdetError(f"another run is writing to {out}; choose another --out") from None
        except OSError as error:
            raise LinkdetError(f"cannot create --out {out}: {error.strerror}") from None
        # A worker that outlives a killed run must not hold up the next.
        os.register_at_fork(after_in_child=stack.close)
        yield


@contextlib.contextmanager
def lending(folder: Path, reserved: str = "") -> Iterator[None]:
    """Let an untrusted program fill an empty folder, and then take away all that leads out of it.

    What stays is folders, plain files and links to those, and nothing of the name `reserved`.
    """
    if not is_vacant(folder):
        raise NotOurs(next(folder.iterdir()))
    try:
        yield
    finally:
        folder.chmod(0o755)
        links, folders = [], [folder]
        while folders:
            for path in folders.pop().iterdir():
                mode = path.lstat().st_mode
                if stat.S_ISDIR(mode):
                    path.chmod(0o755)
                    folders.append(path)
                elif stat.S_ISREG(mode):
                    path.chmod(0o755 if mode & stat.S_IXUSR else 0o644)
                elif stat.S_ISLNK(mode):
                    links.append(path)
                else:
                    path.unlink()
        if reserved:
            remove(folder / reserved)
        for link in links:
            target = Path(os.path.realpath(link))
            if not (target.is_relative_to(folder.resolve()) and os.path.exists(target)):
                remove(link)
