"""Running linkdet on the runner itself, for runners without Docker. This isolates nothing."""

import os
import re
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from linkdet.github.inputs import Inputs

# The runner's own variables name the files that steer later steps; the rest look like secrets.
_WITHHELD = re.compile(r"^(GITHUB|ACTIONS|INPUT|LINKDET_INPUT)_|TOKEN|SECRET|PASSWORD|_KEY", re.I)


def run_on_host(inputs: Inputs, out: Path, log: Callable[[bytes], None]) -> int:
    inherited = {name: value for name, value in os.environ.items() if not _WITHHELD.search(name)}
    with subprocess.Popen(
        [sys.executable, "-I", "-m", "linkdet", *inputs.run_arguments(out)],
        env=inherited | inputs.variables(),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    ) as process:
        try:
            for line in process.stdout or ():
                log(line)
            return process.wait()
        finally:
            process.terminate()
