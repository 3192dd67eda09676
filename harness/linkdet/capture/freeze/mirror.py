"""A sparse copy of a file system: only what one link touches, each file at its old place.

Relative paths therefore keep working as they are, and an absolute one needs only a prefix of `../`.
The copy must survive a zip file. So it has no empty folder and no symbolic link: a file is put at
each path by which the link reaches it.
"""

import os
import posixpath
import re
from collections.abc import Collection, Mapping
from pathlib import Path

from linkdet.capture.freeze.store import Store
from linkdet.command.source import Route, Source

# Writing here leaves nothing behind.
STREAMS = {"", "-", "/dev/null", "/dev/stdout", "/dev/stderr"}
# The file that keeps a folder from being empty. It is not hidden: artifact stores drop those.
PLACEHOLDER = "empty-folder"
_UP_TO_LAST_CLIMB = re.compile(r"(?s)(.*/)?\.\.(?=/|$)")


class Mirror:
    """Collects what to copy. Each `add_` method returns its path as the copied link spells it."""

    def __init__(
        self, source: Source, rename: Mapping[str, str], unmoved: Collection[str] = ()
    ) -> None:
        """`rename` gives directories of the source another absolute path in the copy."""
        self.source, self._unmoved = source, unmoved
        self._renamed = {source.route(old).end: new for old, new in rename.items()}
        self.cwd = self._place(source.cwd)
        # All by their absolute paths in the copy.
        self.programs: set[str] = set()
        self._directories = {self.cwd}
        self._files: dict[str, bytes | Path] = {}
        self._to_root = "../" * len(Path(self.cwd).parts[1:])

    def add_file(self, path: str, content: bytes | None = None) -> str:
        if path in STREAMS:
            return path
        path = self._simplify(path)
        if file := self.source.file(path):
            place = self._add_way_to(path)
            self._files[place] = content or self._files.get(place, file)
        return self._spell(path)

    def add_program(self, path: str) -> str:
        if (file := self.source.file(path)) and os.access(file, os.X_OK):
            self.programs.add(self._place(self.locate(path)))
        return self.add_file(path)

    def add_directory(self, path: str) -> str:
        path = self._simplify(posixpath.join(path, "")).rstrip("/") or path
        if self.source.is_directory(path):
            self._directories.add(self._add_way_to(path))
        return self._spell(path)

    def stays(self, path: str) -> bool:
        """Whether `path` is one of the `unmoved` outputs, which keep their old paths."""
        return bool(self._unmoved) and self.source.route(path).end in self._unmoved

    def add_output(self, path: str) -> str:
        if path in STREAMS or self.stays(path):
            return path
        if self.source.is_directory(path):
            return self.add_directory(path)
        path = self._simplify(path)
        self._directories.add(posixpath.dirname(self._add_way_to(path)))
        return self._spell(path)

    def add_alias(self, name: str, path: str) -> str:
        """Make the file at `path` answer to `name` in the link's directory."""
        if file := self.source.file(path):
            self._files[posixpath.join(self.cwd, name)] = file
        return name

    def add_new(self, place: str, content: bytes | Path, program: bool = False) -> str:
        """Add a file that the source does not have at `place`, an absolute path in the copy."""
        self._files[place] = content
        if program:
            self.programs.add(place)
        return (self._to_root or "./") + place[1:]

    def locate(self, path: str) -> str:
        """Return the absolute path, free of `..`, at which the file that `path` names is copied."""
        return self._absolute(self._simplify(path))

    def relative(self, end: str, start: str) -> str:
        """Return the way from `start` to `end` in the copy. Both are absolute in the source."""
        return posixpath.relpath(self._place(end), self._place(start))

    def _absolute(self, path: str) -> str:
        return "/" + posixpath.normpath(posixpath.join(self.source.cwd, path)).lstrip("/")

    def _renamed_above(self, path: str) -> str | None:
        return next((old for old in self._renamed if f"{path}/".startswith(f"{old}/")), None)

    def _place(self, path: str) -> str:
        """Turn an absolute path of the source into one of the copy."""
        if old := self._renamed_above(path):
            return self._renamed[old].rstrip("/") + path.removeprefix(old) or "/"
        return path

    def _is_broken(self, route: Route, start: str) -> bool:
        """Whether the way climbs above the root, or into or out of a renamed directory."""
        return self._renamed_above(route.end) != self._renamed_above(start) or any(
            left == "/" or left in self._renamed for left in route.left
        )

    def _simplify(self, path: str) -> str:
        """Take `..` out of absolute paths, and of those that the copy could not follow."""
        directory, name = posixpath.split(path)
        if name == "..":
            directory, name = path, ""
        route, is_absolute = self.source.route(directory), path.startswith("/")
        climb = _UP_TO_LAST_CLIMB.match(directory)
        if self._is_broken(route, "/" if is_absolute else self.source.cwd) or (
            climb and (is_absolute or self.source.route(climb[0]).follows_symlink)
        ):
            return posixpath.join(route.end, name)
        return path

    def _spell(self, path: str) -> str:
        """Make `path` relative to the copied link's directory."""
        if not path.startswith("/"):
            return path
        return self._to_root + self._place(path).lstrip("/") or "."

    def _add_way_to(self, path: str) -> str:
        """Add the directories that the simplified `path` climbs out of, and return its place."""
        if climb := _UP_TO_LAST_CLIMB.match(path):
            self._directories.update(map(self._place, self.source.route(climb[0]).left))
        return self._place(self._absolute(path))

    def write(self, root: Path, store: Store) -> None:
        parents = set(map(posixpath.dirname, self._files))
        for directory in self._directories | parents:
            os.makedirs(root / directory[1:], exist_ok=True)
        for place, content in self._files.items():
            if isinstance(content, Path):
                store.copy(content, root / place[1:])
            else:
                store.write(content, root / place[1:], place in self.programs)
        for directory in self._directories - parents:
            if not os.listdir(root / directory[1:]):
                (root / directory[1:] / PLACEHOLDER).touch()
