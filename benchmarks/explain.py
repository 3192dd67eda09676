"""`linkdet explain` beside cmp and diffoscope, as whole processes."""

from pathlib import Path

from benchmarks.inputs import libpython_link, llvm_archives, llvm_link
from benchmarks.measure import LINKDET, Cost, best_of, measure, say


def swapped_pair(folder: Path, archives: list[str]) -> tuple[Path, Path]:
    pair = folder / "a.so", folder / "b.so"
    measure("ld.lld-22", *llvm_link(archives, pair[0]))
    measure("ld.lld-22", *llvm_link([archives[1], archives[0], *archives[2:]], pair[1]))
    return pair


def explain(pair: tuple[Path, Path]) -> Cost:
    return best_of(3, LINKDET, "explain", *pair, allowed=(1,))


def run(folder: Path) -> None:
    archives = llvm_archives()
    pair = swapped_pair(folder, archives)
    large, size = explain(pair), pair[0].stat().st_size
    # Writing to /dev/null, cmp would stop at the first difference.
    theirs = best_of(3, "sh", "-c", 'cmp -l "$0" "$1" > /dev/zero', *pair, allowed=(1,))
    say(
        f"{size / 1e6:.0f} MB, two archives swapped: CPU over cmp -l",
        f"{large.cpu / theirs.cpu:.2f}× ({large.cpu:.2f} s), {large.megabytes:.0f} MB",
    )
    count = next(
        count
        for count in range(2, len(archives))
        if swapped_pair(folder, archives[:count])[0].stat().st_size > size / 10
    )
    small = explain(pair)
    say(
        f"{size / pair[0].stat().st_size:.1f} times the size of {count} archives: CPU",
        f"{large.cpu / small.cpu:.1f}×",
    )

    link = libpython_link()[:-1]
    measure("ld.lld-19", *link, pair[0], "--threads=1")
    for _ in range(100):
        measure("ld.lld-19", *link, pair[1], "--threads=8")
        if pair[0].read_bytes() != pair[1].read_bytes():
            break
    ours, theirs = explain(pair), measure("diffoscope", *pair, allowed=(1,))
    say(
        "8 MB, the libpython race: diffoscope's CPU over ours",
        f"{theirs.cpu / ours.cpu:.0f}× ({theirs.cpu:.1f} s and {ours.cpu:.2f} s)",
    )
