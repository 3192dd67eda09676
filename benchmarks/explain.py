"""`linkdet explain` beside cmp and diffoscope, as whole processes."""

from itertools import chain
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


def long_text(folder: Path) -> None:
    """Link maps of 300 MB, in which two lines, or all of them, have changed places."""
    pair = folder / "a.map", folder / "b.map"
    line, lines = b"%16x %8x     1         lib.a(unit.o):(.text.function_%08d)\n", range(4_250_000)
    orders = {
        "two lines swapped": chain([lines[-1]], lines[1:-1], [0]),
        "all lines reversed": reversed(lines),
    }
    for path, (name, order) in [(pair[0], ("", lines)), *((pair[1], o) for o in orders.items())]:
        with path.open("wb") as file:
            file.writelines(line % (16 * n, n % 4096, n) for n in order)
        if name:
            ours, theirs = explain(pair), best_of(3, "sha256sum", *pair)
            say(
                f"{path.stat().st_size / 1e6:.0f} MB of text, {name}: CPU over sha256sum",
                f"{ours.cpu / theirs.cpu:.1f}× ({ours.cpu:.1f} s), {ours.megabytes:.0f} MB",
            )
    for path in pair:
        path.unlink()


def run(folder: Path) -> None:
    long_text(folder)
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
