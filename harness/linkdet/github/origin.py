"""What only the job that ran the linker knows about a report. It is saved beside report.json.

Like the report, it can come from a fork's workflow, so nothing in it is trusted.
"""

from pathlib import Path

import msgspec
from msgspec import Struct

from linkdet.github.event import Event, checks_out_base
from linkdet.github.repository.change import Change
from linkdet.github.repository.checkout import Checkout
from linkdet.github.repository.places import RepositoryLine, find_places
from linkdet.report.load import SIZE_LIMIT
from linkdet.report.model import Report
from linkdet.system.errors import LinkdetError
from linkdet.system.owned import write_file

ORIGIN_NAME = "origin.json"


class Origin(Struct, kw_only=True):
    run_id: str = ""
    # The job, its leg of the matrix and its shard. A later attempt at one part replaces it.
    part: list[str] = []
    attempt: int = 1
    artifact: str = ""
    # The commit that the linker was built from, alone or merged. None without a checkout.
    commit: str | None = None
    places: dict[str, RepositoryLine] = {}

    def save(self, folder: Path) -> None:
        write_file(folder / ORIGIN_NAME, msgspec.json.encode(self))


def origin_here(
    report: Report, workspace: Path, event: Event, checkouts: list[Checkout], change: Change | None
) -> Origin:
    places = find_places(report, workspace, checkouts, event.head, change)
    return Origin(
        commit=tested_commit(checkouts, event),
        places={key: each for key, each in places.items() if (key + each.path).isprintable()},
    )


def tested_commit(checkouts: list[Checkout], event: Event) -> str | None:
    if not checkouts:
        return None
    return event.head if checkouts[0].holds(event.head) else checkouts[0].commits[0]


def refuse_other_code(tested: str | None, event: Event) -> None:
    if checks_out_base() and tested != event.head:
        raise LinkdetError(
            f"the linker is not from a checkout of the pull request's head, {event.head}. Under "
            "`pull_request_target` the default checkout is the base branch, so a pass would say "
            "nothing about the pull request. Use `on: pull_request`"
        )


def load_origin(folder: Path) -> Origin | None:
    path = folder / ORIGIN_NAME
    if path.is_symlink() or not path.is_file() or path.stat().st_size > SIZE_LIMIT:
        return None
    try:
        return msgspec.json.decode(path.read_bytes(), type=Origin)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise LinkdetError(f"{path} is damaged: {error}") from error
