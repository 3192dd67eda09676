"""How often a default run catches each known bug, beside qld's schedule."""

import hashlib
import statistics
from collections import Counter
from pathlib import Path

from benchmarks.inputs import known_bug, link_of
from benchmarks.known_bugs import AFFECTED, AFFECTED_BUILDS, OTHER_BUILDS, RUNS, repeat
from benchmarks.measure import measure, say
from linkdet.linkers.identify import identify


def caught_by_qlds_schedule(case: Path, linker: str) -> bool:
    """One link each at 1, 2 and 4 threads. It is given side files and stdout too."""
    profile, inputs, results = identify(linker).profile, set(case.iterdir()), set()
    for threads in (1, 2, 4):
        flags = profile.threads_variation(threads).split()
        digest = hashlib.sha256(measure(linker, *link_of(case), *flags, cwd=case).output.encode())
        for output in sorted(set(case.iterdir()) - inputs):
            digest.update(output.read_bytes())
            output.unlink()
        results.add(digest.digest())
    return len(results) > 1


def run(folder: Path) -> None:
    for name, (linker, cause) in AFFECTED.items():
        case = known_bug(folder, name)
        theirs = sum(caught_by_qlds_schedule(case, linker) for _ in range(RUNS))
        others = (f"--other-build={each}" for each in OTHER_BUILDS.get(name, ()))
        results = repeat(case, linker, *others)
        found = [[finding for _, finding in report.findings()] for _, report in results]
        right = sum(any(cause in finding.key for finding in each) for each in found)
        seconds = statistics.median(cost.wall for cost, _ in results)
        say(
            f"{name}, {linker}",
            f"{sum(map(bool, found))} of {RUNS}, right cause {right}, median {seconds:.1f} s;"
            f" qld's schedule {theirs}",
        )
        seen = Counter(f"{f.key} by {'+'.join(f.triggers)}" for each in found for f in each)
        say("", ", ".join(f"{count}× {what}" for what, count in seen.most_common()))

    for name, (linker, trigger) in AFFECTED_BUILDS.items():
        reports = (report for _, report in repeat(known_bug(folder, name), linker))
        right = sum(any(f.triggers == [trigger] for _, f in each.findings()) for each in reports)
        say(f"{name}, {linker}", f"{right} of {RUNS} with the trigger {trigger}")

    stamped = repeat(known_bug(folder, "coff-timestamp"), "lld-link-22")
    advised = sum(
        [(f.triggers, "/Brepro" in (f.advice or "")) for _, f in report.findings()]
        == [(["clock"], True)]
        for _, report in stamped
    )
    say("control coff-timestamp: clock alone, with advice", f"{advised} of {RUNS}")
    recorded = repeat(known_bug(folder, "coff-pdb-command-line"), "lld-link-22")
    quiet = sum(cost.status == 0 for cost, _ in recorded)
    say("control coff-pdb-command-line: no failure", f"{quiet} of {RUNS}")
