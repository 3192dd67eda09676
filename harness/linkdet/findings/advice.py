"""What to tell the user about a difference that a linker makes by design."""

import re

from linkdet.conditions.catalogue import REPEAT
from linkdet.relink.stage import Stage
from linkdet.report.model import Finding

# A pattern for one argument: why its links differ by design, and what to do.
_BY_DESIGN = {
    r"--?build-id=uuid": "--build-id=uuid is random by design; use --build-id=sha1",
    r"--?shuffle-sections(=.*=0)?": "--shuffle-sections is random by design; give it a seed",
    r"-random_uuid": "-random_uuid is random by design; leave it out",
    r"--?stats|--?perf|[/-]time|--?time(=.*)?": "a linker's own timings differ by design",
}


def advice(stage: Stage, finding: Finding) -> str | None:
    if "clock" in finding.triggers or (finding.cause and finding.cause.change == "timestamp"):
        if stage.format == "coff":
            return "the timestamp is there by design; pass /Brepro, or /timestamp:N"
        if finding.key.startswith("pe:"):
            return "the timestamp is there by design; pass --no-insert-timestamp"
        return "the output records the time; a reproducible linker takes SOURCE_DATE_EPOCH"
    for pattern, advice in _BY_DESIGN.items():
        if finding.triggers == [REPEAT] and any(re.fullmatch(pattern, a) for a in stage.words):
            return advice
    return None
