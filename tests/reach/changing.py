"""Small linkers with debug information, and diffs of their source."""

import shutil
import subprocess
from pathlib import Path

from support import need

FILE = "src/toy é.cc"


class Toy:
    def __init__(self, name):
        self.source = Path(__file__).with_name(name)
        self.lines = self.source.read_text().splitlines()

    def line_of(self, label):
        return next(n for n, line in enumerate(self.lines, 1) if line.endswith(f"[{label}]"))

    def diff_of(self, *labels):
        numbers = sorted(map(self.line_of, labels))
        hunks = [f"@@ -{n - 1},0 +{n} @@\n+{self.lines[n - 1]}\n" for n in numbers]
        return f"--- a/{FILE}\t\n+++ b/{FILE}\t\n{''.join(hunks)}".encode()

    def build(self, folder, flags, compiler="g++"):
        (folder / "src").mkdir(exist_ok=True)
        shutil.copy(self.source, folder / FILE)
        options = ["-O2", "-pthread", "-ffunction-sections", "-Wl,--gc-sections", *flags.split()]
        subprocess.run([need(compiler), *options, FILE, "-o", "toy"], cwd=folder, check=True)
        return folder / "toy"


_TOY = Toy("changed_linker.cc")
LINES, line_of, diff_of, build = _TOY.lines, _TOY.line_of, _TOY.diff_of, _TOY.build
