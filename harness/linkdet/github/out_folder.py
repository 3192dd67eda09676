"""The one folder that the linker may write to."""

import os
import tempfile
from pathlib import Path

from linkdet.system.errors import LinkdetError
from linkdet.system.owned import holding, is_vacant


def prepare(name: str) -> Path:
    """Return an empty folder. Anything in it already could pass for this run's report."""
    if not name:
        return Path(tempfile.mkdtemp(prefix="linkdet-", dir=os.environ.get("RUNNER_TEMP")))
    out = Path(os.path.abspath(name))
    # A pull request can commit a symlink where the workflow expects a folder.
    redirected = out.is_relative_to(Path.cwd()) and out.resolve() != out
    if redirected or not is_vacant(out):
        raise LinkdetError(f"input `out`: {out} must be a new or empty folder, and no symlink")
    with holding(out):
        return out
