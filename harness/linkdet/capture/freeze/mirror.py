"""A sparse copy of a file system: only what one link touches, each file at its old place.

Relative paths therefore keep working as they are, and an absolute one needs only a prefix of `../`.
"""

import os
import posixpath
from collections.abc import Mapping
from pathlib import Path

from linkdet.capture.freeze.store import Store
from linkdet.command.source import Route, Source

# Writing here leaves nothing behind.
STREAMS = {"", "-", "/dev/null", "/dev/stdout", "/dev/stderr"}


class Mirror:
    """Collects what to copy. Each method returns its path as the copied link must spell it."""

    def __init__(self, source: Source, rename: Mapping[str, str]) -> None:
        """`rename` gives directories of the source another absolute path in the copy."""
        self.source = source
        self._renamed = {source.route(old).end: new for old, new in rename.items()}
        self.cwd = self._place(source.cwd)
        self._directories = {source.cwd}
        self._symlinks: dict[str, str] = {}
        # None stands for the file's own bytes.
        self._files: dict[str, bytes | None] = {}
        self._to_root = "../" * len(Path(self.cwd).parts[1:])

    def add_file(self, path: str, content: bytes | None = None) -> str:
        if path in STREAMS:
            return path
        path = self._simplify(path)
        if self.source.file(path):
            end = self._add_route(self.source.route(path))
            self._files[end] = content or self._files.get(end)
        return self._spell(path)

    def add_directory(self, path: str) -> str:
        path = self._simplify(posixpath.join(path, "")).rstrip("/") or path
        if self.source.is_directory(path):
            self._directories.add(self._add_route(self.source.route(path)))
        return self._spell(path)

    def add_output(self, path: str) -> str:
        if path in STREAMS:
            return path
        if self.source.is_directory(path):
            return self.add_directory(path)
        path = self._simplify(path)
        self._directories.add(self._add_route(self.source.route(posixpath.dirname(path))))
        return self._spell(path)

    def add_alias(self, name: str, path: str) -> str:
        """Make the file at `path` answer to `name` in the link's directory."""
        self.add_file(path)
        self._symlinks[posixpath.join(self.source.cwd, name)] = self.source.route(path).end
        return name

    def spell_from(self, directory: str, path: str) -> str:
        """Return how a file in the absolute `directory` must spell `path`."""
        route = self.source.route(posixpath.join(directory, path))
        if path.startswith("/") or self._is_broken(route, directory):
            return self.relative(route.end, directory)
        self._add_route(route)
        return path

    def relative(self, end: str, start: str) -> str:
        return posixpath.relpath(self._place(end), self._place(start))

    def _renamed_above(self, path: str) -> str | None:
        return next((old for old in self._renamed if f"{path}/".startswith(f"{old}/")), None)

    def _place(self, path: str) -> str:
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
        route = self.source.route(directory)
        start = "/" if path.startswith("/") else self.source.cwd
        if self._is_broken(route, start) or (route.left and path.startswith("/")):
            return posixpath.join(route.end, name)
        return path

    def _spell(self, path: str) -> str:
        if not path.startswith("/"):
            return path
        return self._to_root + self._place(path).lstrip("/") or "."

    def _add_route(self, route: Route) -> str:
        self._symlinks.update(route.symlinks)
        self._directories.update(route.left)
        return route.end

    def write(self, root: Path, store: Store) -> None:
        def copy_of(path: str) -> Path:
            return root / self._place(path)[1:]

        parents = {posixpath.dirname(path) for path in (*self._files, *self._symlinks)}
        for directory in self._directories | parents:
            os.makedirs(copy_of(directory), exist_ok=True)
        for path, content in self._files.items():
            if content is None:
                store.copy(self.source.on_host(path), copy_of(path))
            else:
                store.write(content, copy_of(path))
        for path, end in self._symlinks.items():
            os.symlink(self.relative(end, posixpath.dirname(path)), copy_of(path))
        for copy in map(copy_of, self._directories - parents):
            # Git and most artifact stores drop empty directories.
            if not os.listdir(copy):
                (copy / ".keep").touch()
