"""The level of each fault. An excuse names certain bytes under a certain trigger, and no more."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from linkdet.conditions.build import Build
from linkdet.conditions.linker_path import LinkerPath
from linkdet.config import Allowance
from linkdet.report.faults import RACE_CONDITIONS, key_matches, whole_conditions
from linkdet.report.model import Level
from linkdet.verdict.baseline import Age, ask
from linkdet.verdict.expectations import Expectations
from linkdet.verdict.hits import EXTRA, MISSING
from linkdet.verdict.log import CaseLog
from linkdet.verdict.observation import CONTROLS, OUTSIDE
from linkdet.verdict.reading import Fault, Reading
from linkdet.verdict.recorded import area_of
from linkdet.verdict.statistics import Count, is_clearly_above
from linkdet.verdict.suites import HOW_TO_ADOPT, suite_of


@dataclass(frozen=True)
class Ruling:
    fault: Fault
    level: Level
    excuse: str | None = None
    # The allowances that name the fault, even if it has become too frequent for them.
    allowances: Sequence[Allowance] = ()
    # What the baseline says, where nothing else excuses the fault.
    age: Age | None = None
    # Why an excuse does not hold.
    remark: str | None = None


def rule(
    fault: Fault, case: CaseLog, new: Reading, old: Reading | None, expectations: Expectations
) -> Ruling:
    trigger = fault.trigger
    names = {
        *trigger.names,
        *trigger.narrowest_names,
        *(RACE_CONDITIONS if trigger.is_race else ()),
    }
    names.update(trigger.mix.keys() - {*CONTROLS} if trigger.narrowed else ())
    names.update(whole_conditions(names))
    named = [e for e in allowances_for(fault, case.name, new, expectations) if e.has_trigger(names)]
    frequency, remark = new.frequency(fault) if named else Count(), None
    if kept := [e for e in named if not (e.rate and is_clearly_above(frequency, e.rate))]:
        return Ruling(fault, "notice", kept[0].excuse, named)
    if named:
        allowed = f"linkdet.toml allows a rate of {max(entry.rate or 1 for entry in named):g}"
        remark = (
            f"it has become more frequent: {frequency.hits} of {frequency.links} links; {allowed}"
        )
    for condition, why in excuses_by_design(fault, new):
        if (condition, "") in trigger.needs:
            return Ruling(fault, "notice", why, named)
    # With `clock` switched off, time still passes between links.
    if off := sorted({*new.log.facts.off}.intersection(trigger.names)):
        return Ruling(fault, "notice", f"it needs `{off[0]}`, which is switched off")
    level = _level_of(fault, new, expectations)
    if expectations.has_baseline:
        answer = ask(fault, new, old)
        if answer.age is Age.OLD:
            return Ruling(fault, "notice", answer.why, named, answer.age)
        return Ruling(fault, level, None, named, answer.age, answer.why)
    since = max(case.since, suite_of(fault, fault.site.output in new.log.facts.messages))
    if not (named or expectations.has_adopted(since)):
        return Ruling(fault, "notice", f"what found it is {HOW_TO_ADOPT}")
    return Ruling(fault, level, None, named, remark=remark)


def allowances_for(
    fault: Fault, case: str, reading: Reading, expectations: Expectations
) -> list[Allowance]:
    """The allowances for its place. They may give the output's own name, or its pattern."""
    names = dict.fromkeys(map(reading.log.facts.shown, (fault.site.output, fault.hits[0].name)))
    return [each for name in names for each in expectations.allowances(case, name, fault.site.key)]


def excuses_by_design(fault: Fault, reading: Reading) -> Iterator[tuple[str, str]]:
    """Each condition that the fault's place records on purpose, and why."""
    for condition, keys, why in reading.log.facts.by_design:
        if key_matches(fault.site.key, keys):
            yield condition, why
    if area_of(fault.hits[0]) in reading.recorded:
        why = "this place records the command line, which starts with the linker's path"
        yield from ((name, why) for name in (LinkerPath.name, Build.name))


def _level_of(fault: Fault, reading: Reading, expectations: Expectations) -> Level:
    facts, (output, key, _) = reading.log.facts, fault.site
    if output in facts.messages:
        return expectations.config.messages
    # Links that run side by side share a path outside the stage.
    is_shared = output.startswith(OUTSIDE) and not facts.is_named(fault.hits[0].name)
    return "warning" if is_shared and key not in (MISSING, EXTRA) else "failure"
