"""The checkouts in the workspace, and which of them the linker was built from."""

import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from linkdet.github.event import Event, checks_out_base
from linkdet.github.host import without_secrets

_GIT_SECONDS = 120
# A job in a container often runs as another user than its checkout did.
_SETTINGS = ("-c", "safe.directory=*", "-c", "core.fsmonitor=false")


@dataclass(frozen=True)
class Checkout:
    folder: Path

    def git(self, *arguments: str) -> str | None:
        """Return what git prints, or None if it fails."""
        try:
            done = subprocess.run(
                ["git", *_SETTINGS, "--literal-pathspecs", *arguments],
                cwd=self.folder,
                env=without_secrets() | {"GIT_TERMINAL_PROMPT": "0"},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=_GIT_SECONDS,
            )
        except subprocess.TimeoutExpired:
            return None
        return None if done.returncode else os.fsdecode(done.stdout)

    @cached_property
    def commits(self) -> list[str]:
        """HEAD and then its parents, which a shallow checkout names but does not have."""
        header = (self.git("cat-file", "commit", "HEAD") or "").partition("\n\n")[0]
        parents = re.findall(r"^parent (\w+)$", header, re.MULTILINE)
        return [(self.git("rev-parse", "HEAD") or "").strip(), *parents]

    def is_merge_of(self, commit: str) -> bool:
        return self.commits[2:] == [commit]

    def holds(self, commit: str) -> bool:
        return self.commits[0] == commit or self.is_merge_of(commit)

    def is_of(self, repository: str) -> bool:
        """Whether it is a clone of `repository` or of a fork, which as a rule has the same name."""
        url = (self.git("config", "remote.origin.url") or "").strip().rstrip("/")
        name = repository.rpartition("/")[2]
        return not url or url.removesuffix(".git").lower().endswith(name.lower())


def git_entries(folder: Path) -> list[Path]:
    """Each .git in the top three levels that no symbolic link leads to."""
    return [
        git
        for pattern in (".git", "*/.git", "*/*/.git")
        for git in sorted(folder.glob(pattern))
        if git.resolve() == folder.resolve() / git.relative_to(folder)
    ]


def find_checkouts(workspace: Path, event: Event, linker: Path) -> list[Checkout]:
    """The checkouts of this repository, with the one that is under test first."""
    repository = os.environ.get("GITHUB_REPOSITORY", "")
    every = [Checkout(git.parent) for git in git_entries(workspace) if shutil.which("git")]
    own = [each for each in every if each.holds(event.head) or each.is_of(repository)]
    # The innermost checkout that holds the linker, if any does.
    around = [each for each in own if linker.is_relative_to(each.folder)][-1:]
    # Where a wrong guess would vouch for untested code, only the linker's place counts.
    if around and checks_out_base():
        return sorted(own, key=lambda each: each not in around)
    return sorted(own, key=lambda each: (not each.holds(event.head), each not in around))
