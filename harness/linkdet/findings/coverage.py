"""What a link's observations are worth: what took effect, and what was left out."""

from collections import Counter
from collections.abc import Iterator, Sequence

from linkdet.conditions.catalogue import REPEAT
from linkdet.conditions.cpus import PINNED, Cpus
from linkdet.conditions.schedule import Schedule, is_fixed
from linkdet.conditions.threads import Threads
from linkdet.findings.describe import output_name
from linkdet.plan.history import History
from linkdet.relink.relinker import Relinker
from linkdet.report.model import Coverage
from linkdet.system.errors import LinkdetError
from linkdet.verdict.observation import AS_WRITTEN, Observation


def mark_not_applied(coverage: Coverage, name: str, why: str) -> None:
    """`name` is a condition, or "condition=value"."""
    if name not in coverage.conditions:
        coverage.not_applied.setdefault(name, why)


def add_coverage(coverage: Coverage, history: History, on: Sequence[str]) -> None:
    """Add one link to its case's coverage. `on` has the conditions that were asked for."""
    relinker = history.relinker
    relinks = [each for each in relinker.observations if each.role == "relink" and not each.void]
    racing = Counter(_kind_of_race(each) for each in relinks if _is_concurrent(each))
    earlier = coverage.race_links
    if racing and earlier:
        racing = Counter({kind: min(racing[kind], links) for kind, links in earlier.items()})
    coverage.race_links = dict(+racing) or earlier
    for seen in relinks:
        count_relink(coverage, seen, on)
    conditions = relinker.harness.catalogue.conditions
    profile = relinker.linker.profile.for_arguments(relinker.stage.link.args)
    for name in on:
        if not conditions[name].values(profile):
            mark_not_applied(coverage, name, conditions[name].nothing)
    for (name, value), obstacle in relinker.obstacles.items():
        whole = (name, value) == (Threads.name, "1")
        mark_not_applied(coverage, name if whole else f"{name}={value}", obstacle.why)
    accounted = {*coverage.conditions, *(name.partition("=")[0] for name in coverage.not_applied)}
    coverage.not_tried = [name for name in on if name not in accounted]
    coverage.off = [name for name in conditions if name not in on]
    coverage.masks = sorted({*coverage.masks, *_masks(history)})
    coverage.caps = sorted({*coverage.caps, *history.caps, *relinker.scheduling.failures[:1]})


def count_relink(coverage: Coverage, seen: Observation, on: Sequence[str]) -> None:
    coverage.relinks += 1
    coverage.concurrent += _is_concurrent(seen)
    coverage.conditions[REPEAT] = coverage.conditions.get(REPEAT, 0) + 1
    for name, value in seen.mix.items():
        if why := seen.ineffective.get(name):
            mark_not_applied(coverage, f"{name}={value}" if name == Cpus.name else name, why)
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
    if Schedule.name in seen.mix and Schedule.name not in seen.ineffective:
        return "paused threads"
    return "threads on one CPU" if seen.mix.get(Cpus.name) == PINNED else "threads side by side"


def _masks(history: History) -> Iterator[str]:
    stage, observations = history.relinker.stage, history.relinker.observations
    for output, mask in {(hit.site.output, hit.mask) for hit in history.verdict.masked}:
        yield f"{output_name(stage, output)} {mask}"
    for name in frozenset().union(*(each.state for each in observations)):
        yield f"{output_name(stage, name)} is kept from one link to the next"
    if any(each.moved_aside for each in observations):
        yield "the linker leaves an old output behind under another name"
    if any(AS_WRITTEN in each.mix for each in observations):
        yield "the first link has a cache or trace option that relinks leave out"
    if any(each.outcome.lingered for each in observations):
        yield "the linker leaves a process running, which was killed"
    if any(each.effects.journal_full for each in observations):
        yield "the linker writes too many files outside the case's folder to follow them"


def require_applied(relinker: Relinker, on: Sequence[str]) -> None:
    """A condition that this machine failed to apply is an error: green must mean tested."""
    conditions = relinker.harness.catalogue.conditions
    worked = {name for each in relinker.observations if not each.void for name in each.mix}
    lost = {
        obstacle.condition: obstacle.why
        for obstacle in relinker.obstacles.values()
        if obstacle.of_machine and obstacle.condition not in worked
    }
    if relinker.launcher.route == "none":
        lost |= {name: relinker.facts.unreached for name in on if conditions[name].native}
    if lost:
        names = ", ".join(f"`{name}`" for name in lost)
        switches = ",".join(f"-{name}" for name in lost)
        raise LinkdetError(
            f"{names} could not be applied: {next(iter(lost.values()))}. "
            f"To test without, pass --vary={switches}"
        )
