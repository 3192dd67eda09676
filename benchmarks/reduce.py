"""From lld's own reproducer of the libpython link to a small regression case."""

from pathlib import Path

from benchmarks.inputs import libpython_link
from benchmarks.measure import LINKDET, check, measure, say


def run(folder: Path) -> None:
    measure("ld.lld-19", *libpython_link(), "--reproduce=libpython.tar", cwd=folder)
    measure(LINKDET, "import", "libpython.tar", "--out", "imported", cwd=folder)
    for linker in ("ld.bfd", "mold", "ld.lld-19"):
        report = check(linker, "--fixtures", folder / "imported", out=folder / "out")[1]
        say(f"the imported link under {linker}", report.verdict)
    bundle = folder / "out" / str(next(report.findings())[1].bundle)
    cost = measure(LINKDET, "reduce", bundle, "--out", folder / "reduced")
    say("reduce", f"{cost.wall:.0f} s")
    print(*cost.output.splitlines()[-5:-1], sep="\n")
    again = check("ld.lld-19", "--fixtures", folder / "reduced")[1]
    say("the reduced case under ld.lld-19", again.verdict)
