"""qld's own fixture test beside linkdet, on the crate's fixtures. Both compile the inputs."""

import os
import re
import shutil
from collections import Counter
from pathlib import Path

from benchmarks.measure import check, measure, say
from linkdet.report.wording import totals


def run(folder: Path) -> None:
    cargo = Path(os.environ.get("CARGO_HOME", "~/.cargo")).expanduser()
    crate, qld = next(cargo.glob("registry/src/*/qld-0.1.1")), str(shutil.which("qld"))
    stand_in, test = folder / "qld", folder / "fixture-test"
    measure(
        *("env", f"CARGO_BIN_EXE_qld={stand_in}", f"CARGO_MANIFEST_DIR={crate}"),
        *(f"CARGO_TARGET_TMPDIR={folder}/scratch", "rustc", "--edition=2024", "--test", "-O"),
        *("--cap-lints=allow", crate / "tests/fixtures.rs", "-o", test),
    )
    # Once through a script that counts its links, then timed without it.
    stand_in.write_text(f'#!/bin/sh\necho >> {folder}/calls\nexec {qld} "$@"\n')
    stand_in.chmod(0o755)
    command = "sh", "-c", '"$0" --exact fixtures --nocapture 2> /dev/null', test
    measure(*command, allowed=(0, 101))
    stand_in.unlink()
    stand_in.symlink_to(qld)
    theirs, their_links = measure(*command, allowed=(0, 101)), (folder / "calls").stat().st_size
    say("qld's test", f"{theirs.wall:.0f} s, {their_links:,} links")
    print(*re.findall(r"(?m)^(?:FAIL.*|fixtures: .*)$", theirs.output), sep="\n")

    ours, report = check(qld, "--fixtures", crate / "tests/fixtures")
    say("linkdet", f"{ours.wall:.0f} s, {totals(report)}")
    each = ours.wall / sum(case.links for case in report.cases), theirs.wall / their_links
    say("time a link, ours and theirs", f"{each[0] * 1e3:.1f} ms and {each[1] * 1e3:.1f} ms")
    skips = Counter(case.reason for case in report.cases if case.status == "skipped")
    print(*(f"  skipped {count}: {reason!s:.150}" for reason, count in skips.items()), sep="\n")
    for case in report.cases:
        if case.status not in ("deterministic", "skipped"):
            keys = [finding.key for finding in case.findings]
            print(f"  {case.status}: {case.name}: {case.reason or keys!r:.400}")
