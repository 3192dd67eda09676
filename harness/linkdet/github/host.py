"""Running linkdet on the runner itself. This isolates nothing."""

import os
import re
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from linkdet.github import runner
from linkdet.github.inputs import Inputs

# The runner's own variables name the files that steer later steps; the rest look like secrets.
_WITHHELD = re.compile(r"^(GITHUB|ACTIONS|INPUT|LINKDET_INPUT)_|TOKEN|SECRET|PASSWORD|_KEY", re.I)
_HARMLESS = re.compile(r"GITHUB_(ACTIONS|WORKSPACE|REPOSITORY|SHA|REF|REF_NAME|EVENT_NAME)")
# As GitHub starts a step with `shell: bash`.
_SHELL = ("bash", "--noprofile", "--norc", "-eo", "pipefail", "-c")


def without_secrets() -> dict[str, str]:
    return {
        name: value
        for name, value in os.environ.items()
        if _HARMLESS.fullmatch(name) or not _WITHHELD.search(name)
    }


def run_on_host(inputs: Inputs, out: Path, log: Callable[[bytes], None]) -> int:
    return _linkdet(inputs.run_arguments(out), inputs, log)


def capture_tests(inputs: Inputs, folder: Path, log: Callable[[bytes], None]) -> int:
    """The linker's own tests need the runner's tools. Their links become cases in `folder`."""
    options = [f"--linker={inputs.text('linker')}", f"--out={folder}"]
    return _linkdet(["capture", *options, "--", *_SHELL, inputs.script("tests")], inputs, log)


def _linkdet(arguments: list[str], inputs: Inputs, log: Callable[[bytes], None]) -> int:
    with (
        runner.commands_stopped(),
        subprocess.Popen(
            [sys.executable, "-I", "-m", "linkdet", *arguments],
            env=without_secrets() | inputs.variables(),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        ) as process,
    ):
        try:
            for line in process.stdout or ():
                log(line)
            return process.wait()
        finally:
            process.terminate()
