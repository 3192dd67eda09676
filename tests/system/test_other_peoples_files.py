"""Every command leaves other people's files alone, also those that appear while it runs."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from linkdet.cli import COMMANDS
from planting import small_case
from support import ROOT, linkdet, need, write_files

CHECK = "--linker ld.bfd --jobs 1"
BUNDLE = "out/findings/small-1"
# Each command, and the status that it has when nothing is in its way.
LINES = {
    "run": (f"{CHECK} --fixtures small --relinks 1 --out out", 1),
    "init": (f"{CHECK} --fixtures small --relinks 1 --out out", 0),
    "hunt": (f"{CHECK} --budget 1s --out out", None),
    "explain": (f"{BUNDLE}/reference/out {BUNDLE}/divergent/out", 1),
    "replay": (BUNDLE, 1),
    "reduce": (f"{BUNDLE} --out empty", 0),
    "capture": ("--out saved -- ld.bfd built/a.o -o ../captured", 0),
    "import": ("built/link.tar --out saved", 0),
    "publish": ("out --out merged", 1),
    "list": ("--linker ld.bfd --fixtures small", 0),
    "doctor": ("", 0),
}
NAMES = {
    "harmless": "NOTES a.txt",
    "tempting": "junit.xml report.html report.json linkdet.toml test.toml test.sh a.s findings",
}
THEIRS = [
    *("out/notes", "out/findings/own-1/finding.json", "out/findings/small-2/case/test.toml"),
    *(f"{BUNDLE}/case/notes", "out/.linkdet-draft-own/claim", "out/cases/own/test.toml"),
    *("cache/inputs/data/a.o", "cache/inputs/list", f"cache/inputs/{'0' * 32}-{'0' * 8}/a.o"),
    *(f"cache/native-{'0' * 16}/tracer", "saved/captured/notes", "saved/out", "merged/report.html"),
    ".github/workflows/linkdet.yml",
]


@pytest.fixture(scope="module")
def used_tree(tmp_path_factory):
    """A folder in which linkdet has run before."""
    tree = tmp_path_factory.mktemp("tree")
    spec = 'cache = true\ncompile = "as a.s -o a.o"\nlink = "a.o --build-id=uuid -o out"\n'
    small_case(tree / "small", spec)
    (tree / "built").mkdir()
    for line in ("as small/a.s -o built/a.o", "ld.lld built/a.o -o out --reproduce built/link.tar"):
        subprocess.run([need(line.split()[0]), *line.split()[1:]], cwd=tree, check=True)
    (tree / "out").unlink()
    env = {"LINKDET_CACHE": str(tree / "cache")}
    assert linkdet("run", *LINES["run"][0].split(), cwd=tree, env=env).returncode == 1
    return tree


def identity(path):
    status = path.lstat()
    return status.st_ino, status.st_mode, path.is_file() and (status.st_mtime, path.read_bytes())


@pytest.mark.parametrize("names", NAMES)
@pytest.mark.parametrize("command", COMMANDS)
def test_the_tree_is_unchanged(used_tree, tmp_path, seed, command, names):
    tree, log = shutil.copytree(used_tree, tmp_path / "tree"), tmp_path / "log"
    write_files(tree, dict.fromkeys(THEIRS, "# mine\n"))
    (tree / "empty").mkdir()
    for entry in (*tree.glob("cache/inputs/*"), *tree.glob("cache/native-0000*")):
        os.utime(entry, (0, 0))
    theirs = [*(tree / name for name in (*THEIRS, "empty")), *tree.glob("[sb]*/[at]*.*")]
    before = {path: identity(path) for path in theirs}
    log.touch()

    line, status = LINES[command]
    meddler = [sys.executable, ROOT / "tests/system/meddler.py", f"{seed}{command}", tree, log]
    env = {name: value for name, value in os.environ.items() if not name.startswith("GITHUB_")}
    env |= {"LINKDET_CACHE": str(tree / "cache"), "LINKDET_CACHE_MIB": "0"}
    words = [*meddler, NAMES[names], command, *line.split()]
    done = subprocess.run(words, cwd=tree, env=env, capture_output=True, text=True)

    assert "Traceback" not in done.stderr and "a bug in linkdet" not in done.stderr + done.stdout
    assert {path: identity(path) for path in theirs} == before
    added = log.read_text().splitlines()
    assert added or command == "explain"
    assert [path for path in added if Path(path).read_text() != "# mine\n"] == []
    if names == "harmless" and status is not None:
        assert done.returncode == status, done.stderr
