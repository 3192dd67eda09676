"""A CUDA case: nvcc's links need no GPU; its program runs if there is one."""

import re
import shlex
from pathlib import Path

from linkdet.cases.spec import listed
from linkdet.cases.workspace import Workspace
from linkdet.report.losses import LossKind
from linkdet.system.errors import CaseFailed, GpuToolMissing, LinkdetError
from linkdet.verify.cuda import device, sanitizer, toolkit
from linkdet.verify.expect import check_run
from linkdet.verify.gpu_settings import GpuSettings

_MIRROR = "cuda"
# nvcc puts its process id before the name of what nvlink writes.
_TEMPORARY_CUBIN = re.compile(r"/tmpxft_\w+-\d+_([\w.+-]+\.cubin)$")


def prepare(workspace: Workspace, settings: GpuSettings) -> None:
    found = _toolkit(settings)
    nvlink = found.nvlink()
    if nvlink is None:
        raise _unusable(settings, f"{found} has no nvlink; {toolkit.ADVICE}")
    top = workspace.private / _MIRROR
    found.mirror(top, workspace.recorder.add_tool("nvlink", nvlink))
    workspace.env["PATH"] = f"{top}/bin:{workspace.env['PATH']}"


def verify(workspace: Workspace, settings: GpuSettings) -> None:
    for link in workspace.links:
        cubins = (found[1] for name in link.written if (found := _TEMPORARY_CUBIN.search(name)))
        link.label = next(cubins, None)
    if workspace.case.spec.run is None:
        return
    if obstacle := _obstacle(workspace, settings):
        if settings.mode == "require":
            raise LinkdetError(f"--gpu require, but {obstacle}")
        steps = ", ".join(("run", *settings.tools))
        workspace.lose(LossKind.NOT_RUN, "run", f"{steps} skipped: {obstacle}")
        return
    # For programs linked with `-cudart shared`.
    libraries = [workspace.env.get("LD_LIBRARY_PATH"), f"{workspace.private / _MIRROR}/lib64"]
    workspace.env = workspace.env | {"LD_LIBRARY_PATH": ":".join(filter(None, libraries))}
    failure = _run_failure(workspace)
    if not failure:
        workspace.result.notes.append(f"ran on {device.find_gpu()}")
    try:
        # Also after a failure, which the sanitizer may well explain.
        if settings.tools:
            sanitizer.sanitize(workspace, settings, _sanitizer(settings))
    except (CaseFailed, LinkdetError):
        if not failure:
            raise
    if failure:
        raise _blame(workspace, settings, failure)


def _toolkit(settings: GpuSettings) -> toolkit.Toolkit:
    found = toolkit.find_toolkit()
    if isinstance(found, str):
        raise _unusable(settings, f"{found}; {toolkit.ADVICE}")
    return found


def _sanitizer(settings: GpuSettings) -> Path:
    if launcher := _toolkit(settings).sanitizer():
        return launcher
    raise LinkdetError(f"compute-sanitizer is not installed; {toolkit.ADVICE}")


def _unusable(settings: GpuSettings, why: str) -> Exception:
    return LinkdetError(why) if settings.mode == "require" else GpuToolMissing(why)


def _obstacle(workspace: Workspace, settings: GpuSettings) -> str | None:
    """Why the program cannot run here, whoever linked it."""
    if settings.mode == "off":
        return "--gpu off"
    gpu = device.find_gpu()
    if isinstance(gpu, str):
        return f"there is no GPU: {gpu}"
    if workspace.target.qemu:
        return "an emulated program cannot reach the GPU"
    return device.too_old(gpu, _toolkit(settings))


def _run_failure(workspace: Workspace) -> CaseFailed | None:
    try:
        check_run(workspace)
    except CaseFailed as failure:
        return failure
    return None


def _blame(workspace: Workspace, settings: GpuSettings, failure: CaseFailed) -> Exception:
    """Link once more, with the system's linker, to tell whose failure it is."""
    spec = workspace.case.spec
    commands = (shlex.split(f"{spec.driver} {line}") for line in listed(spec.link))
    if not spec.driver or not all(
        workspace.run([workspace.expand(word) for word in command]).ok for command in commands
    ):
        return failure
    if _run_failure(workspace) is None:
        return CaseFailed(f"{failure}\nIt passes when the system's linker links it.")
    problem = f"the program fails with the system's linker too: {failure}"
    return _unusable(settings, problem) if workspace.case.bundled else CaseFailed(problem)
