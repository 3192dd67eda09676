"""The time of the bundled suite with only `--linker` and a warm cache, beside a release's.

LINKERS names the linkers, and CASES is a glob that takes only some cases.
"""

import os
from pathlib import Path

from benchmarks.measure import say
from benchmarks.release import RELEASE, linkers, run_of, trees


def run(folder: Path) -> None:
    versions = trees(folder)
    only = [f"--only={glob}" for glob in os.environ.get("CASES", "").split()]
    for tree in versions.values():
        # Fills the cache. The first linker should be the one that takes the most cases.
        run_of(tree, folder, linkers()[0], *only, "--relinks=1")
    for linker in linkers():
        runs = {version: run_of(tree, folder, linker, *only) for version, tree in versions.items()}
        for version, cost in runs.items():
            say(
                f"{linker}, {version}: {cost.links} links of {cost.cases} cases",
                f"{cost.wall:.0f} s, {cost.cpu:.0f} s of CPU",
            )
        say(f"{linker}: now over {RELEASE}", f"{runs['now'].wall / runs[RELEASE].wall:.2f}×")
