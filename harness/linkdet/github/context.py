"""Which commit a check run belongs on, and which file of the repository an annotation does."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from linkdet.github.event import Event
from linkdet.github.origin import Origin
from linkdet.github.repository.places import RepositoryLine, place_key
from linkdet.report.model import Location

_PATH_LIMIT = 1000
_LINE_LIMIT = 2**31


def workspace_folder() -> Path:
    return Path(os.environ.get("GITHUB_WORKSPACE") or os.getcwd())


@dataclass(frozen=True)
class Context:
    api_url: str
    repository: str
    commit: str
    workspace: PurePosixPath
    workflow_file: str
    run_url: str | None
    origins: Sequence[Origin]

    @classmethod
    def from_environment(cls, origins: Sequence[Origin]) -> "Context":
        env, event = os.environ, Event.from_environment()
        repository = env.get("GITHUB_REPOSITORY", "")
        own_workflow = env.get("GITHUB_WORKFLOW_REF", "").removeprefix(f"{repository}/")
        server, run = env.get("GITHUB_SERVER_URL"), env.get("GITHUB_RUN_ID")
        return cls(
            api_url=(env.get("GITHUB_API_URL") or "https://api.github.com").rstrip("/"),
            repository=repository,
            commit=event.head,
            workspace=PurePosixPath(workspace_folder()),
            workflow_file=(event.workflow_file or own_workflow).partition("@")[0] or ".github",
            run_url=f"{server}/{repository}/actions/runs/{run}" if server and run else None,
            origins=origins,
        )

    def anchor(self, locations: tuple[Location, ...]) -> tuple[str, int]:
        """The first location in the change, else in the repository, else the workflow's top."""
        places = [place for place in map(self._place, locations) if place and _is_sound(place.path)]
        best = max(
            places, key=lambda each: each.closeness, default=RepositoryLine(self.workflow_file, 1)
        )
        return best.path, best.line if 0 < best.line < _LINE_LIMIT else 1

    def _place(self, location: Location) -> RepositoryLine | None:
        key = place_key(location.path, location.line)
        found = next((each.places[key] for each in self.origins if key in each.places), None)
        if found or any(each.commit is not None for each in self.origins):
            return found
        # With no checkout to look at, the workspace is taken to be the repository.
        path = PurePosixPath(location.path)
        if path.is_relative_to(self.workspace):
            return RepositoryLine(str(path.relative_to(self.workspace)), location.line)
        # A shard may have run on a runner with another work folder; all end in NAME/NAME.
        name = self.repository.partition("/")[2]
        return RepositoryLine(location.path.partition(f"/{name}/{name}/")[2], location.line)


def _is_sound(path: str) -> bool:
    relative = not path.startswith("/") and ".." not in path.split("/")
    return relative and path.isprintable() and 0 < len(path) <= _PATH_LIMIT
