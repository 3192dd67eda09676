"""Matching a diff's paths against the ends of those in the linker's debug information."""

import re
from collections.abc import Collection

from linkdet.source.libraries import is_dependency

_TOOLCHAIN = re.compile(r"/rustc/|/rust/deps/|/usr/include/|/usr/lib/|.*/lib/rustlib/")


def may_match(changed: str, compiled: str) -> bool:
    """A compiled path that is relative may lack the folders that a diff's path starts with."""
    compiled = re.sub(r"^(?:\.\./)+", "", compiled)
    return f"/{compiled}".endswith(f"/{changed}") or f"/{changed}".endswith(f"/{compiled}")


def match_paths(changed: Collection[str], compiled: Collection[str], module: str) -> dict[str, str]:
    """For each compiled path that is one of the changed files, that file.

    `src/lib.rs` also ends the paths of other crates, and of crates in subfolders.
    """
    own = [path for path in compiled if not (_TOOLCHAIN.match(path) or is_dependency(path, module))]
    matches: dict[str, str] = {}
    # The longest first, as it is the closest match for a compiled path.
    for file in sorted(changed, key=len, reverse=True):
        candidates = [path for path in own if path not in matches and may_match(file, path)]
        absolute = [path for path in candidates if path.startswith("/")]
        nearest_root = min(absolute, key=lambda path: (path.count("/"), path), default=None)
        matches |= {
            path: file for path in candidates if path == nearest_root or path not in absolute
        }
    return matches
