"""An OpenCL case: kernels that linkdet launches, a host program of its own, or a contract."""

from linkdet.cases.gpu_spec import OpenCL
from linkdet.cases.workspace import Workspace
from linkdet.system.errors import GpuToolMissing, LinkdetError
from linkdet.verify.expect import check_run
from linkdet.verify.gpu_settings import GpuSettings
from linkdet.verify.opencl import drivers
from linkdet.verify.opencl.cache import Cache, building_in, keep_for_relinking
from linkdet.verify.opencl.contract import check_contract
from linkdet.verify.opencl.kernels import check_kernels


def prepare(workspace: Workspace, table: OpenCL, settings: GpuSettings) -> None:
    if not (table.kernels or table.contract or workspace.case.spec.run):
        raise LinkdetError("[opencl] needs `source` and `kernels`, a `contract`, or the key `run`")
    if table.contract and table.kernels:
        raise LinkdetError("[opencl] takes `kernels` or a `contract`; make two cases of them")
    libraries = drivers.installed_drivers()
    if not table.contract or settings.mode == "off":
        libraries = [*filter(drivers.is_pocl, libraries)][:1]
    if not libraries:
        raise GpuToolMissing(f"pocl is not installed; {drivers.ADVICE}")
    # One check of the contract needs a second device.
    workspace.env |= drivers.isolate(libraries, workspace.private, 2 if table.contract else 1)


def verify(workspace: Workspace, table: OpenCL) -> None:
    if table.kernels:
        check_kernels(workspace, table)
    if table.contract:
        check_contract(workspace, table.contract)
    if workspace.case.spec.run:
        cache = Cache(workspace.stage / "pocl-run")
        with building_in(workspace, cache):
            check_run(workspace)
        if not (cache.links or workspace.links):
            raise LinkdetError(
                "`run` made pocl link nothing; clBuildProgram does not link, a launch does"
            )
        keep_for_relinking(workspace, cache)
