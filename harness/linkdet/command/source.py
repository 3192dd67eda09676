"""The file system as a link saw it: this machine's, or the tree inside a reproducer.

Paths are resolved here one component at a time, so that neither `..` nor a symbolic link can lead
out of a reproducer.
"""

import os
import posixpath
from pathlib import Path
from typing import NamedTuple

MAX_SYMLINKS = 40
# These would lead to our own open files, not to the linker's.
_OWN_DESCRIPTORS = ("/dev/fd/", "/dev/std", "/proc/self/")


class Route(NamedTuple):
    """How a path resolves. All paths here are absolute, and free of symbolic links."""

    end: str = "/"
    follows_symlink: bool = False
    # Directories that were left by "..". They must exist although nothing in them is read.
    left: tuple[str, ...] = ()


class Source:
    def __init__(self, cwd: str, root: Path = Path("/")) -> None:
        self._root = os.fspath(root).rstrip("/")
        self._routes: dict[str, Route] = {"": Route()}
        self.cwd = "/"
        self.cwd = self.route(cwd).end

    def route(self, path: str) -> Route:
        return self._follow(posixpath.join(self.cwd, path), MAX_SYMLINKS)

    def _follow(self, path: str, symlinks_allowed: int) -> Route:
        route, walked = Route(), ""
        for part in filter(None, path.split("/")):
            walked += "/" + part
            if walked not in self._routes:
                self._routes[walked] = self._step(route, part, symlinks_allowed)
            route = self._routes[walked]
        return route

    def _step(self, route: Route, part: str, symlinks_allowed: int) -> Route:
        if part == ".":
            return route
        if part == "..":
            return route._replace(end=posixpath.dirname(route.end), left=(*route.left, route.end))
        here = posixpath.join(route.end, part)
        if not os.path.islink(self._root + here):
            return route._replace(end=here)
        if not symlinks_allowed:
            raise OSError(f"{here} is a loop of symbolic links")
        target = posixpath.join(route.end, os.readlink(self._root + here))
        onward = self._follow(target, symlinks_allowed - 1)
        return route._replace(end=onward.end, follows_symlink=True)

    def on_host(self, path: str) -> Path:
        return Path(self._root + self.route(path).end)

    def file(self, path: str) -> Path | None:
        """Return where to read `path`, if it is a regular file."""
        if path.startswith(_OWN_DESCRIPTORS):
            return None
        found = self._root + self.route(path).end
        return Path(found) if os.path.isfile(found) else None

    def is_directory(self, path: str) -> bool:
        return os.path.isdir(self._root + self.route(path).end)
