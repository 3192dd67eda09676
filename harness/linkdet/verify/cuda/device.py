"""Whether this machine has an NVIDIA GPU that a program can use."""

import functools
import os
import sys
from pathlib import Path

import msgspec

from linkdet.system import process
from linkdet.system.text import one_line
from linkdet.verify.cuda.toolkit import Toolkit

ADVICE = "install NVIDIA's driver; a container also needs `--gpus all`, or the Action's `gpus`"
# Hides every GPU. An empty value would not hide them from compute-sanitizer.
HIDDEN = {"CUDA_VISIBLE_DEVICES": "-1"}

_PROBE_SECONDS = 60
_DRIVER_VARIABLES = ("LD_LIBRARY_PATH", "CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER")


class Gpu(msgspec.Struct):
    name: str
    architecture: str
    # The newest CUDA that the driver runs.
    cuda: tuple[int, int]

    def __str__(self) -> str:
        major, minor = self.cuda
        return f"{self.name} ({self.architecture}, driver for CUDA {major}.{minor})"


def driver_environment() -> dict[str, str]:
    """The user's variables that find the driver and choose the GPU."""
    found = {name: os.environ[name] for name in _DRIVER_VARIABLES if name in os.environ}
    return found | HIDDEN if found.get("CUDA_VISIBLE_DEVICES") == "" else found


@functools.cache
def find_gpu() -> Gpu | str:
    """The first visible GPU, or why there is none."""
    probe = [sys.executable, "-I", "-S", str(Path(__file__).with_name("probe.py"))]
    outcome = process.run(probe, env=driver_environment(), cwd="/", timeout=_PROBE_SECONDS)
    if not outcome.ok:
        return one_line(outcome.stderr.strip()) or f"the driver's probe {outcome.ending()}"
    return msgspec.json.decode(outcome.stdout.splitlines()[-1], type=Gpu)


def too_old(gpu: Gpu, toolkit: Toolkit) -> str | None:
    if gpu.cuda[0] < toolkit.version[0]:
        return f"the driver of {gpu} is too old for {toolkit}"
    return None
