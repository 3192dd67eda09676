"""Running linkdet in a container that gives an untrusted linker nothing to take or to break."""

import os
import signal
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import docker
from docker.errors import DockerException
from docker.types import DeviceRequest, LogConfig, Mount

from linkdet.github.image import obtain_image
from linkdet.github.inputs import Inputs
from linkdet.github.mounts import git_folders, visible_paths
from linkdet.system.errors import LinkdetError

# The only variable of the runner's that goes in; it chooses a sanitizer.
_INHERITED = "CCCL_TEST_MODE"
_CANCEL_SIGNALS = {signal.SIGINT, signal.SIGTERM}


def run_in_container(inputs: Inputs, out: Path, log: Callable[[bytes], None]) -> int:
    """Return linkdet's exit status. The container is gone however this ends."""
    arguments = inputs.run_arguments(out)
    settings = sandbox_settings(inputs, Path.cwd(), out)
    try:
        with closing(_connect()) as client, ExitStack() as cleanup:
            image = obtain_image(client, inputs)
            settings |= engine_settings(inputs, client.info())
            # A cancellation in the middle of the request would leave a container nobody knows of.
            signal.pthread_sigmask(signal.SIG_BLOCK, _CANCEL_SIGNALS)
            try:
                container = client.containers.create(image, arguments, **settings)
                cleanup.callback(container.remove, force=True, v=True)
            finally:
                signal.pthread_sigmask(signal.SIG_UNBLOCK, _CANCEL_SIGNALS)
            container.start()
            for chunk in container.logs(stream=True, follow=True):
                log(chunk)
            return int(container.wait()["StatusCode"])
    except (DockerException, OSError) as error:
        reason = str(getattr(error, "explanation", None) or error)
        if "gpu" in reason.lower() and inputs.text("gpus"):
            reason += "; `gpus` needs an NVIDIA GPU and the NVIDIA Container Toolkit"
        raise LinkdetError(f"Docker: {reason}") from error


def _connect() -> docker.DockerClient:
    try:
        return docker.from_env()
    except DockerException as error:
        raise LinkdetError(
            f"no Docker engine answers; on a runner without one, set `container: false`\n{error}"
        ) from error


def engine_settings(inputs: Inputs, engine: Mapping[str, Any]) -> dict[str, Any]:
    memory = inputs.text("memory") or engine["MemTotal"] * 3 // 4
    # A rootless engine maps the container's root, and no other user, to the caller.
    rootless = "name=rootless" in (engine.get("SecurityOptions") or [])
    user = "0:0" if rootless else f"{os.getuid()}:{os.getgid()}"
    return {"user": user, "mem_limit": memory, "memswap_limit": memory}


def sandbox_settings(inputs: Inputs, workspace: Path, out: Path) -> dict[str, Any]:
    inputs.matching("memory", r"(?i)([1-9]\d*[kmg])?", "a size such as 8g")
    visible = visible_paths(inputs, workspace)
    hidden = {str(git): "ro" for git in git_folders(visible)}
    return {
        "working_dir": str(workspace),
        "mounts": [
            Mount(str(path), str(path), "bind", read_only=path != out) for path in [*visible, out]
        ],
        "tmpfs": {"/tmp": "exec,mode=1777,size=100%", **hidden},
        "read_only": True,
        "network_mode": "none",
        "cap_drop": ["ALL"],
        "security_opt": ["no-new-privileges"],
        "pids_limit": int(inputs.matching("max-processes", r"[1-9]\d*", "a positive number")),
        "init": True,
        "environment": {_INHERITED: os.environ.get(_INHERITED, ""), **inputs.variables()},
        # Proxy addresses often hold a password.
        "use_config_proxy": False,
        "device_requests": _gpu_requests(inputs),
        "log_config": LogConfig(type="json-file", config={"max-size": "64m"}),
        "labels": {"linkdet.out": str(out)},
    }


def _gpu_requests(inputs: Inputs) -> list[DeviceRequest]:
    gpus = inputs.matching("gpus", r"|all|[1-9]\d*|device=[\w:,-]+", "all, a count or device=ID,ID")
    if gpus.startswith("device="):
        devices = gpus.removeprefix("device=").split(",")
        return [DeviceRequest(device_ids=devices, capabilities=[["gpu"]])]
    if gpus:
        return [DeviceRequest(count=-1 if gpus == "all" else int(gpus), capabilities=[["gpu"]])]
    return []
