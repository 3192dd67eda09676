"""The CPU for one link of a run on small bundled cases, over that of a bare link.

LINKERS names the linkers, and CASES is how many cases to take.
"""

import os
import shlex
import shutil
from pathlib import Path
from statistics import mean

import tomli

from benchmarks.measure import say
from benchmarks.release import ROOT, linkers, run_of, trees, with_cpu
from linkdet.cases.generators import generate

RELINKS, BARE_LINKS = 24, 3
LARGEST_INPUTS = 1 << 20


def small_cases(folder: Path, release: Path) -> dict[str, list[str]]:
    """Generate those that are one plain link and the same in both trees. Return their arguments."""
    cases = {}
    for path in sorted(ROOT.glob("fixtures/*/test.toml")):
        name, spec = path.parent.name, tomli.loads(path.read_text())
        old = release / path.relative_to(ROOT)
        is_plain = spec.keys() <= {"description", "machine", "effort", "link", "generate"}
        if not (is_plain and spec.get("machine") == "any" and isinstance(spec["link"], str)):
            continue
        if not old.exists() or tomli.loads(old.read_text())["link"] != spec["link"]:
            continue
        shutil.copytree(path.parent, folder / name)
        for table in spec.get("generate", []):
            generate(table, folder / name, "x86_64", "elf")
        if sum(file.stat().st_size for file in (folder / name).iterdir()) <= LARGEST_INPUTS:
            cases[name] = shlex.split(spec["link"].replace("{emulation}", "elf_x86_64"))
    return cases


def run(folder: Path) -> None:
    versions = trees(folder)
    small = small_cases(folder / "bare", folder / "release")
    for linker in linkers():
        commands = {folder / "bare" / name: [linker, *args] for name, args in small.items()}
        taken = [case for case, argv in commands.items() if with_cpu(argv, case)[0].ok]
        commands = {case: commands[case] for case in taken[: int(os.environ.get("CASES", "30"))]}
        only = [f"--only={case.name}" for case in commands]
        for tree in versions.values():
            # Fills the cache.
            run_of(tree, folder, linker, *only, "--relinks=1")
        # A machine's speed drifts, so each run is held against the bare links before and after it.
        bare = [bare_cpu(commands)]
        for version, tree in versions.items():
            cost = run_of(tree, folder, linker, *only, f"--relinks={RELINKS}", "--jobs=1")
            bare.append(bare_cpu(commands))
            each, alone = cost.cpu / cost.links, mean(bare[-2:])
            say(
                f"{linker}, {version}: {cost.links} links of {cost.cases} cases",
                f"{each / alone:.2f}× ({each * 1e3:.1f} ms over {alone * 1e3:.1f} ms)",
            )


def bare_cpu(commands: dict[Path, list[str]]) -> float:
    return mean(with_cpu(argv, case)[1] for case, argv in [*commands.items()] * BARE_LINKS)
