"""What the container sees of the runner: the workspace and the paths that the inputs name.

Each keeps its own path, since a linker may load libraries from its build tree.
"""

import os
import shutil
from pathlib import Path

from linkdet.github import runner
from linkdet.github.inputs import PATH_OPTIONS, Inputs
from linkdet.system.errors import LinkdetError

# Programs in these need their own system's libraries, so the image's folders stay in place.
_SYSTEM_FOLDERS = ("/bin", "/lib", "/usr/bin", "/usr/lib")


def with_linkers_found(inputs: Inputs) -> Inputs:
    """Look up commands on the runner. In the image, `mold` would be Debian's, and would pass."""
    for name in ("linker", "baseline"):
        if not (given := inputs.text(name)):
            continue
        found = shutil.which(given) or given
        if "/" not in found or _is_system(Path(found)):
            message = f"`{name}: {given}` is the image's own linker; for your build, give its path"
            runner.annotate("notice", message, title="linkdet")
        else:
            inputs = inputs.replacing(name, found)
    return inputs


def visible_paths(inputs: Inputs, workspace: Path) -> list[Path]:
    def paths(name: str) -> list[Path]:
        return [Path(os.path.normpath(workspace / line)) for line in inputs.lines(name)]

    for path in paths("mounts"):
        if not path.exists():
            raise LinkdetError(f"input `mounts`: {path} does not exist")
    named = [path for name in PATH_OPTIONS for path in paths(name) if not _is_system(path)]
    visible = [workspace]
    for path in sorted([*paths("mounts"), *filter(Path.exists, named)]):
        # Never a second mount within the workspace: a pull request can put a symlink there.
        if not any(map(path.is_relative_to, visible)):
            _refuse_secrets(path)
            visible.append(path)
    return visible


def git_folders(visible: list[Path]) -> list[Path]:
    """Folders to hide: actions/checkout can leave the job's token in .git/config."""
    return [
        git
        for folder in visible
        for pattern in (".git", "*/.git", "*/*/.git")
        for git in folder.glob(pattern)
        if git.is_dir() and git.resolve() == folder.resolve() / git.relative_to(folder)
    ]


def _is_system(path: Path) -> bool:
    return any(map(path.is_relative_to, _SYSTEM_FOLDERS))


def _refuse_secrets(path: Path) -> None:
    engine = os.environ.get("DOCKER_HOST") or "/var/run/docker.sock"
    secrets = {
        "the Docker socket": engine.removeprefix("unix://"),
        "the runner's tokens": os.environ.get("RUNNER_TEMP"),
    }
    for what, place in secrets.items():
        if place and Path(place).resolve().is_relative_to(path.resolve()):
            raise LinkdetError(f"{path} would show the linker {what}; name a folder inside it")
