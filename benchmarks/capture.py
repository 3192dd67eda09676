"""What capturing adds to the build of Debian's xz-utils, and whether its links replay exactly."""

import os
import shlex
import shutil
import subprocess
from pathlib import Path

import tomli

from benchmarks.measure import LINKDET, check, measure, say
from linkdet.report.wording import totals

BUILD = ("sh", "-c", "(./configure && make -j2) > /dev/null 2>&1")


def fetch_source(folder: Path) -> Path:
    """Use the mirror that apt knows, and leave the system's own lists as they are."""
    targets = ("apt-get", "indextargets", "--format", "$(REPO_URI) $(RELEASE)", "Label: Debian")
    (folder / "sources.list").write_text(
        f"deb-src {min(measure(*targets).output.splitlines())} main\n"
    )
    (folder / "lists/partial").mkdir(parents=True)
    places = {
        "Etc::SourceList": "sources.list",
        "Etc::SourceParts": "none",
        "State::Lists": "lists",
    }
    apt = ["apt-get", "-qq", "-oAPT::Sandbox::User=root", "-oDir::Cache::pkgcache="]
    apt += ["-oDir::Cache::srcpkgcache=", *(f"-oDir::{k}={folder}/{v}" for k, v in places.items())]
    measure(*apt, "update")
    measure(*apt, "source", "xz-utils", cwd=folder)
    return next(folder.glob("xz-utils-*"))


def replays_exactly(case: Path) -> bool:
    spec = tomli.loads((case / "test.toml").read_text())
    env = {"PATH": os.environ["PATH"], **spec.get("env", {})}
    subprocess.run(["ld", *shlex.split(spec["link"])], cwd=case / spec["cwd"], env=env, check=True)
    return not measure("sha256sum", "-c", "built.sha256", cwd=case, allowed=(0, 1)).status


def run(folder: Path) -> None:
    source, tree, cases = fetch_source(folder), folder / "tree", folder / "cases"

    def build(*prefix: object) -> float:
        shutil.copytree(source, tree, symlinks=True)
        seconds = measure(*prefix, *BUILD, cwd=tree).wall
        shutil.rmtree(tree)
        return seconds

    plain, captured = [], []
    for _ in range(3):
        shutil.rmtree(cases, ignore_errors=True)
        plain.append(build())
        captured.append(build(LINKDET, "capture", "--out", cases, "--"))
    added = min(captured) / min(plain) - 1
    say(f"{source.name}: time added by capture", f"{added:+.1%} on {min(plain):.1f} s")
    say("its cases under mold", totals(check("mold", "--fixtures", cases, "--relinks", 4)[1]))
    exact = [replays_exactly(case) for case in cases.iterdir()]
    say("links that replay to the build's own bytes", f"{sum(exact)} of {len(exact)}")
