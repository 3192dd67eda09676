"""Released functions of the Action that the live code no longer has."""

import shutil
from pathlib import Path

from linkdet.github import runner
from linkdet.github.inputs import Inputs
from linkdet.github.sandbox.mounts import is_system


def with_linkers_found(inputs: Inputs) -> Inputs:
    """Look up commands on the runner. In the image, `mold` would be Debian's, and would pass."""
    for name in ("linker", "baseline"):
        if not (given := inputs.text(name)):
            continue
        found = shutil.which(given) or given
        if "/" not in found or is_system(Path(found)):
            message = f"`{name}: {given}` is the image's own linker; for your build, give its path"
            runner.annotate("notice", message, title="linkdet")
        else:
            inputs = inputs.replacing(name, found)
    return inputs
