"""Which commit a check run belongs on, and which file of the repository an annotation does."""

import json
import os
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from linkdet.report.model import Location
from linkdet.system.errors import LinkdetError

_PATH_LIMIT = 1000
_LINE_LIMIT = 2**31


@dataclass(frozen=True)
class Context:
    api_url: str
    repository: str
    commit: str
    workspace: PurePosixPath
    workflow_file: str
    run_url: str | None

    @classmethod
    def from_environment(cls) -> "Context":
        env = os.environ
        repository = env.get("GITHUB_REPOSITORY", "")
        commit, workflow_file = _event_subject(env.get("GITHUB_EVENT_PATH"))
        own_workflow = env.get("GITHUB_WORKFLOW_REF", "").removeprefix(f"{repository}/")
        server, run = env.get("GITHUB_SERVER_URL"), env.get("GITHUB_RUN_ID")
        return cls(
            api_url=(env.get("GITHUB_API_URL") or "https://api.github.com").rstrip("/"),
            repository=repository,
            commit=commit or env.get("GITHUB_SHA", ""),
            workspace=PurePosixPath(env.get("GITHUB_WORKSPACE") or os.getcwd()),
            workflow_file=(workflow_file or own_workflow).partition("@")[0] or ".github",
            run_url=f"{server}/{repository}/actions/runs/{run}" if server and run else None,
        )

    def anchor(self, locations: tuple[Location, ...]) -> tuple[str, int]:
        """The first location that is in the repository, or else the workflow's first line."""
        for location in locations:
            if path := self._in_repository(location.path):
                return path, location.line if 0 < location.line < _LINE_LIMIT else 1
        return self.workflow_file, 1

    def _in_repository(self, text: str) -> str | None:
        path = PurePosixPath(text)
        if ".." in path.parts or not text.isprintable() or len(text) > _PATH_LIMIT:
            return None
        if path.is_relative_to(self.workspace):
            return str(path.relative_to(self.workspace))
        # A shard may have run on a runner with another work folder; all end in NAME/NAME.
        name = self.repository.partition("/")[2]
        return text.partition(f"/{name}/{name}/")[2] or None


def _event_subject(event_path: str | None) -> tuple[str, str]:
    """The commit and workflow that the event is about, where they are not the job's own.

    GITHUB_SHA is a temporary merge for a pull request, and the default branch for `workflow_run`.
    """
    try:
        event = json.loads(Path(event_path).read_bytes()) if event_path else {}
    except (OSError, ValueError) as error:
        raise LinkdetError(f"GITHUB_EVENT_PATH does not name an event's JSON: {error}") from error
    match event:
        case {"pull_request": {"head": {"sha": str(commit)}}}:
            return commit, ""
        case {"workflow_run": {"head_sha": str(commit), **run}}:
            return commit, str(run.get("path") or "")
    return "", ""
