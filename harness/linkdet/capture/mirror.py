"""A sparse copy of a file system: only what one link touches, each file at its old place.

Relative paths therefore keep working as they are, and an absolute one needs only a prefix of `../`.
"""

import os
import posixpath
from pathlib import Path

from linkdet.capture.source import Route, Source
from linkdet.capture.store import Store

# Writing here leaves nothing behind.
STREAMS = {"", "-", "/dev/null", "/dev/stdout", "/dev/stderr"}


class Mirror:
    """Collects what to copy. Each method returns its path as the copied link must spell it."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self._directories = {source.cwd}
        self._symlinks: dict[str, str] = {}
        # None stands for the file's own bytes.
        self._files: dict[str, bytes | None] = {}
        self._to_root = "../" * len(Path(source.cwd).parts[1:])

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

    def _simplify(self, path: str) -> str:
        """Take `..` out of absolute paths, and of those that climb above the root."""
        directory, name = posixpath.split(path)
        if name == "..":
            directory, name = path, ""
        route = self.source.route(directory)
        if "/" in route.left or (route.left and path.startswith("/")):
            return posixpath.join(route.end, name)
        return path

    def _spell(self, path: str) -> str:
        return (self._to_root + path.lstrip("/") or ".") if path.startswith("/") else path

    def _add_route(self, route: Route) -> str:
        self._symlinks.update(route.symlinks)
        self._directories.update(route.left)
        return route.end

    def write(self, root: Path, store: Store) -> None:
        parents = {posixpath.dirname(path) for path in (*self._files, *self._symlinks)}
        for directory in sorted(self._directories | parents):
            os.makedirs(f"{root}{directory}", exist_ok=True)
        for path, content in self._files.items():
            target = root / path[1:]
            if content is None:
                store.copy(self.source.on_host(path), target)
            else:
                store.write(content, target)
        for path, end in self._symlinks.items():
            os.symlink(posixpath.relpath(end, posixpath.dirname(path)), root / path[1:])
        for directory in self._directories - parents:
            # Git and most artifact stores drop empty directories.
            if not os.listdir(root / directory[1:]):
                (root / directory[1:] / ".keep").touch()
