"""What each loss means for its case: nothing, a skip, a failure or an error."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from linkdet.report.losses import TOOLS, Loss, LossKind
from linkdet.report.model import Status
from linkdet.system.text import one_line
from linkdet.verdict.expectations import Expectations
from linkdet.verdict.failures import traits_of
from linkdet.verdict.log import CaseLog
from linkdet.verdict.observation import OK, is_question
from linkdet.verdict.reading import Reading
from linkdet.verdict.suites import HOW_TO_ADOPT, REFUSALS_SINCE

_ADVICE = "If that is intended, add it to an [[expect]] entry, or run `linkdet init --update`."
FAILURES = (LossKind.FAILED, LossKind.HUNG)
# The skips that `[[expect]]` lists. The others say nothing about the linker, or are for --gpu.
LISTED_SKIPS = (LossKind.DECLARED, LossKind.UNSUPPORTED, LossKind.REJECTED, LossKind.MISSING_TOOL)


class Consequence(NamedTuple):
    status: Status
    reason: str | None = None


def of_stop(log: CaseLog, stop: Loss, expectations: Expectations) -> Consequence:
    config, why = expectations.config, stop.why
    if stop.kind is LossKind.FAILS_BY_DESIGN:
        return Consequence("deterministic")
    is_lost = stop.kind is LossKind.FAILED and log.baseline and not log.baseline.stop
    if log.is_extra and not is_lost:
        return Consequence("skipped", why)
    if stop.kind in (LossKind.ERROR, LossKind.UNFINISHED) or (
        stop.kind in TOOLS and not log.bundled
    ):
        return Consequence("error", why)
    is_failure = stop.kind in FAILURES and not (log.is_experimental and not log.links)
    if stop.kind in FAILURES and not is_failure:
        why = f"the linker calls this format experimental, and {why}"
    old = log.baseline.stop if log.baseline else None
    if log.baseline and not old:
        is_failure, why = True, f"it works with the baseline, but now {why}"
    if is_failure and config.expects(log.name, "failed"):
        return Consequence("skipped", f"it fails, as linkdet.toml expects: {why}")
    if is_failure and old and (old.kind, old.subject) == (stop.kind, stop.subject):
        return Consequence("skipped", f"it fails with the baseline too: {why}")
    is_newer = log.since > config.adopted
    if is_newer and not (is_failure and log.baseline):
        return Consequence("skipped", f"{why}\nThis case is {HOW_TO_ADOPT}." if is_failure else why)
    if is_failure:
        return Consequence("failed", why)
    is_old = old and stop.kind in (LossKind.UNSUPPORTED, LossKind.REJECTED, *FAILURES)
    is_listed = config.expects(log.name, "skipped") or stop.kind not in (*LISTED_SKIPS, *FAILURES)
    if config.lists_skips and not (is_listed or is_old):
        reason = f"it is skipped, and linkdet.toml does not expect that: {why}\n{_ADVICE}"
        return Consequence("error" if stop.kind in TOOLS else "failed", reason)
    return Consequence("skipped", why)


def of_parts(log: CaseLog, expectations: Expectations) -> Iterator[Consequence]:
    config = expectations.config
    left_out = (loss.subject for loss in log.losses if loss.kind is LossKind.LEFT_OUT)
    parts = [part for part in left_out if not config.expects_left_out(log.name, part)]
    if log.baseline:
        if lost := ", ".join(part for part in parts if part in log.baseline.takes):
            yield Consequence("failed", f"the baseline takes {lost}, but now the linker rejects it")
    elif parts and config.lists_skips and log.since <= config.adopted and not log.is_extra:
        reason = f"the linker rejects {', '.join(parts)}, and linkdet.toml does not expect that"
        yield Consequence("failed", f"{reason}\n{_ADVICE}")


def of_tries(log: CaseLog) -> Iterator[Consequence]:
    """A refusal is an answer like any other, and must be the same each time."""
    endings: defaultdict[str, set[str]] = defaultdict(set)
    for line, ending in log.tries:
        endings[line].add(ending.removeprefix("crash:"))
    for line, seen in endings.items():
        if len(seen) > 1:
            reason = (
                f"the link `{one_line(line, 200)}` ends in several ways: {', '.join(sorted(seen))}"
            )
            yield Consequence("failed", reason)


def of_link(
    case: CaseLog, new: Reading, old: Reading | None, expectations: Expectations
) -> Iterator[Consequence]:
    config, losses = expectations.config, new.losses()
    lists_refusals = config.lists_skips and config.adopted >= max(REFUSALS_SINCE, case.since)
    for loss in (each for each in losses if each.kind is LossKind.REFUSED):
        if config.expects_refusal(case.name, loss.subject):
            continue
        if old and loss.subject not in old.unusable and has_taken(old, loss.subject):
            reason = f"the baseline takes `{loss.subject}`, but the linker does not: {loss.why}"
            yield Consequence("failed", reason)
        elif lists_refusals and not (old and loss.subject in old.unusable):
            reason = f"the linker refuses `{loss.subject}`, and linkdet.toml does not expect that"
            yield Consequence("failed", f"{reason}: {loss.why}\n{_ADVICE}")
    if why := unapplied(new):
        yield Consequence("error", why)


def unapplied(reading: Reading) -> str | None:
    """Green must mean tested, so a condition that this machine failed to apply is an error."""
    losses = (loss for loss in reading.log.losses if loss.kind is LossKind.MACHINE)
    lost = {loss.subject.partition("=")[0]: loss.why for loss in losses}
    for seen in (each for each in reading.compared() if lost and each.purpose != "first"):
        for name in seen.mix.keys() - seen.ineffective.keys():
            lost.pop(name, None)
    if not lost:
        return None
    names, switches = ", ".join(f"`{name}`" for name in lost), ",".join(f"-{name}" for name in lost)
    why = next(iter(lost.values()))
    return f"{names} could not be applied: {why}. To test without, pass --vary={switches}"


def has_taken(reading: Reading, subject: str) -> bool:
    return any(
        each.ending == (OK if is_question(each.mix) else reading.ending)
        and subject in traits_of(each)
        for each in reading.compared()
    )
