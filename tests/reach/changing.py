"""A small linker with debug information, and diffs of its source."""

import shutil
import subprocess
from pathlib import Path

from support import need

SOURCE = Path(__file__).with_name("changed_linker.cc")
LINES = SOURCE.read_text().splitlines()
FILE = "src/toy é.cc"


def line_of(label):
    return next(n for n, line in enumerate(LINES, 1) if line.endswith(f"[{label}]"))


def diff_of(*labels):
    hunks = [f"@@ -{n - 1},0 +{n} @@\n+{LINES[n - 1]}\n" for n in sorted(map(line_of, labels))]
    return f"--- a/{FILE}\t\n+++ b/{FILE}\t\n{''.join(hunks)}".encode()


def build(folder, flags, compiler="g++"):
    (folder / "src").mkdir(exist_ok=True)
    shutil.copy(SOURCE, folder / FILE)
    options = ["-O2", "-pthread", "-ffunction-sections", "-Wl,--gc-sections", *flags.split()]
    subprocess.run([need(compiler), *options, FILE, "-o", "toy"], cwd=folder, check=True)
    return folder / "toy"
