"""A linker's repository on a server, and checkouts of it as actions/checkout makes them."""

import subprocess

from support import write_files

from .stand_in import REPOSITORY


def git(folder, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    command = ["git", "-C", folder, *identity, *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


class Server:
    def __init__(self, folder):
        self.folder = folder / f"{REPOSITORY}.git"
        self.folder.mkdir(parents=True)
        git(self.folder, "init", "--quiet", "--initial-branch=main")
        git(self.folder, "config", "uploadpack.allowAnySHA1InWant", "true")

    def commit(self, files, on=None):
        if on:
            git(self.folder, "checkout", "--quiet", "--detach", on)
        git(write_files(self.folder, files), "add", "--all")
        git(self.folder, "commit", "--quiet", "--allow-empty", "--message=change")
        return git(self.folder, "rev-parse", "HEAD")

    def merge(self, base, head):
        git(self.folder, "checkout", "--quiet", "--detach", base)
        git(self.folder, "merge", "--quiet", "--no-ff", "--message=merge", head)
        return git(self.folder, "rev-parse", "HEAD")

    def check_out(self, commit, folder, depth=1):
        folder.mkdir(parents=True, exist_ok=True)
        git(folder, "init", "--quiet")
        git(folder, "remote", "add", "origin", self.folder.as_uri())
        git(folder, "fetch", "--quiet", *[f"--depth={depth}"] * bool(depth), "origin", commit)
        git(folder, "checkout", "--quiet", "--force", commit)
        return folder

    def go_private(self):
        self.folder.rename(self.folder.with_name("needs-a-token"))


def pull_request(base, head):
    return {"pull_request": {"number": 1, "base": {"sha": base}, "head": {"sha": head}}}
