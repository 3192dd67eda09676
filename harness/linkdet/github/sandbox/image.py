"""Getting the image: the one that the workflow names, else this version's release, else a build."""

import os
from pathlib import Path
from typing import Any

import docker
from docker.errors import APIError, ImageNotFound
from docker.models.images import Image
from docker.utils import parse_repository_tag

from linkdet.cases.case import Case
from linkdet.cases.discover import bundled_folder, discover
from linkdet.cases.spec import listed
from linkdet.github import runner
from linkdet.github.inputs import Inputs
from linkdet.github.sandbox.sources import LABEL, source_digest
from linkdet.system.errors import LinkdetError
from linkdet.system.text import one_line, printable
from linkdet.system.version import VERSION


def obtain_image(client: docker.DockerClient, inputs: Inputs) -> str:
    with runner.commands_stopped():
        if name := inputs.text("image"):
            image = _newest(client, name)
            if problem := _other_machine(client, image):
                raise LinkdetError(f"input `image`: {name} {problem}")
            return str(image.id)
        target, base = image_target(inputs), inputs.text("base-image")
        source = Path(os.environ["GITHUB_ACTION_PATH"])
        repository = "" if base else inputs.text("image-repository") or own_repository()
        released = repository and _released(client, repository, target, source_digest(source, ""))
        return released or _built(client, source, base, target)


def own_repository() -> str:
    """Where the release pushes. Empty for `uses: ./`, and where the names are not github.com's."""
    action = os.environ.get("LINKDET_ACTION_REPOSITORY", "").lower()
    is_github = os.environ.get("GITHUB_SERVER_URL") == "https://github.com"
    registry = os.environ.get("LINKDET_REGISTRY") or ("ghcr.io" if is_github else "")
    return f"{registry}/{action}" if registry and action else ""


def image_target(inputs: Inputs) -> str:
    """The smallest image that has the tools for this run."""
    given = inputs.matching("image-target", "auto|slim|cross|full", "auto, slim, cross or full")
    if given in ("cross", "full"):
        return given
    folders, only = [Path(line) for line in inputs.lines("fixtures")], inputs.lines("only")
    if folders and only and inputs.flag("bundled"):
        folders.append(bundled_folder())
    try:
        # The few bundled CUDA cases are not worth the download, unless they are asked for.
        cases, _ = discover(folders, only) if folders or only else ([], [])
    except LinkdetError:
        # The run says what is wrong with them.
        cases = []
    asked = inputs.text("gpus") or inputs.text("sanitize") or inputs.text("gpu") == "require"
    if given == "auto" and (asked or any(map(_needs_cuda, cases))):
        return "full"
    return "cross" if any(map(_needs_cross_compiler, cases)) else "slim"


def _needs_cuda(case: Case) -> bool:
    commands = [*listed(case.spec.compile), case.spec.driver or ""]
    return bool(case.spec.cuda) or any("nvcc" in command for command in commands)


def _needs_cross_compiler(case: Case) -> bool:
    spec = case.spec
    commands = " ".join([*listed(spec.compile), spec.driver or "", spec.run or ""])
    named = "aarch64-linux-gnu-" in commands or "qemu-" in commands
    return named or (case.triple or "").startswith("aarch64")


def released_name(repository: str, target: str) -> str:
    return f"{repository}:v{VERSION}{'' if target == 'full' else f'-{target}'}"


def _released(client: docker.DockerClient, repository: str, target: str, digest: str) -> str:
    """The id of the released image, or "". Between releases only the sources' digest changes."""
    name = released_name(repository, target)

    def flaw(image: Image) -> str:
        is_ours = image.labels.get(LABEL) == digest
        return _other_machine(client, image) if is_ours else "was built from other sources"

    try:
        image = _present(client, name)
        image = image if image and not flaw(image) else _pull(client, name)
    except OSError as error:
        print(f"There is no {name}: {_reason(error)}", flush=True)
        return ""
    if problem := flaw(image):
        print(f"{name} {problem}", flush=True)
        return ""
    print(f"Using {name}", flush=True)
    return str(image.id)


def _other_machine(client: docker.DockerClient, image: Image) -> str:
    """Why the image cannot run here, or "". Docker pulls a one-architecture image anywhere."""
    found, wanted = image.attrs["Architecture"], client.version()["Arch"]
    return f"is for {found}, and this runner is {wanted}" if found != wanted else ""


def _newest(client: docker.DockerClient, name: str) -> Image:
    """Pull a tag again, since it can move. A digest cannot, and a local build has no registry."""
    present = _present(client, name)
    if not present:
        return _pull(client, name)
    if "@" not in name and _was_pulled(client, present, name):
        try:
            return _pull(client, name)
        except APIError as error:
            print(f"Keeping the copy that is here: {_reason(error)}", flush=True)
    return present


def _was_pulled(client: docker.DockerClient, image: Image, name: str) -> bool:
    # The containerd image store gives a local build `RepoDigests` too.
    if "io.containerd.snapshotter" in str(client.info().get("DriverStatus")):
        return bool((image.attrs.get("Identity") or {}).get("Pull"))
    repository, _ = parse_repository_tag(name)
    origins = image.attrs.get("RepoDigests") or []
    return any(f"{repository}@" in origin and origin[:10] != "localhost/" for origin in origins)


def _pull(client: docker.DockerClient, name: str) -> Image:
    print(f"Pulling {name}", flush=True)
    # A download that breaks off is only an event in the answer.
    for event in client.api.pull(name, stream=True, decode=True):
        if problem := _error_in(event):
            raise APIError(name, explanation=problem)
    return client.images.get(name)


def _error_in(event: dict[str, Any]) -> str:
    """The event's error, or "". Docker has deprecated `error`, and Podman may send only that."""
    detail = event.get("errorDetail") or {}
    return str(detail.get("message") or event.get("error") or detail or "")


def _reason(error: OSError) -> str:
    return one_line(str(getattr(error, "explanation", None) or error))


def _built(client: docker.DockerClient, source: Path, base: str, target: str) -> str:
    """Build the image, and return its tag: a digest of all that goes in, so it is built once."""
    tag = f"linkdet-action:{target}-{source_digest(source, base)}"
    if _present(client, tag):
        print(f"Reusing {tag}", flush=True)
        return tag
    print(f"Building {tag}; the inputs `image` and `image-repository` skip this", flush=True)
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
        if problem := _error_in(event):
            raise LinkdetError(f"the image did not build: {problem}")
        print(printable(event.get("stream", "")), end="", flush=True)
    return tag


def _present(client: docker.DockerClient, name: str) -> Image | None:
    try:
        return client.images.get(name)
    except ImageNotFound:
        return None
