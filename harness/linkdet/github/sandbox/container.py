"""Running linkdet in a container that gives an untrusted linker nothing to take or to break."""

import os
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

from docker.errors import DockerException
from docker.types import DeviceRequest, Mount

from linkdet.github import runner
from linkdet.github.inputs import Inputs
from linkdet.github.sandbox import loader
from linkdet.github.sandbox.engine import confinement, connect, engine_settings, run_container
from linkdet.github.sandbox.image import obtain_image
from linkdet.github.sandbox.inspector import ImageInspector
from linkdet.github.sandbox.linkers import Linkers
from linkdet.github.sandbox.mounts import git_folders, visible_paths
from linkdet.system.errors import LinkdetError

# The only variable of the runner's that goes in; it chooses a sanitizer.
_INHERITED = "CCCL_TEST_MODE"


def run_in_container(inputs: Inputs, out: Path, log: Callable[[bytes], None]) -> int:
    """Return linkdet's exit status."""
    # Bad input is refused before any download.
    inputs.run_arguments(out)
    settings = sandbox_settings(inputs, Path.cwd(), out)
    visible = visible_paths(inputs, Path.cwd())
    try:
        with closing(connect()) as client, runner.scratch_folder() as folder:
            engine = engine_settings(inputs, client.info())
            image = obtain_image(client, inputs)
            linkers = Linkers(inputs, visible, folder)
            linkers.bring(
                ImageInspector(client, image, engine | {"labels": settings["labels"]}, folder)
            )
            # Not a tmpfs, which Podman fills with a copy of what it covers.
            (empty := folder / "empty").mkdir()
            more = linkers.mounts | dict.fromkeys(git_folders(visible), empty)
            settings["mounts"] += [_bind(place, path) for place, path in more.items()]
            with runner.commands_stopped():
                arguments = linkers.inputs.run_arguments(out)
                return run_container(client, image, arguments, settings | engine, log)
    except (DockerException, OSError) as error:
        reason = str(getattr(error, "explanation", None) or error)
        if "gpu" in reason.lower() and inputs.text("gpus"):
            reason += "; `gpus` needs an NVIDIA GPU and the NVIDIA Container Toolkit"
        elif "source path does not exist" in reason:
            reason += (
                "; the engine does not see it. In a job with `container:`, set `container: false`"
            )
        raise LinkdetError(f"Docker: {reason}") from error


def sandbox_settings(inputs: Inputs, workspace: Path, out: Path) -> dict[str, Any]:
    inputs.matching("memory", r"(?i)([1-9]\d*[kmg])?", "a size such as 8g")
    shown = [_bind(path, path) for path in visible_paths(inputs, workspace)]
    # Unlike a tmpfs, a volume starts with the image's files. NVIDIA's hooks run ldconfig before
    # the entry point, and it would delete the loader's usual name if that led nowhere.
    loader_folder = Mount(str(loader.FOLDER), None, "volume")
    return {
        **confinement(),
        "working_dir": str(workspace),
        "mounts": [*shown, Mount(str(out), str(out), "bind"), loader_folder],
        "tmpfs": {"/tmp": "exec,mode=1777,size=100%"},
        "pids_limit": int(inputs.matching("max-processes", r"[1-9]\d*", "a positive number")),
        "init": True,
        "environment": {_INHERITED: os.environ.get(_INHERITED, ""), **inputs.variables()},
        "device_requests": _gpu_requests(inputs),
        "labels": {"linkdet.out": str(out)},
    }


def _bind(place: Path, path: Path) -> Mount:
    return Mount(str(place), str(path), "bind", read_only=True)


def _gpu_requests(inputs: Inputs) -> list[DeviceRequest]:
    gpus = inputs.matching("gpus", r"|all|[1-9]\d*|device=[\w:,-]+", "all, a count or device=ID,ID")
    if gpus.startswith("device="):
        devices = gpus.removeprefix("device=").split(",")
        return [DeviceRequest(device_ids=devices, capabilities=[["gpu"]])]
    if gpus:
        return [DeviceRequest(count=-1 if gpus == "all" else int(gpus), capabilities=[["gpu"]])]
    return []
