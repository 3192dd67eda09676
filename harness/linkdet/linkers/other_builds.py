"""Other builds of the linker under test: making sure that they start, and are the same linker."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from linkdet.linkers.identify import Linker, identify
from linkdet.linkers.processors import PROBE_SECONDS
from linkdet.linkers.profile import Profile
from linkdet.linkers.trivial_link import TrivialLink
from linkdet.system import process
from linkdet.system.errors import LinkdetError
from linkdet.system.folders import scratch_folder

_RELEASE, _COMMIT = re.compile(r"\d+(?:\.\d+)+"), re.compile(r"(?<![\w.])g?[0-9a-f]{7,40}\b")
_NO_SUCH_OPTION = "--linkdet-no-such-option"


@dataclass(frozen=True)
class OtherBuild:
    linker: Linker
    # Each way in which either build names itself, with what the linker under test says instead.
    names: Mapping[bytes, bytes]
    # Whether its version line differs, as by a packager's name.
    has_own_label: bool

    def as_tested_linker(self, text: bytes) -> bytes:
        """Give messages or a map as the linker under test would have written them."""
        longest_first = sorted(self.names, key=len, reverse=True)
        # A bare name such as "ld" could be any word, but not at the start of a message.
        patterns = (
            re.escape(name) if b"/" in name or b" " in name else b"^%s(?=: )" % re.escape(name)
            for name in longest_first
        )
        return re.sub(b"|".join(patterns), lambda found: self.names[found[0]], text, flags=re.M)


def identify_other_build(
    name: str, tested: Linker, profiles: Sequence[Profile], env: Mapping[str, str]
) -> OtherBuild:
    try:
        other = identify(name, profiles, env)
    except LinkdetError as error:
        raise LinkdetError(f"--other-build: {error}") from None
    with scratch_folder() as folder:
        is_same = other.kind == tested.kind and is_same_version(other.version, tested.version)
        if is_same or other.kind == "unknown":
            _require_link(name, other, tested, env, folder)
        if not is_same:
            raise LinkdetError(
                f"--other-build: {name} is {other.version} ({other.kind}), but the linker is "
                f"{tested.version} ({tested.kind}); build both from one source"
            )
        ours, theirs = (_names_of(each, env, folder) for each in (tested, other))
    names = {**dict(zip(theirs, ours, strict=True)), **dict(zip(ours, ours, strict=True))}
    return OtherBuild(other, names, other.version != tested.version)


def is_same_version(one: str, other: str) -> bool:
    """Two packagers name their own commits, so commits count only where all else agrees."""
    if _COMMIT.sub("", one) != _COMMIT.sub("", other):
        return _RELEASE.findall(one) == _RELEASE.findall(other)
    commits = zip(_COMMIT.findall(one), _COMMIT.findall(other), strict=False)
    return all(a.startswith(b) or b.startswith(a) for a, b in commits)


def _require_link(
    name: str, other: Linker, tested: Linker, env: Mapping[str, str], folder: Path
) -> None:
    ours, theirs = (TrivialLink(each, env, folder) for each in (tested, other))
    if not theirs.works and ours.works:
        said = ours.link((), other).describe()
        raise LinkdetError(f"--other-build: {name} cannot link anything: it {said}")


def _names_of(linker: Linker, env: Mapping[str, str], folder: Path) -> list[bytes]:
    """The texts by which a linker may name itself.

    They are its name in messages, its version line, its path, and the start of the paths of files
    beside it. Only an error message tells which program a wrapper starts.
    """
    command = [*linker.command, _NO_SUCH_OPTION]
    said = process.run(command, env=env, cwd=folder, timeout=PROBE_SECONDS, grace=0.2)
    files = [word for word in linker.command if os.path.isabs(word) and os.path.isfile(word)]
    path = os.fsencode(files[-1])
    option = _NO_SUCH_OPTION.strip("-").encode()
    found = re.search(rb"^(.+?): .*%s" % option, said.stderr + said.stdout, re.M)
    name = found[1] if found else path
    path = name if os.path.isabs(name) else path
    return [name, os.fsencode(linker.version), path, os.path.dirname(path) + b"/../"]
