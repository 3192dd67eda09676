"""Moving the files of a frozen link into one folder, under short names.

This may change what the link does, as when two libraries of one name meet. The caller checks.
"""

import filecmp
import os
import posixpath
import re
import shutil
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from linkdet.binary import ar
from linkdet.capture.freeze import ROOT, Frozen
from linkdet.capture.freeze.mirror import PLACEHOLDER
from linkdet.command import scripts
from linkdet.command.arguments import Argument, parse, words_of
from linkdet.command.options import Role
from linkdet.system.folders import free_path

_LONGEST_STEM = 24
_READS = (Role.INPUT, Role.SCRIPT, Role.READ, Role.PROGRAM)
_WRITES = (Role.OUTPUT, Role.WRITE)
_FOLDERS = (Role.SEARCH, Role.DIRECTORY)
_LARGEST_SCRIPT = 1 << 20


def flatten(frozen: Frozen, nested: Path, flat: Path) -> tuple[Frozen, dict[str, str]]:
    """Copy the link in `nested` to `flat`. Return it, and the new name of each old path."""
    arguments = parse(frozen.args, frozen.format)

    def path_of(name: str, start: str = frozen.cwd) -> str:
        return posixpath.normpath(posixpath.join(start, name))

    files = sorted(
        str(path.relative_to(nested))
        for path in (nested / ROOT).rglob("*")
        if path.is_file() and path.name != PLACEHOLDER
    )
    given = {path_of(each.value) for each in arguments if each.role in _READS}
    flat.mkdir()
    names: dict[str, str] = {}
    # What the linker finds by searching must keep its name, so it chooses first.
    for path in sorted(files, key=given.__contains__):
        name = posixpath.basename(path)
        names[path] = _copy(nested / path, flat, _short(name) if path in given else name)

    def new_name(name: str, start: str) -> str:
        found = names.get(path_of(name, start)) or names.get(path_of(name))
        return found or posixpath.basename(name)

    for path, name in names.items():
        _rename_inside(flat / name, nested / path, posixpath.dirname(path), new_name)

    moved: list[Argument] = []
    for each in arguments:
        path = path_of(each.value)
        if each.role in _WRITES and each.value not in ("", "-") and path.startswith(f"{ROOT}/"):
            names.setdefault(path, free_path(flat, _short(posixpath.basename(path))).name)
        if each.role in _FOLDERS:
            each = each.with_value(".")
        elif each.role in (*_READS, *_WRITES) and path in names:
            each = each.with_value(names[path])
        if each.role not in _FOLDERS or each not in moved:
            moved.append(each)
    programs = tuple(names[path] for path in frozen.executables if path in names)
    return replace(frozen, args=words_of(moved), cwd=".", executables=programs), names


def _short(name: str) -> str:
    """Also free of what a shell or a linker would take for something else."""
    stem, suffix = posixpath.splitext(re.sub(r"[^\w.+-]+|^[.-]+", "_", name, flags=re.ASCII))
    return stem[:_LONGEST_STEM] + suffix[:_LONGEST_STEM]


def _copy(source: Path, flat: Path, name: str) -> str:
    """Equal files of one name become one."""
    stem, suffix = posixpath.splitext(name)
    number = 1
    while (flat / name).exists():
        if filecmp.cmp(source, flat / name, shallow=False):
            return name
        number += 1
        name = f"{stem}-{number}{suffix}"
    shutil.copy(source, flat / name)
    return name


def _rename_inside(
    copy: Path, original: Path, home: str, new_name: Callable[[str, str], str]
) -> None:
    """Thin archives and linker scripts name other files."""
    with original.open("rb") as file:
        start = file.read(_LARGEST_SCRIPT)
    if start.startswith(ar.THIN_MAGIC):
        renamed = ar.rename_thin_members(original.read_bytes(), lambda name: new_name(name, home))
    elif b"\0" not in start and len(start) < _LARGEST_SCRIPT:
        text = scripts.rename_paths(
            os.fsdecode(start),
            lambda command, name: "." if command == "SEARCH_DIR" else new_name(name, home),
        )
        renamed = os.fsencode(text)
    else:
        return
    if renamed:
        copy.write_bytes(renamed)
