"""What the event that started the workflow says about commits."""

import json
import os
import re
from dataclasses import dataclass
from pathlib import Path

from linkdet.system.errors import LinkdetError


@dataclass(frozen=True)
class Event:
    # The commit that a check run belongs on. GITHUB_SHA is a temporary merge for a pull request,
    # and the default branch for `workflow_run`.
    head: str
    # What the change was made against: a commit or a ref. Empty if the event has no change.
    base: str = ""
    # Whether `base` is known to be an ancestor of `head`.
    descends: bool = False
    # The workflow that ran the tests, where it is not this one.
    workflow_file: str = ""

    @classmethod
    def from_environment(cls) -> "Event":
        path, own = os.environ.get("GITHUB_EVENT_PATH"), os.environ.get("GITHUB_SHA", "")
        try:
            event = json.loads(Path(path).read_bytes()) if path else {}
        except (OSError, ValueError) as error:
            raise LinkdetError(
                f"GITHUB_EVENT_PATH does not name an event's JSON: {error}"
            ) from error
        match event:
            case {"pull_request": {"head": {"sha": str(head)}, "base": {"sha": str(base)}}}:
                return cls(head, base)
            case {"pull_request": {"head": {"sha": str(head)}}}:
                return cls(head)
            case {"workflow_run": {"head_sha": str(head), **run}}:
                return cls(head, workflow_file=str(run.get("path") or ""))
            case {"merge_group": {"base_sha": str(base)}}:
                return cls(own, base, descends=True)
            case {"before": str(before)} if not re.fullmatch("0+", before):
                return cls(own, before, descends=not event.get("forced"))
            case {"before": _, "ref": str(ref), "repository": {"default_branch": str(branch)}}:
                return cls(own, f"refs/heads/{branch}" if ref.startswith("refs/heads/") else "")
        return cls(own)


def checks_out_base() -> bool:
    """Whether the default checkout is the base branch, although the check run is the head's."""
    return os.environ.get("GITHUB_EVENT_NAME") == "pull_request_target"
