"""Which of a linker's source files a diff changes.

The debug information lists every file that was compiled, so it alone decides what is code. A name
finds the file, and its text, where that can be read, shows whether the linker was built from the
diff's new side. Whatever may be code and cannot be placed is a doubt, and never "no code".
"""

import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from enum import Enum, auto
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from linkdet.binary.line_tables import SourceFile
from linkdet.reach.diff import MOST_BYTES, ChangedFile, Diff, may_be_code
from linkdet.source.libraries import is_dependency
from linkdet.system.text import one_line

_TOOLCHAIN = re.compile(r"/rustc/|/rust/deps/|/usr/include/|/usr/lib/|.*/lib/rustlib/")
_REVERSED = "the diff is reversed, or the linker was built without it"


class Placement(NamedTuple):
    # For each path in the debug information that the diff changes, its name in the diff.
    files: dict[str, str]
    # Why the changed code may be other than that.
    doubts: list[str]


class _Text(Enum):
    """What a source file shows of a change."""

    NEW = auto()
    OLD = auto()
    NEITHER = auto()
    # The new side, but the compiler's checksum is of another text.
    NOT_COMPILED = auto()
    # The file cannot be read, or is not the one that was compiled.
    UNSEEN = auto()


def place(diff: Diff, compiled: Mapping[str, SourceFile], module: str) -> Placement:
    sources, placement = _Sources(compiled, module), Placement({}, [])
    # The longest first, as it is the closest match for a compiled path.
    for name in sorted(diff, key=lambda name: (diff[name].is_gone, -len(name))):
        change = diff[name]
        paths, text = sources.take(name, change)
        if change.is_folder and not paths:
            paths = sources.inside(name)
        if not paths:
            if sources.may_hide(name, change):
                why = "its path is not in the debug information; give it from the repository's root"
                placement.doubts.append(f"{one_line(name)}: {why}")
            continue
        if doubt := _doubt(change, text):
            placement.doubts.append(f"{one_line(name)}: {doubt}")
        # A source that was edited after the build leaves the diff's lines right.
        if not doubt or (text is _Text.NEITHER and not change.unread):
            placement.files.update(dict.fromkeys(paths, name))
    return placement


def _doubt(change: ChangedFile, text: _Text) -> str:
    if change.is_gone:
        return f"the diff removes this file of the linker; {_REVERSED}"
    if change.unread:
        return change.unread
    if text is _Text.UNSEEN and change.is_swapped:
        return "the diff seems reversed; make it without `-R`"
    return {
        _Text.OLD: f"the source is the diff's old side; {_REVERSED}",
        _Text.NEITHER: "the source does not have the diff's new lines where the diff puts them",
        _Text.NOT_COMPILED: "the linker was built from another version of it",
    }.get(text, "")


class _Sources:
    def __init__(self, compiled: Mapping[str, SourceFile], module: str) -> None:
        self._compiled, self._folders = compiled, Path(module).parents
        self._checkouts = [each for each in self._folders if os.path.exists(each / ".git")][:1]
        self._own = [
            path for path in compiled if not (_TOOLCHAIN.match(path) or is_dependency(path, module))
        ]
        self._by_name: dict[str, list[str]] = defaultdict(list)
        for path in self._own:
            self._by_name[os.path.basename(path)].append(path)
        self._taken: set[str] = set()
        self._read = lru_cache(maxsize=64)(_read)

    def take(self, name: str, change: ChangedFile) -> tuple[list[str], _Text]:
        """The compiled paths of a changed file. `src/lib.rs` also ends those of other crates."""
        texts = {path: self._text(path, change) for path in self._candidates(name, change)}
        for is_match in self._ways_to_tell(name, change):
            if found := [path for path, text in texts.items() if is_match(path, text)]:
                best = min(found, key=lambda path: (path[0] != "/", path.count("/"), path))
                # A relative path may be another spelling of the same file.
                paths = [path for path in found if path == best or path[0] != "/"]
                self._taken.update(paths)
                return paths, texts[best]
        return [], _Text.UNSEEN

    def inside(self, folder: str) -> list[str]:
        return [path for path in self._own if path not in self._taken and _is_inside(path, folder)]

    def may_hide(self, name: str, change: ChangedFile) -> bool:
        """Whether a name from outside the repository could be that of a file that is not here."""
        is_foreign = change.is_misnamed or name.startswith(("/", "../"))
        return (
            is_foreign
            and may_be_code(name, change)
            and any(
                self._text(path, change) is _Text.UNSEEN for path in self._candidates(name, change)
            )
        )

    def _candidates(self, name: str, change: ChangedFile) -> list[str]:
        paths = self._own if change.is_misnamed else self._by_name[os.path.basename(name)]
        return [path for path in paths if path not in self._taken]

    def _ways_to_tell(
        self, name: str, change: ChangedFile
    ) -> Iterator[Callable[[str, _Text], bool]]:
        """Tests of whether a compiled path is the changed file, the surest first."""

        def named(*texts: _Text) -> Callable[[str, _Text], bool]:
            return lambda path, text: text in texts and _may_match(name, path)

        def by_text(path: str, text: _Text) -> bool:
            shown = {_Text.NEW: change.new, _Text.NOT_COMPILED: change.new, _Text.OLD: change.old}
            return bool(shown.get(text)) and not self._is_another_file(name, change, path)

        def by_name_alone(path: str, _: _Text) -> bool:
            return _may_match(name, path) and not self._is_another_file(name, change, path)

        if change.is_gone:
            yield named(_Text.OLD, _Text.UNSEEN)
            return
        yield named(_Text.NEW, _Text.NOT_COMPILED)
        yield named(_Text.OLD)
        yield named(_Text.UNSEEN)
        yield by_text
        yield by_name_alone

    def _text(self, path: str, change: ChangedFile) -> _Text:
        source = None if change.unread else self._source(path)
        if source is None:
            return _Text.UNSEEN
        text, checksum = _side(change, source), self._compiled[path].md5
        digest = hashlib.md5(source, usedforsecurity=False).digest()
        if checksum and checksum != int.from_bytes(digest, "little"):
            return _Text.NOT_COMPILED if text is _Text.NEW else _Text.UNSEEN
        return text

    def _is_another_file(self, name: str, change: ChangedFile, path: str) -> bool:
        """Whether the changed file lies under its own name in the same tree, with another text."""
        found = self._find(path)
        others = (self._read(folder / name) for folder in (found.parents if found else ()))
        return any(
            other not in (None, self._source(path)) and _side(change, other) is not _Text.NEITHER
            for other in filter(None, others)
        )

    def _source(self, path: str) -> bytes | None:
        found = self._find(path)
        return self._read(found) if found else None

    def _find(self, path: str) -> Path | None:
        """Find a source. If the build hid its folder, look around the linker, and in a checkout."""
        parts = Path(path).parts
        places = [folder / path for folder in self._folders]
        places += [x.joinpath(*parts[n:]) for n in range(1, len(parts)) for x in self._checkouts]
        return next(filter(os.path.isfile, places), None)


def _side(change: ChangedFile, source: bytes) -> _Text:
    lines = source.removesuffix(b"\n").split(b"\n")
    is_old = change.old.fits(lines)
    # Both fit where the diff only takes lines away, and shows none after them.
    is_removal = change.after_removal and len(change.old) > len(change.new)
    if change.new.fits(lines) and not (is_old and is_removal):
        return _Text.NEW
    return _Text.OLD if is_old else _Text.NEITHER


def _read(path: Path) -> bytes | None:
    try:
        return (
            path.read_bytes() if path.is_file() and 0 < path.stat().st_size < MOST_BYTES else None
        )
    except (OSError, ValueError):
        return None


def _may_match(changed: str, compiled: str) -> bool:
    """Whether one path ends the other. A relative compiled path may lack the diff's folders."""
    changed, compiled = (re.sub(r"^(?:\.\./)+|^/?", "/", each) for each in (changed, compiled))
    return compiled.endswith(changed) or changed.endswith(compiled)


def _is_inside(path: str, folder: str) -> bool:
    """Whether `path` lies in the repository's `folder`. One above it may have that name too."""
    if f"/{folder}/" not in f"/{path}":
        return False
    roots = (
        str(root)
        for root in reversed(Path(path).parents)
        if os.path.exists(root / ".git") and os.path.exists(root / folder)
    )
    return f"/{folder}/" in f"/{path.removeprefix(next(roots, ''))}"
