"""The level of each fault. An excuse names certain bytes under a certain trigger, and no more."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from linkdet.conditions.linker_path import LinkerPath
from linkdet.config import Allowance
from linkdet.report.faults import RACE_CONDITIONS, key_matches
from linkdet.report.model import Level
from linkdet.verdict.baseline import Age, Answer, ask
from linkdet.verdict.expectations import Expectations
from linkdet.verdict.hits import EXTRA, MISSING
from linkdet.verdict.observation import CONTROLS, OUTSIDE
from linkdet.verdict.reading import Fault, Reading


@dataclass(frozen=True)
class Ruling:
    fault: Fault
    level: Level
    excuse: str | None = None
    allowances: Sequence[Allowance] = ()
    # What the baseline says, where nothing else excuses the fault.
    answer: Answer | None = None


def rule(
    fault: Fault, case: str, new: Reading, old: Reading | None, expectations: Expectations
) -> Ruling:
    trigger = fault.trigger
    names = {*trigger.names, *(RACE_CONDITIONS if trigger.is_race else ())}
    names.update(trigger.mix.keys() - {*CONTROLS} if trigger.narrowed else ())
    candidates = allowances_for(fault, case, new, expectations)
    if allowances := [entry for entry in candidates if entry.has_trigger(names)]:
        return Ruling(fault, "notice", allowances[0].excuse, allowances)
    for condition, why in excuses_by_design(fault, new):
        if (condition, "") in trigger.needs:
            return Ruling(fault, "notice", why)
    # Time passes all the same.
    if off := sorted({*new.log.facts.off}.intersection(trigger.names)):
        return Ruling(fault, "notice", f"it needs `{off[0]}`, which is switched off")
    answer = ask(fault, new, old) if expectations.has_baseline else None
    if answer and answer.age is Age.OLD:
        return Ruling(fault, "notice", answer.why, answer=answer)
    return Ruling(fault, _level_of(fault, new, expectations), answer=answer)


def allowances_for(
    fault: Fault, case: str, reading: Reading, expectations: Expectations
) -> list[Allowance]:
    """A site may have a pattern for its output's name. Either name will do."""
    names = dict.fromkeys(map(reading.log.facts.shown, (fault.site.output, fault.hits[0].name)))
    return [each for name in names for each in expectations.allowances(case, name, fault.site.key)]


def excuses_by_design(fault: Fault, reading: Reading) -> Iterator[tuple[str, str]]:
    """Each condition that the fault's place records on purpose, and why."""
    for condition, keys, why in reading.log.facts.by_design:
        if key_matches(fault.site.key, keys):
            yield condition, why
    if fault.site.place in reading.recorded:
        why = "this place records the command line, which starts with the linker's path"
        yield LinkerPath.name, why


def _level_of(fault: Fault, reading: Reading, expectations: Expectations) -> Level:
    facts, (output, key, _) = reading.log.facts, fault.site
    if output in facts.messages:
        return expectations.config.messages
    # Links that run side by side share a path outside the stage.
    is_shared = output.startswith(OUTSIDE) and not facts.is_named(fault.hits[0].name)
    return "warning" if is_shared and key not in (MISSING, EXTRA) else "failure"
