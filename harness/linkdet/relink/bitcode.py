"""Whether a link runs a compiler, by what its inputs are."""

import contextlib
import functools
from collections.abc import Hashable, Sequence
from pathlib import Path

from linkdet.binary.blob import opened
from linkdet.binary.lto import Lto, lto_in
from linkdet.capture.freeze.store import version_of
from linkdet.system.errors import LinkdetError

# The options with which a linker compiles each kind of section.
_OPTIONS = {
    Lto.GCC_SECTIONS: {"plugin"},
    Lto.LLVM_SECTION: {"plugin", "fat-lto-objects"},
}


def has_bitcode(words: Sequence[str], inputs: Sequence[Path]) -> bool:
    options = {word.lstrip("-").partition("=")[0] for word in words if word.startswith("-")}
    compiled = {Lto.BITCODE, *(kind for kind, names in _OPTIONS.items() if names & options)}
    with contextlib.suppress(LinkdetError, OSError):
        return any(compiled & _kinds(file, version_of(file)) for file in inputs)
    return False


@functools.lru_cache(maxsize=1024)
def _kinds(file: Path, _version: Hashable) -> set[Lto]:
    """Link after link has the same system libraries."""
    with opened(file) as blob:
        return set(lto_in(blob))
