"""The diff of each kind of event, from the checkouts that jobs really have."""

import json
import re
import shutil
from types import SimpleNamespace

import pytest

from linkdet.github.event import Event
from linkdet.github.repository.change import Change, find_change, hunks, moved_line
from linkdet.github.repository.checkout import Checkout
from linkdet.reach.diff import ChangedFile, parse_diff
from linkdet.system.errors import LinkdetError

from .job import Job
from .repository import Server, git, pull_request


@pytest.fixture
def history(tmp_path):
    """A branch of two commits, and a main branch that has moved on since."""
    server = Server(tmp_path)
    start = server.commit({"start.c": "0\n"})
    main = server.commit({"main.c": "1\n"})
    first = server.commit({"first.c": "2\n"}, on=start)
    head = server.commit({"second é.c": "3\r\n"})
    merge = server.merge(main, head)
    return SimpleNamespace(**locals())


def push(before, ref="refs/heads/topic", forced=False):
    return {
        "before": before,
        "ref": ref,
        "forced": forced,
        "repository": {"default_branch": "main"},
    }


BRANCH = ["first", "second"]
EVENTS = {
    "pull request": lambda h: (pull_request(h.main, h.head), h.merge, BRANCH),
    "whose base has moved": lambda h: (pull_request(h.start, h.head), h.merge, BRANCH),
    "checked out by its head": lambda h: (pull_request(h.main, h.head), h.head, BRANCH),
    "push": lambda h: (push(h.first), h.head, ["second"]),
    "forced push": lambda h: (push(h.main, forced=True), h.head, BRANCH),
    "new branch": lambda h: (push("0" * 40), h.head, BRANCH),
    "new tag": lambda h: (push("0" * 40, "refs/tags/v1"), h.head, None),
    "merge queue": lambda h: ({"merge_group": {"base_sha": h.main}}, h.merge, BRANCH),
    "schedule": lambda h: ({"schedule": "0 0 * * *"}, h.main, None),
}


@pytest.fixture
def change_of(tmp_path, monkeypatch):
    def find(event, folder):
        (tmp_path / "event.json").write_text(json.dumps(event))
        monkeypatch.setenv("GITHUB_EVENT_PATH", str(tmp_path / "event.json"))
        monkeypatch.setenv("GITHUB_SHA", git(folder, "rev-parse", "HEAD"))
        change = find_change(Checkout(folder), Event.from_environment())
        return change and re.findall(r'^\+\+\+ "?b/([a-z]+)', change.text(), re.MULTILINE)

    return find


@pytest.mark.parametrize("scene", EVENTS.values(), ids=EVENTS)
def test_a_shallow_checkout_gives_the_events_own_change(history, change_of, tmp_path, scene):
    event, commit, changed = scene(history)
    folder = history.server.check_out(commit, tmp_path / "work")
    git(folder, "config", "diff.noprefix", "true")
    assert change_of(event, folder) == changed


def test_a_private_repository_needs_a_deeper_checkout(history, change_of, tmp_path):
    event = pull_request(history.main, history.head)
    shallow, deeper = (
        history.server.check_out(history.merge, tmp_path / str(n), n) for n in (1, 2)
    )
    history.server.go_private()
    assert change_of(event, deeper) == BRANCH
    with pytest.raises(LinkdetError, match="fetch-depth"):
        change_of(event, shallow)


@pytest.mark.parametrize(
    ("required", "status", "level"), [("false", 0, "notice"), ("true", 2, "error")]
)
def test_an_unknown_change_is_said_and_fails_if_reach_is_required(
    history, tmp_path, required, status, level
):
    job = Job(tmp_path, container="false", mode="run", linker="ld")
    history.server.check_out(history.merge, job.workspace)
    history.server.go_private()
    job.on("pull_request", pull_request(history.main, history.head))
    result = job.run(require_reach=required)
    (command,) = result.commands
    assert result.status == status and re.match(f"::{level} .*fetch-depth", command)


def test_a_source_that_git_takes_for_binary_gives_its_lines(tmp_path):
    server = Server(tmp_path)
    old = server.commit({".gitattributes": "*.c -diff\n", "a b.c": "a;\n", "logo.png": b"\0\1"})
    server.commit({"a b.c": "a;\nb;\n", "logo.png": b"\0\2"})
    text = Change(Checkout(server.folder), old).text()
    assert parse_diff(text.encode())["a b.c"] == ChangedFile({2}, {2})
    assert "\0" not in text


def test_a_submodule_gives_its_lines_if_they_can_be_had(tmp_path):
    library, server = Server(tmp_path / "library"), Server(tmp_path / "linker")
    commits = [server.commit({".gitmodules": '[submodule "l"]\npath = lib/z\nignore = all\n'})]
    inside = server.folder / "lib/z"
    for text in ("a;\n", "a;\nb;\n"):
        shutil.rmtree(inside, ignore_errors=True)
        commit = library.commit({"z.c": text})
        library.check_out(commit, inside)
        git(server.folder, "update-index", "--add", "--cacheinfo", f"160000,{commit},lib/z")
        commits.append(server.commit({}))

    def since(base, may_fetch):
        return parse_diff(Change(Checkout(server.folder), base, may_fetch).text().encode())

    assert since(commits[0], False) == {"lib/z/z.c": ChangedFile({1, 2}, {1, 2})}
    assert since(commits[1], False)["lib/z"].unread
    assert since(commits[1], True) == {"lib/z/z.c": ChangedFile({2}, {2})}
    shutil.rmtree(inside / ".git")
    assert since(commits[1], True)["lib/z"].unread


def test_lines_are_followed_through_a_change(tmp_path):
    server = Server(tmp_path)
    old, new = (server.commit({"a": "\n".join(text) + "\n"}) for text in ("abcdefg", "aXYbcZfh"))
    changes = hunks(Checkout(server.folder), old, new, "a")
    assert [moved_line(line, changes) for line in range(1, 8)] == [1, 4, 5, 6, 6, 7, 8]


def test_a_run_without_a_change_has_nothing_to_reach(tmp_path):
    job = Job(tmp_path, container="false", mode="run", linker="ld")
    job.on("schedule", {"schedule": "0 0 * * *"})
    result = job.run(require_reach="true")
    assert (result.status, result.commands) == (0, []), result.log
