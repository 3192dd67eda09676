"""Asking a container of the image what it has, and whether its engine sees the runner's files."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import docker
from docker.errors import APIError
from docker.types import Mount

from linkdet.github.sandbox.engine import confinement, run_container
from linkdet.system.errors import LinkdetError

_SCRIPT = """
exec 2>&-
for path in /probe/folder/marker /probe/file; do stat -c %s:%Y $path || echo; done
for path; do [ -z "$(find "$path" ! -type d -print -quit)" ] || echo "$path"; done
"""
_ELSEWHERE = (
    "the engine does not see this job's files, as happens when the job has a `container:` or the "
    "engine is on another machine. Set `container: false`, or run the job on the runner itself"
)


@dataclass(frozen=True)
class Answer:
    # Those of the paths that are, or hold, a file of the image.
    in_image: set[Path]
    # An engine beside the runner, as on Kubernetes, shares its work folder and nothing else.
    shares_system: bool


@dataclass(frozen=True)
class ImageInspector:
    client: docker.DockerClient
    image: str
    settings: Mapping[str, Any]
    # A new folder among the job's temporary files.
    folder: Path

    def ask(self, paths: Iterable[Path], system_file: Path) -> Answer:
        asked = {str(path): path for path in paths}
        marker = self.folder / "marker"
        marker.touch()
        lines = self._run(system_file.resolve(), asked) or self._run(marker, asked)
        if lines[:1] != [_stamp(marker)]:
            raise LinkdetError(_ELSEWHERE)
        in_image = {asked[line] for line in lines if line in asked}
        return Answer(in_image, lines[1:2] == [_stamp(system_file)])

    def _run(self, sample: Path, paths: Iterable[str]) -> list[str]:
        mounts = [
            Mount("/probe/folder", str(self.folder), "bind", read_only=True),
            Mount("/probe/file", str(sample), "bind", read_only=True),
        ]
        settings = {**confinement(), **self.settings, "entrypoint": "sh", "mounts": mounts}
        output = bytearray()
        try:
            arguments = ["-c", _SCRIPT, "sh", *paths]
            status = run_container(self.client, self.image, arguments, settings, output.extend)
        except APIError as error:
            if any(f": {mount['Source']}" in str(error.explanation) for mount in mounts):
                return []
            raise
        if status:
            raise LinkdetError(f"the image does not start: {os.fsdecode(bytes(output[-500:]))}")
        return os.fsdecode(bytes(output)).splitlines()


def _stamp(path: Path) -> str:
    status = path.stat()
    return f"{status.st_size}:{int(status.st_mtime)}"
