"""Whether the bundled cases show each known bug, given only the linker."""

from pathlib import Path

from benchmarks.measure import check, say
from linkdet.triage.planners.detect import FIRST_ROUND_UNTHREADED

SEEDS = 5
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
}


def shows(linker: str, name: str, key: str, *args: object) -> bool:
    found = check(linker, *args)[1].findings()
    return any(case.name == name and key in finding.key for case, finding in found)


def run(_folder: Path) -> None:
    for bug, (linker, case, key) in BUGS.items():
        # Every whole run starts with these links, so only a miss needs the whole run.
        first_links = ("--only", case, "--relinks", FIRST_ROUND_UNTHREADED)
        missed = [
            n for n in range(SEEDS) if not shows(linker, case, key, "--seed", n, *first_links)
        ]
        later = sum(shows(linker, case, key, "--seed", seed) for seed in missed)
        early = SEEDS - len(missed)
        say(f"{bug}, {linker}", f"{early + later} of {SEEDS}; {early} in the first links of {case}")
