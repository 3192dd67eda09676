"""What the container sees of the runner: the workspace and the paths that the inputs name.

Each keeps its own path, since a linker may load libraries from its build tree.
"""

import os
from collections.abc import Iterable
from pathlib import Path

from linkdet.github.inputs import FILE_OPTIONS, Inputs
from linkdet.github.repository.checkout import git_entries
from linkdet.github.sandbox.engine import known_sockets
from linkdet.system.errors import LinkdetError

# Programs in these need their own system's libraries, so the image's folders stay in place.
_SYSTEM_FOLDERS = ("/bin", "/lib", "/usr/bin", "/usr/lib")
# Known without asking the image, so that the commonest mistake costs no download.
_IN_EVERY_IMAGE = (*_SYSTEM_FOLDERS, "/etc", "/lib64", "/opt/linkdet", "/usr/local/bin")


def visible_paths(inputs: Inputs, workspace: Path) -> list[Path]:
    def paths(name: str) -> list[Path]:
        return [Path(os.path.normpath(workspace / line)) for line in inputs.lines(name)]

    for path in paths("mounts"):
        if not path.exists():
            raise LinkdetError(f"input `mounts`: {path} does not exist")
    named = [path for name in FILE_OPTIONS for path in paths(name) if not is_system(path)]
    visible = [workspace]
    for path in sorted([*paths("mounts"), *filter(Path.exists, named)]):
        # Never a second mount within the workspace: a pull request can put a symlink there.
        if not any(map(path.is_relative_to, visible)):
            _refuse_secrets(path)
            visible.append(path)
    refuse_covering(
        path for path in visible[1:] if any(Path(x).is_relative_to(path) for x in _IN_EVERY_IMAGE)
    )
    return visible


def refuse_covering(paths: Iterable[Path]) -> None:
    """Raise for the first of these mounts, if there is any."""
    for path in paths:
        raise LinkdetError(
            f"input `mounts`: {path} would cover files of the image. Leave it out, since the "
            "linker's libraries come in by themselves, or name a folder inside it"
        )


def git_folders(visible: list[Path]) -> list[Path]:
    """Folders to hide: actions/checkout can leave the job's token in .git/config."""
    return [git for folder in visible for git in git_entries(folder) if git.is_dir()]


def is_system(path: Path) -> bool:
    return any(map(path.is_relative_to, _SYSTEM_FOLDERS))


def _refuse_secrets(path: Path) -> None:
    secrets = [("the Docker socket", socket) for socket in known_sockets()]
    for what, place in [*secrets, ("the runner's tokens", os.environ.get("RUNNER_TEMP"))]:
        if place and Path(place).resolve().is_relative_to(path.resolve()):
            raise LinkdetError(f"{path} would show the linker {what}; name a folder inside it")
