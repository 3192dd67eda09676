"""Turning a symptom and its attribution into a finding of the report."""

import re

from linkdet.conditions.catalogue import REPEAT
from linkdet.conditions.variations import BuildId
from linkdet.config import Config
from linkdet.relink.outputs import CRASH
from linkdet.relink.relinker import Relinker
from linkdet.report.explanation import Explanation
from linkdet.report.model import Finding, Kind, Level
from linkdet.system.process import Outcome
from linkdet.system.text import one_line
from linkdet.triage.attribution import Attribution
from linkdet.triage.samples import STREAMS, crash_key

# A pattern for one argument: why its links differ by design, and what to do.
_BY_DESIGN = {
    r"--?build-id=uuid": "--build-id=uuid is random by design; use --build-id=sha1",
    r"--?shuffle-sections(=.*=0)?": "--shuffle-sections is random by design; give it a seed",
    r"-random_uuid": "-random_uuid is random by design; leave it out",
    r"--?stats|--?perf|[/-]time|--?time(=.*)?": "a linker's own timings differ by design",
}
_RECORDED = {
    "directory": "debug information records paths by design; map them to a fixed prefix",
    "mtime": "debug maps record their inputs' times by design; ZERO_AR_DATE=1 leaves them out",
}


def fluke_finding(outcome: Outcome) -> Finding:
    """For a first link that failed, and then never did again."""
    return Finding(
        kind="crash",
        level="failure",
        triggers=[REPEAT],
        key=crash_key(outcome),
        message=f"the link {outcome.describe()}",
        notes=["the same command then worked, and no relink failed"],
    )


def allow(config: Config, case_name: str, finding: Finding) -> bool:
    """Make a notice of a finding that linkdet.toml allows."""
    if entry := next((each for each in config.allow if each.covers(case_name, finding)), None):
        finding.level, finding.excused = "notice", f"allowed in linkdet.toml: {entry.reason}"
    return entry is not None


def output_name(relinker: Relinker, symptom: str) -> str:
    stage = relinker.stage
    if symptom in STREAMS:
        return STREAMS[symptom]
    if symptom == CRASH:
        return output_name(relinker, stage.main_output)
    if symptom == stage.main_output and stage.link.label:
        return stage.link.label
    return one_line(stage.shown(symptom))


def make_finding(
    relinker: Relinker, symptom: str, attribution: Attribution, explanation: Explanation
) -> Finding:
    sample, name = relinker.samples[symptom], output_name(relinker, symptom)
    kind: Kind = "crash" if symptom == CRASH else "messages" if symptom in STREAMS else "output"
    level: Level = relinker.session.options.config.messages if kind == "messages" else "failure"
    finding = Finding(
        kind=kind,
        level=level,
        output=name,
        triggers=attribution.triggers,
        evidence=attribution.evidence,
        cause=explanation.cause,
        echoes=explanation.echoes,
        notes=[*explanation.notes, *attribution.notes],
        key=explanation.key,
        picture=explanation.picture,
        tool=relinker.stage.link.tool,
    )
    if sample.outcome:
        finding.message = f"the link {sample.outcome.describe()}"
        if list(attribution.smallest) == [BuildId.name]:
            finding.triggers = [BuildId.name]
    elif sample.reference and sample.divergent:
        finding.sizes, finding.offset = explanation.sizes, explanation.offset
        finding.advice = _advice(relinker, finding)
    elif sample.reference:
        finding.sizes, finding.offset = (sample.reference.stat().st_size, 0), 0
        finding.message = f"the linker sometimes leaves {sample.instead} in place of {name}"
    else:
        finding.message = f"the linker writes {name} only sometimes"
        if symptom not in relinker.stage.link.written:
            # No one asked for it: it may be a temporary file that was left behind.
            finding.level = "warning"
    if build_id := attribution.smallest.get(BuildId.name):
        finding.notes.append(f"only with {build_id} added")
    return finding


def _advice(relinker: Relinker, finding: Finding) -> str | None:
    stage = relinker.stage
    if "clock" in finding.triggers or (finding.cause and finding.cause.change == "timestamp"):
        if stage.format == "coff":
            return "the timestamp is there by design; pass /Brepro, or /timestamp:N"
        if finding.key.startswith("pe:"):
            return "the timestamp is there by design; pass --no-insert-timestamp"
        return "the output records the time; a reproducible linker takes SOURCE_DATE_EPOCH"
    for pattern, advice in _BY_DESIGN.items():
        if finding.triggers == [REPEAT] and any(re.fullmatch(pattern, a) for a in stage.words):
            return advice
    return next((_RECORDED[name] for name in finding.triggers if name in _RECORDED), None)
