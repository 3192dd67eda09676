"""What `run` calls for CUDA and OpenCL cases. The work itself is imported only when one runs."""

from __future__ import annotations

from typing import TYPE_CHECKING

from linkdet.system.errors import LinkdetError
from linkdet.verify.gpu_settings import GpuSettings

if TYPE_CHECKING:
    from linkdet.cases.workspace import Workspace


def prepare_gpu(workspace: Workspace, settings: GpuSettings) -> None:
    """Before compiling: find the toolkit or pocl, and set the case's environment."""
    from linkdet.verify.cuda import case as cuda
    from linkdet.verify.cuda import device
    from linkdet.verify.opencl import case as opencl

    spec = workspace.case.spec
    if spec.cuda and spec.opencl:
        raise LinkdetError("a case has a [cuda] table or an [opencl] table, not both")
    own = {name: workspace.env[name] for name in spec.env}
    workspace.env |= device.driver_environment() | own
    if settings.mode == "off":
        workspace.env |= device.HIDDEN
    if spec.opencl:
        opencl.prepare(workspace, spec.opencl, settings)
    else:
        cuda.prepare(workspace, settings)


def verify_gpu(workspace: Workspace, settings: GpuSettings) -> None:
    """After linking: run the program or the kernels, and check what they do."""
    from linkdet.verify.cuda import case as cuda
    from linkdet.verify.opencl import case as opencl

    if workspace.case.spec.opencl:
        opencl.verify(workspace, workspace.case.spec.opencl)
    else:
        cuda.verify(workspace, settings)
