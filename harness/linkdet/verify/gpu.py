"""What `run` calls for CUDA and OpenCL cases. The work itself is imported only when one runs."""

from __future__ import annotations

from typing import TYPE_CHECKING

from linkdet.errors import CaseSkipped
from linkdet.verify.gpu_settings import GpuSettings, gpu_settings

if TYPE_CHECKING:
    from linkdet.cases.workspace import Workspace

__all__ = ["GpuSettings", "gpu_settings", "prepare_gpu", "verify_gpu"]


def prepare_gpu(workspace: Workspace, settings: GpuSettings) -> None:
    """Before compiling: find the toolkit or pocl, and set the case's environment."""
    raise CaseSkipped("GPU cases are not supported yet")


def verify_gpu(workspace: Workspace, settings: GpuSettings) -> None:
    """After linking: run the program or the kernels, and check what they do."""
    raise CaseSkipped("GPU cases are not supported yet")
