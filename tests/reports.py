"""Made-up reports, for the tests that render, merge and publish them."""

import msgspec

from linkdet.report.conclusion import verdict_of
from linkdet.report.model import (
    CaseResult,
    Coverage,
    Finding,
    Frame,
    LinkerInfo,
    Reach,
    Report,
    Shard,
    Source,
)

LINKER = LinkerInfo(kind="lld", version="LLD 19.1.7", sha256="a" * 64)
NOISY = (
    "``` </details><b>x</b> @someone #1 [a](https://example.invalid) ![i](j) | ]]> & \0 \x1b[31m"
    "\n```\n::notice::planted\r::notice::planted\n ##[warning]planted 100% ````` end"
)


def finding(offset=0x2F4, level="failure", **fields):
    fields = {"output": "out.so", "sizes": (4096, 4100), **fields}
    return Finding(kind="output", level=level, offset=offset, **fields)


def case(name="clean", *findings, **fields):
    fields = {"status": "divergent" if findings else "deterministic", **fields}
    return CaseResult(name=name, findings=list(findings), links=3, **fields)


def report(*cases, **fields):
    fields = {"verdict": verdict_of(list(cases), fields.get("error")), "linker": LINKER, **fields}
    return Report(cases=list(cases), **fields)


def shard(index, count, *cases, selection="same", **fields):
    return report(*cases, shard=Shard(index=index, count=count, selection=selection), **fields)


def noisy_report():
    """Markup and runner commands in every field that a linker or a case can fill."""
    stack = [Frame(function=NOISY, file=NOISY, line=1)]
    loud = finding(output=NOISY, message=NOISY, notes=[NOISY], key=NOISY, triggers=[NOISY])
    loud.command, loud.inputs, loud.source = [NOISY], [NOISY], Source(raced=stack, wrote=stack)
    coverage = Coverage(off=[NOISY], masks=[NOISY], caps=[NOISY], race_links={NOISY: 9})
    return report(
        case(NOISY, loud),
        case(coverage=coverage),
        case("failed", status="failed", reason=NOISY),
        case("skipped", status="skipped", reason=NOISY),
        linker=LinkerInfo(kind=NOISY, version=NOISY, sha256=NOISY),
        error=NOISY,
        reach=Reach(notes=[NOISY]),
        warnings=[NOISY],
        unused_allowances=[NOISY],
    )


def saved(folder, content):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "report.json").write_bytes(msgspec.json.encode(content))
    return folder
