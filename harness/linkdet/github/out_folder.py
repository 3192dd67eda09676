"""The one folder that the linker may write to, before and after it has had the chance."""

import os
import stat
import tempfile
from pathlib import Path

from linkdet.system.errors import LinkdetError


def prepare(name: str) -> Path:
    """Return an empty folder. Anything in it already could pass for this run's report."""
    if not name:
        return Path(tempfile.mkdtemp(prefix="linkdet-", dir=os.environ.get("RUNNER_TEMP")))
    out = Path(os.path.abspath(name))
    # A pull request can commit a symlink where the workflow expects a folder.
    redirected = out.is_relative_to(Path.cwd()) and out.resolve() != out
    if redirected or (out.exists() and (not out.is_dir() or any(out.iterdir()))):
        raise LinkdetError(f"input `out`: {out} must be a new or empty folder, and no symlink")
    out.mkdir(parents=True, exist_ok=True)
    return out


def keep_plain_files(out: Path) -> None:
    """Leave only folders, plain files and links to those.

    The artifact upload follows symlinks on the runner, where they could name its secrets.
    """
    out.chmod(0o755)
    links = []
    folders = [out]
    while folders:
        for path in folders.pop().iterdir():
            mode = path.lstat().st_mode
            if stat.S_ISDIR(mode):
                path.chmod(0o755)
                folders.append(path)
            elif stat.S_ISREG(mode):
                path.chmod(0o755 if mode & stat.S_IXUSR else 0o644)
            elif stat.S_ISLNK(mode):
                links.append(path)
            else:
                path.unlink()
    for link in links:
        target = Path(os.path.realpath(link))
        if not (target.is_relative_to(out.resolve()) and os.path.exists(target)):
            link.unlink()
