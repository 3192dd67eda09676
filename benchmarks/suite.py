"""The bundled suite with only `--linker`: its time, its findings, and each finding's repro.sh."""

import os
from collections import defaultdict
from pathlib import Path

from benchmarks.measure import check, measure, say
from linkdet.report.wording import totals

# The first comes twice: with a cold cache, then with a warm one.
LINKERS = "ld.lld-22 ld.lld-22 mold-2.40.4 ld.lld-19 lld-link-22 mold ld.gold ld.bfd wild qld"


def run(folder: Path) -> None:
    for linker in os.environ.get("LINKERS", LINKERS).split():
        out = folder / linker
        cost, report = check(linker, out=out)
        say(f"{linker}: {report.linker.version}"[:56], f"{cost.wall:.0f} s, {totals(report)}")
        kinds = defaultdict(list)
        for case, finding in report.findings():
            confirmed = " (no bundle)"
            if finding.bundle:
                script = measure("sh", out / finding.bundle / "repro.sh", allowed=(0, 1, 125))
                confirmed = "" if script.status == 1 else " (NOT CONFIRMED)"
            kinds[finding.key].append(f"{case.name} by {'+'.join(finding.triggers)}{confirmed}")
        for key, cases in kinds.items():
            print(f"  {key}: {', '.join(cases)}")
        for case in report.cases:
            if case.status in ("failed", "error"):
                print(f"  {case.status}: {case.name}: {case.reason!r:.300}", flush=True)
