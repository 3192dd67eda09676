"""`python -m benchmarks [NAME...]`; without a name, the ones that give ratios."""

import argparse
import importlib
import os
import tempfile
from pathlib import Path

RATIOS = ["speed", "explain", "capture", "reach"]
LONG = [
    "own_tests",
    "scheduler",
    "replays",
    "detection",
    "unaided",
    "clean",
    "baseline",
    "reduce",
    "suite",
    "link_cost",
    "suite_time",
    "bad_days",
    "adoption",
    "breadth",
    "ties",
    "qld",
    "action",
]

parser = argparse.ArgumentParser(prog="python -m benchmarks")
parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(RATIOS + LONG))
names = parser.parse_args().names or RATIOS
if unknown := set(names) - {*RATIOS, *LONG}:
    parser.error(f"no benchmark is named {unknown.pop()}")
for name in names:
    print(f"\n## {name}, on {len(os.sched_getaffinity(0))} cores", flush=True)
    with tempfile.TemporaryDirectory(prefix="linkdet-bench-") as folder:
        os.environ["LINKDET_CACHE"] = f"{folder}/cache"
        importlib.import_module(f"benchmarks.{name}").run(Path(folder))
