"""What a fault in every case costs, and how well a run with a hanging linker keeps its deadline.

CASES is a glob that takes only some bundled cases.
"""

import os
from pathlib import Path

from benchmarks.measure import check, say

DEADLINE = 10
_FINDS_OUTPUT = 'out=a.out; for arg; do [ "$last" = -o ] && out=$arg; last=$arg; done'


def wrapper(path: Path, then: str) -> Path:
    path.write_text(f'#!/bin/sh\nld.bfd "$@" || exit\n{_FINDS_OUTPUT}\n{then}\nexit 0\n')
    path.chmod(0o755)
    return path


def run(folder: Path) -> None:
    only = [f"--only={glob}" for glob in os.environ.get("CASES", "").split()]
    healthy = wrapper(folder / "healthy", '[ -f "$out" ] && echo "" >> "$out"')
    faulty = wrapper(folder / "faulty", '[ -f "$out" ] && echo "$TZ" >> "$out"')
    hanging = wrapper(folder / "hanging", '[ -f "$out" ] && [ "$TZ" ] && sleep 1000')
    # Fills the cache.
    check(healthy, *only, "--relinks=1")
    clean, _ = check(healthy, *only)
    cost, report = check(faulty, *only)
    found = sum(bool(case.findings) for case in report.cases)
    say(f"a fault in {found} cases, over a clean run", f"{cost.wall / clean.wall:.2f}×")
    cost, _ = check(hanging, *only, f"--deadline={DEADLINE}s")
    say(
        "a hanging linker: the end after the deadline",
        f"{cost.wall - DEADLINE:+.1f} s, exit {cost.status}",
    )
