"""A case's result: the judgement, and what its relinks were worth."""

from collections import Counter
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from linkdet.conditions.asked import varied_by
from linkdet.conditions.base import without
from linkdet.conditions.catalogue import REPEAT
from linkdet.conditions.cpus import PINNED, Cpus
from linkdet.conditions.schedule import Scheduling, is_fixed
from linkdet.conditions.threads import Threads
from linkdet.report.faults import MACHINE, MACHINE_PARTS
from linkdet.report.losses import UNUSABLE, Loss, LossKind
from linkdet.report.model import CaseResult, Coverage, Finding
from linkdet.system.text import printable
from linkdet.verdict.judge import Judgement
from linkdet.verdict.log import LinkLog
from linkdet.verdict.observation import Observation
from linkdet.verdict.reading import Reading


def case_result(
    so_far: CaseResult, judgement: Judgement, findings: Iterable[Finding]
) -> CaseResult:
    """`so_far` has what the case's own links left: their number, and notes."""
    readings = [link.reading for link in judgement.links]
    logs = (log for reading in readings for log in (reading.log, *reading.log.trials))
    baselines = filter(None, (reading.log.baseline for reading in readings))
    return replace(
        so_far,
        status=judgement.status,
        reason=judgement.reason and printable(judgement.reason, 4000),
        links=so_far.links + _relinks_in(logs),
        baseline_links=_relinks_in(baselines),
        findings=[*judgement.reported, *findings],
        coverage=coverage_of(readings, judgement.losses) if readings else None,
        losses=[*judgement.losses],
        refusals_only=judgement.refusals_only and judgement.status != "skipped",
    )


def _relinks_in(logs: Iterable[LinkLog]) -> int:
    return sum(each.purpose != "first" for log in logs for each in log.observations)


def coverage_of(readings: Sequence[Reading], losses: Sequence[Loss]) -> Coverage:
    coverage, facts = Coverage(), readings[0].log.facts
    for reading in readings:
        relinks = [each for each in reading.compared() if each.purpose not in ("first", "control")]
        racing = Counter(_kind_of_race(each) for each in relinks if _is_concurrent(each))
        # Keep the fewest of each kind that any link had, among the links that ran threads.
        if racing and (earlier := coverage.race_links):
            racing = Counter({kind: min(racing[kind], links) for kind, links in earlier.items()})
        coverage.race_links = dict(+racing) or coverage.race_links
        for seen in relinks:
            _count_relink(coverage, seen, facts.on)
    for loss in losses:
        if loss.kind in UNUSABLE and loss.subject.partition("=")[0] in facts.on:
            _mark_not_applied(coverage, loss.subject, loss.why)
    accounted = {*coverage.conditions, *(name.partition("=")[0] for name in coverage.not_applied)}
    coverage.asked = _asked(readings)
    coverage.not_tried = [name for name in facts.on if name not in accounted]
    coverage.off = [*facts.off]
    coverage.left_out = [each.subject for each in losses if each.kind is LossKind.LEFT_OUT]
    masks = (each for each in losses if each.kind is LossKind.MASK)
    coverage.masks = sorted(f"{each.subject} {each.why}".lstrip() for each in masks)
    limits = (each for each in losses if each.kind in (LossKind.LIMIT, LossKind.SPOILT))
    coverage.caps = sorted({each.why for each in limits})
    return coverage


def _asked(readings: Sequence[Reading]) -> dict[str, str | None]:
    """A question counts as varied only if it was in each link of the linker that asked it."""
    asked: dict[str, str | None] = {}
    for reading in (each for each in readings if not each.log.facts.tool):
        heard = [each.asked for each in reading.log.observations if each.asked]
        own = {name: any(each.get(name) for each in heard) for some in heard for name in some}
        relinks = (each for each in reading.compared() if each.purpose != "first")
        applied = [without(each.mix, *each.ineffective) for each in relinks]
        for name, condition in varied_by(own, applied).items():
            asked[name] = asked.get(name, condition) and condition
    return asked


def _mark_not_applied(coverage: Coverage, name: str, why: str) -> None:
    """`name` is a condition, or "condition=value"."""
    if name not in coverage.conditions:
        coverage.not_applied.setdefault(name, why)


def _count_relink(coverage: Coverage, seen: Observation, on: Sequence[str]) -> None:
    coverage.relinks += 1
    coverage.concurrent += _is_concurrent(seen)
    coverage.conditions[REPEAT] = coverage.conditions.get(REPEAT, 0) + 1
    if any(name in MACHINE_PARTS and name not in seen.ineffective for name in seen.mix):
        coverage.conditions[MACHINE] = coverage.conditions.get(MACHINE, 0) + 1
    for name, value in seen.mix.items():
        if why := seen.ineffective.get(name):
            _mark_not_applied(coverage, f"{name}={value}" if name == Cpus.name else name, why)
        elif name in on:
            coverage.not_applied.pop(name, None)
            coverage.conditions[name] = coverage.conditions.get(name, 0) + 1
            values = coverage.settings.setdefault(name, [])
            if value not in values and not is_fixed({name: value}):
                values.append(value)


def _is_concurrent(seen: Observation) -> bool:
    return bool(seen.effects.threads or (seen.effects.unreached and Threads.name in seen.mix))


def _kind_of_race(seen: Observation) -> str:
    """A race that one kind of mix shows often, another may never show."""
    if seen.trace:
        return "the scheduler"
    if Scheduling.name in seen.mix and Scheduling.name not in seen.ineffective:
        return "paused threads"
    return "threads on one CPU" if seen.mix.get(Cpus.name) == PINNED else "threads side by side"
