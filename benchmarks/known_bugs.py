"""Which linker has which known bug, and repeating a default run with many seeds."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.measure import Cost, check
from linkdet.report.model import Report

RUNS = int(os.environ.get("SEEDS", "20"))
# case: (an affected linker, what the cause must name)
AFFECTED = {
    "lld-nocombreloc-order": ("ld.lld-19", ".rela.dyn:reordered"),
    "libpython": ("ld.lld-19", ".rela.dyn:reordered"),
    "lld-coff-pdata-tie": ("lld-link-22", ".pdata:reordered"),
    "mold-r-group-order": ("mold-2.40.4", "reordered"),
    "mold-dynsym-version-tie": ("mold-2.40.4", ".dynsym:reordered"),
    "mold-stale-text-padding": ("mold-2.40.4", ".text:padding"),
    "mold-icf-leader-race": ("mold", "layout:reordered"),
    "mold-print-gc-order": ("mold", "stdout:reordered"),
    "gold-depfile-order": ("ld.gold", "reordered"),
}
# These are done by a driver or take several links, so they run from their own folders.
AFFECTED_BUILDS = {
    "lld-thinlto-stale-cache": ("ld.lld-22", "cache"),
    "bfd-temporary-file-symbol": ("ld.bfd", "input-names"),
    "macho-driver-temporary-object": ("ld64.lld-22", "input-names"),
    "rust-map-temporary-folder": ("ld.lld-22", "input-names"),
}
RACES = [name for name in AFFECTED if name not in ("libpython", "mold-stale-text-padding")]
AFFECTED |= {
    "bfd-qsort-aliases": ("ld.bfd-2.33.1", ".dynsym:content"),
    "bfd-qsort-map": ("ld.bfd", "text:reordered"),
    "bfd-32-bit-host": ("ld.bfd", ".dynsym:reordered"),
}
OTHER_BUILDS = {"bfd-32-bit-host": ["ld.bfd-i386"]}
# case: a linker without the bug, and any options
CLEAN = {
    "lld-nocombreloc-order": ["ld.lld-22"],
    "libpython": ["ld.lld-22"],
    "mold-r-group-order": ["mold"],
    "mold-dynsym-version-tie": ["mold"],
    "mold-stale-text-padding": ["mold"],
    "mold-icf-leader-race": ["mold-2.40.4"],
    "gold-depfile-order": ["ld.gold", "--vary=-threads"],
    "bfd-temporary-file-symbol": ["ld.lld-22"],
}


def repeat(case: Path, linker: str, *args: str, runs: int = RUNS) -> list[tuple[Cost, Report]]:
    """Two at a time, as a run with several cases keeps two cores busy."""

    def once(seed: int) -> tuple[Cost, Report]:
        return check(linker, "--fixtures", case, "--seed", seed, *args)

    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(once, range(runs)))
