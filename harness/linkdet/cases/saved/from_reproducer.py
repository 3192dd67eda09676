"""Making cases from another linker's reproducers."""

import os
import posixpath
from pathlib import Path

from linkdet.capture.freeze import Frozen, freeze
from linkdet.capture.reproducers import dialects
from linkdet.capture.reproducers.unpack import check_size, unpack
from linkdet.cases.saved.folder import CaseFolder
from linkdet.command.arguments import has_inputs, main_output, parse
from linkdet.command.options import Role
from linkdet.system.errors import LinkdetError
from linkdet.system.text import one_line

_MAX_NAMED = 5


def import_reproducer(path: Path, out: Path, max_bytes: int) -> tuple[list[Path], list[str]]:
    """Return the new cases, and warnings. One bad link in it leaves `out` as it was."""
    if not path.exists():
        raise LinkdetError(f"{path} does not exist")
    with CaseFolder(out) as saved:
        try:
            links = [_freeze(each, saved) for each in _folders(path, saved, max_bytes)]
        except (LinkdetError, OSError, ValueError, RecursionError) as error:
            raise LinkdetError(f"cannot import {path}: {error}") from error
        cases, warnings = [], []
        for draft, frozen, found in links:
            name = posixpath.basename(main_output(parse(frozen.args, frozen.format), frozen.format))
            description = f"Imported from {path.name}, written by {found.version or found.kind}"
            cases.append(saved.publish(draft, name, frozen, found.kind, description))
            warnings += [
                f"{cases[-1]} goes without `{one_line(' '.join(argument.words))}`, which runs code"
                for argument in parse(found.args, frozen.format)
                if argument.role is Role.PROGRAM and "liblto_plugin" not in argument.value
            ]
    return cases, warnings


def _folders(path: Path, saved: CaseFolder, max_bytes: int) -> list[Path]:
    """Return the reproducers in `path`: wild's base folder holds one for each link."""
    if path.is_dir():
        _check_folder(path, max_bytes)
        top = path
    elif path.is_file():
        unpack(path, top := saved.draft(), max_bytes)
    else:
        raise LinkdetError("it is neither a file nor a folder")
    found = []
    for folder, below, _ in os.walk(top):
        below.sort(key=lambda name: (len(name), name))
        if dialects.is_reproducer(Path(folder)):
            found.append(Path(folder))
            below.clear()
    if not found:
        raise LinkdetError(
            "it has no response.txt and no run-with. Make one with lld's --reproduce=FILE, "
            "mold's --repro or wild's WILD_SAVE_BASE=DIR"
        )
    return found


def _check_folder(path: Path, max_bytes: int) -> None:
    """Check its size. Symbolic links are safe: they are resolved with the folder as the root."""
    sizes: dict[int, int] = {}
    total = 0
    for folder, _, names in os.walk(path):
        for status in (os.lstat(os.path.join(folder, name)) for name in names):
            total += status.st_size - sizes.get(status.st_ino, 0)
            sizes[status.st_ino] = status.st_size
            check_size(total, len(sizes), max_bytes)


def _freeze(folder: Path, saved: CaseFolder) -> tuple[Path, Frozen, dialects.Reproducer]:
    found, draft = dialects.read(folder), saved.draft()
    frozen = freeze(
        found.args,
        found.cwd,
        {},
        draft,
        linker=(),
        format=found.format,
        store=saved.store,
        root=folder.absolute(),
        trusted=False,
    )
    if missing := list(dict.fromkeys(frozen.missing)):
        named = ", ".join(map(one_line, missing[:_MAX_NAMED]))
        more = f" and {len(missing) - _MAX_NAMED:,} more" if missing[_MAX_NAMED:] else ""
        # The wording is the released one, which scripts may look for.
        raise LinkdetError(f"the link reads {named}{more}, which the bundle does not hold")
    if not has_inputs(parse(frozen.args, frozen.format)):
        raise LinkdetError("its command line names no input")
    return draft, frozen, found
