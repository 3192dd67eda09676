"""Getting the image: the one that the workflow names, or a build of the Action's own checkout."""

import hashlib
import os
from pathlib import Path

import docker
from docker.errors import ImageNotFound
from docker.utils.build import exclude_paths

from linkdet.github.inputs import Inputs
from linkdet.system.errors import LinkdetError
from linkdet.system.text import printable


def obtain_image(client: docker.DockerClient, inputs: Inputs) -> str:
    name = inputs.text("image")
    if not name:
        target = inputs.matching("image-target", "full|slim", "full or slim")
        source = Path(os.environ["GITHUB_ACTION_PATH"])
        return _built_image(client, source, inputs.text("base-image"), target)
    if not _present(client, name):
        print(f"Pulling {name}", flush=True)
        client.images.pull(name)
    return name


def _built_image(client: docker.DockerClient, source: Path, base: str, target: str) -> str:
    """The tag is a digest of all that goes in, so an unchanged Action is never built twice."""
    tag = f"linkdet-action:{target}-{source_digest(source, base)}"
    if _present(client, tag):
        print(f"Reusing {tag}", flush=True)
        return tag
    print(f"Building {tag}; the `image` input skips this", flush=True)
    events = client.api.build(
        path=str(source),
        tag=tag,
        target=target,
        buildargs={"BASE": base} if base else {},
        network_mode="host",
        forcerm=True,
        decode=True,
    )
    for event in events:
        if "error" in event:
            raise LinkdetError(f"the image did not build: {event['error']}")
        print(printable(event.get("stream", "")), end="", flush=True)
    return tag


def _present(client: docker.DockerClient, name: str) -> bool:
    try:
        client.images.get(name)
    except ImageNotFound:
        return False
    return True


def source_digest(source: Path, base: str) -> str:
    ignored = (source / ".dockerignore").read_text().split()
    digest = hashlib.sha256(base.encode())
    for name in sorted(exclude_paths(str(source), ignored)):
        if (source / name).is_file():
            digest.update(f"\0{name}\0".encode())
            digest.update(hashlib.sha256((source / name).read_bytes()).digest())
    return digest.hexdigest()[:16]
