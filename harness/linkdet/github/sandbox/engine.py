"""The Docker engine, or Podman in its place: reaching it, and running one container on it."""

import os
import signal
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from typing import Any

import docker
from docker.errors import DockerException
from docker.types import LogConfig

from linkdet.github.inputs import Inputs
from linkdet.system.errors import LinkdetError

_CANCEL_SIGNALS = {signal.SIGINT, signal.SIGTERM}


def connect() -> docker.DockerClient:
    try:
        return docker.from_env()
    except DockerException as error:
        raise LinkdetError(
            "no Docker engine answers. For Podman, start `podman system service` and point "
            f"DOCKER_HOST at its socket; on a runner with neither, set `container: false`\n{error}"
        ) from error


def known_sockets() -> list[str]:
    """Where an engine may listen. Without DOCKER_HOST, the client follows the CLI's context."""
    hosts = [os.environ.get("DOCKER_HOST"), "unix:///var/run/docker.sock"]
    with suppress(DockerException, OSError, ValueError):
        hosts.append(docker.ContextAPI.kwargs_from_context().get("base_url"))
    return [host.partition("unix://")[2] for host in hosts if host and "unix://" in host]


def engine_settings(inputs: Inputs, engine: Mapping[str, Any]) -> dict[str, Any]:
    memory = inputs.text("memory") or engine["MemTotal"] * 3 // 4
    options = engine.get("SecurityOptions") or []
    # A rootless engine maps the container's root, and no other user, to the caller.
    user = "0:0" if "name=rootless" in options else f"{os.getuid()}:{os.getgid()}"
    # SELinux lets a container read a mount only after relabelling the runner's files.
    labels = ["label=disable"] if "name=selinux" in options else []
    return {
        "user": user,
        "mem_limit": memory,
        "memswap_limit": memory,
        "security_opt": ["no-new-privileges", *labels],
    }


def confinement() -> dict[str, Any]:
    return {
        "read_only": True,
        "network_mode": "none",
        "cap_drop": ["ALL"],
        "security_opt": ["no-new-privileges"],
        # Proxy addresses often hold a password.
        "use_config_proxy": False,
        "log_config": LogConfig(type="json-file", config={"max-size": "64m"}),
    }


def run_container(
    client: docker.DockerClient,
    image: str,
    arguments: list[str],
    settings: Mapping[str, Any],
    log: Callable[[bytes], None],
) -> int:
    """Return the exit status. The container is gone however this ends."""
    with ExitStack() as cleanup:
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
