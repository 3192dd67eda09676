"""Whether the bundled cases show each known bug, given only the linker."""

import os
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from benchmarks.known_bugs import OTHER_BUILDS
from benchmarks.measure import say
from linkdet.cases.discover import discover
from linkdet.plan import allocator
from linkdet.plan.allocator import Demand
from linkdet.plan.rotation import FIRST_ROUND
from linkdet.run.case import check_case
from linkdet.run.session import Options, open_session
from linkdet.system import process

SEEDS = int(os.environ.get("SEEDS", "5"))
_USUAL_COST = 1.3
# bug: an affected linker, the bundled cases for its kind, and a part of the finding's key
BUGS = {
    "lld-nocombreloc-order": ("ld.lld-19", "dynamic-relocations-unsorted", ".rela.dyn:reordered"),
    "lld-coff-pdata-tie": ("lld-link-22", "coff-folding", ".pdata:reordered"),
    "mold-r-group-order": ("mold-2.40.4", "partial-link-groups", "reordered"),
    "mold-dynsym-version-tie": ("mold-2.40.4", "symbol-versions", ".dynsym:reordered"),
    "mold-stale-text-padding": ("mold-2.40.4", "aarch64-padding", ".text:padding"),
    "mold-icf-leader-race": ("mold", "icf-twins", "reordered"),
    "mold-print-gc-order": ("mold", "print-gc-sections", "stdout:reordered"),
    "gold-depfile-order": ("ld.gold", "dependency-file", "reordered"),
    "implib-dates": ("ld.bfd", "mingw-exports", ":timestamp"),
    "lto-temporary-names": ("ld.bfd", "lto-gcc-side-files", "temporary"),
    "lld-thinlto-stale-cache": ("ld.lld-22", "lto-cache-options", "__llvm_prf"),
    "bfd-temporary-file-symbol": ("ld.bfd", "driver-temporary-objects", "input-names"),
    "rust-map-temporary-folder": ("ld.lld-22", "driver-temporary-objects", "input-names"),
    "macho-driver-temporary-object": ("ld64.lld-22", "macho-driver-objects", "input-names"),
    "bfd-qsort-aliases": ("ld.bfd-2.33.1", "copy-weak-aliases", ".dynsym:"),
    "bfd-qsort-map": ("ld.bfd", "map-file", "text:reordered"),
    "bfd-32-bit-host": ("ld.bfd", "hash-tables", ".dynsym:reordered"),
}


def shows(bug: str, seed: int) -> bool:
    """The case gets the fewest relinks that a whole run can give it. The others are left out."""
    linker, name, key = BUGS[bug]
    cases = discover([], [])[0]
    case = next(case for case in cases if case.name == name)
    rivals = [Demand(each.name, each.spec.effort, _USUAL_COST) for each in cases]
    extra = allocator.extra_relinks(
        allocator.most_deserving(rivals, seed), FIRST_ROUND * len(cases)
    )
    options = Options(linker=linker, other_builds=OTHER_BUILDS.get(bug, []), seed=seed, reach=True)
    with open_session(options) as session:
        result = check_case(session, case, extra.get(name, 0)).result
    return any(key in finding.key for finding in result.findings)


def run(_folder: Path) -> None:
    with ProcessPoolExecutor(2, initializer=process.contain) as pool:
        for bug, (linker, case, _) in BUGS.items():
            found = sum(pool.map(partial(shows, bug), range(SEEDS)))
            say(f"{bug}, {linker}", f"{found} of {SEEDS}, by {case}")
