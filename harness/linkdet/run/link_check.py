"""Checking one link: running the planners in turn, and reporting the verdict."""

import dataclasses
import functools
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property

from linkdet.conditions.base import Mix
from linkdet.conditions.schedule import AIMED, EVEN, EXPLORED, Schedule
from linkdet.findings.describe import (
    Explained,
    add_race,
    explain_faults,
    level_of,
    output_name,
    together,
)
from linkdet.plan.baseline import Answer, ask_about_values, ask_baseline
from linkdet.plan.blame import Blame, is_racing
from linkdet.plan.command_line import CommandLine
from linkdet.plan.detect import Detection
from linkdet.plan.history import History
from linkdet.races.race import Race, trace_race
from linkdet.relink.by_design import recorded_by_design
from linkdet.relink.relinker import Relinker
from linkdet.report.faults import key_matches, same_fault
from linkdet.run.session import Session
from linkdet.system.errors import CaseFailed, LinkdetError
from linkdet.verdict.excuses import Excuses
from linkdet.verdict.hits import Site
from linkdet.verdict.judge import Fault
from linkdet.verdict.observation import CRASH, Observation
from linkdet.verdict.released_faults import released_faults

# The key of each finding whose trigger need not be narrowed again, and its triggers.
KnownFindings = Mapping[str, list[str]]

_MOST_BLAMED, _MOST_ASKED = 12, 40
_TOO_MANY_FAULTS = f"only the first {_MOST_BLAMED} faults of a link had their triggers narrowed"
_TOO_MANY_LINKS = "with so many links, some got fewer relinks than usual; --budget buys more"
# In a long soak, the verdict is read again when the history has grown by this factor.
_GROWTH = 1.02


class LinkCheck:
    def __init__(
        self,
        session: Session,
        relinker: Relinker,
        case_name: str,
        conditions: Sequence[str],
        known: KnownFindings | None = None,
    ) -> None:
        """`relinker` has been started, and `conditions` are those that are on."""
        self._session, self._relinker, self._known = session, relinker, known or {}
        catalogue, stage = session.catalogue, relinker.stage
        excuses = Excuses(
            allowances=[*session.options.config.allow, *released_faults(relinker.linker)],
            case=case_name,
            shown=functools.partial(output_name, stage),
            off=frozenset(catalogue.conditions.keys() - conditions),
            background=stage.background_outputs,
        )
        self.history = History(relinker, excuses)
        values = {name: catalogue.conditions[name].values(relinker.profile) for name in conditions}
        if Schedule.name in values and not relinker.usable({Schedule.name: EXPLORED}):
            values[Schedule.name] = [EVEN, AIMED]
        seed = f"{session.options.seed} {case_name}"
        self._detection = Detection(self.history, {n: v for n, v in values.items() if v}, seed)
        self._schedules = Schedule.name in conditions
        self._command_line = CommandLine(self.history)
        self._blamed: set[object] = set()
        self._blames = self._read_at = 0
        self._answers: dict[object, Answer] = {}
        self._races: dict[object, Race | None] = {}
        self._is_red = self._is_short = False

    def run(self, until: float, own_relinks: int | None = None, may_shorten: bool = False) -> None:
        """Time that is left before `until` goes to more relinks.

        With `may_shorten`, a first round that would not end by then gives way to a short one.
        """
        options, detection = self._session.options, self._detection
        is_default = not (options.relinks or options.budget)
        if own_relinks and not options.relinks:
            options = dataclasses.replace(options, relinks=own_relinks)
            self.history.caps.add("a slow link gets only the relinks that its test.toml asks for")
        is_short = may_shorten and not (options.relinks or options.budget)
        self._is_short = is_short = is_short and detection.is_too_slow(until - time.monotonic())
        self._follow_up()
        mixes = detection.short_round() if is_short else detection.first_round(options.relinks)
        self._link(detection.at_less_cost(mixes) if is_default else mixes)
        if options.budget or not (options.relinks or is_short):
            self._link(detection.spare_time(until, bool(options.budget), lambda: self._is_red))
        if not options.relinks or any(fault.excuse for fault in self.history.verdict.faults):
            self._link(detection.second_look())
        self._finish()

    def run_briefly(self, until: float) -> None:
        """A few relinks, and then as much of the usual work as fits before `until`."""
        self._follow_up()
        self._link(self._detection.all_at_once())
        self._link(self._until(until, self._detection.scheduled()))
        self._link(self._until(until, self._detection.first_round(None)))
        if any(fault.excuse for fault in self.history.verdict.faults):
            self._link(self._detection.second_look())
        self._finish()

    def _finish(self) -> None:
        self._ask_again()
        for fault, *_ in together(self.history.verdict.unexcused)[:_MOST_BLAMED]:
            if not self._is_known(fault.site) and not self._is_minor(fault):
                self._race(fault)
        self._follow_up()
        self._relinker.check_inputs()

    def _race(self, fault: Fault) -> Race | None:
        if _question(fault) not in self._races:
            may_race = self._relinker.threaded and is_racing(fault.trigger.mix) and self._schedules
            self._races[_question(fault)] = trace_race(self.history, fault) if may_race else None
        return self._races[_question(fault)]

    def _until(self, until: float, mixes: Iterable[Mix]) -> Iterator[Mix]:
        for mix in mixes:
            if time.monotonic() > until:
                self.history.caps.add(_TOO_MANY_LINKS)
                return
            yield mix

    def _link(self, mixes: Iterable[Mix]) -> None:
        history = self.history
        for mix in map(self._detection.without_crashes, mixes):
            seen = self._link_what_works(mix)
            if seen and history.deviates(seen) and seen.number > self._read_at * _GROWTH:
                self._follow_up()
        self._follow_up()

    def _link_what_works(self, mix: Mix) -> Observation | None:
        while not (seen := self.history.relink(usable := self._relinker.usable(mix))):
            if self._relinker.usable(mix) == usable:
                break
        return seen

    def _follow_up(self) -> None:
        """Each planner links a lot, and may come across other faults."""
        if self.history.verdict.faults and not self.history.excuses.by_design:
            # Only now, because it reads the inputs.
            self.history.excuse(by_design=tuple(recorded_by_design(self._relinker.stage)))
        while self._command_line.explains_more() or self._blame_one() or self._ask_about_one():
            pass
        self._read_at = len(self._relinker.observations)
        self._is_red = any(map(self._is_failure, self.history.verdict.unexcused))

    def _is_failure(self, fault: Fault) -> bool:
        messages = self._session.options.config.messages
        return level_of(self.history, fault.site, messages) == "failure"

    def _is_minor(self, fault: Fault) -> bool:
        """A short round has little time for what cannot fail the run."""
        return self._is_short and not self._is_failure(fault)

    def _blame_one(self) -> bool:
        faults = (f for f in self.history.verdict.faults if not self._is_known(f.site))
        if not (fault := next((f for f in faults if _identity(f) not in self._blamed), None)):
            return False
        self._blamed.add(_identity(fault))
        if self._blames == _MOST_BLAMED:
            self.history.caps.add(_TOO_MANY_FAULTS)
            return True
        if self._is_by_design(fault):
            return True
        before, last = len(self._relinker.observations), fault.hits[-1].observation
        start = fault.trigger.mix if fault.trigger.narrowed else last.mix
        blame = Blame(self.history, fault.site, self._detection.recipes, self._is_minor(fault))
        blame.narrow(start)
        self._blames += len(self._relinker.observations) > before
        for now in self.history.verdict.faults:
            if now.site.is_same(fault.site) and any(hit.observation is last for hit in now.hits):
                self._blamed.add(_identity(now))
        return True

    def _is_by_design(self, fault: Fault) -> bool:
        """Two links settle that, where narrowing a trigger takes dozens."""
        history, mix = self.history, fault.trigger.mix
        for rule in history.excuses.by_design:
            if rule.condition in mix and key_matches(fault.site.key, rule.keys):
                alone = {rule.condition: mix[rule.condition]}
                for _ in range(2 - history.links(alone)):
                    history.relink(alone)
                return history.count(fault.site, alone).hits >= 2
        return False

    def _is_known(self, site: Site) -> bool:
        return any(same_fault(site.key, key) for key in self._known)

    def _ask_about_one(self) -> bool:
        faults = self.history.verdict.unexcused if self._session.baseline else []
        if not (fault := next((f for f in faults if _question(f) not in self._answers), None)):
            return False
        answer = self._answers[_question(fault)] = self._ask(fault)
        if answer.is_old:
            old_faults = {**self.history.excuses.old_faults, _question(fault): answer.why}
            self.history.excuse(old_faults=old_faults)
        return True

    def _ask_again(self) -> None:
        """The baseline was asked when a fault first showed, and most links have come since."""
        history = self.history
        for fault in history.verdict.faults:
            old_faults = dict(history.excuses.old_faults)
            if not (old_faults.pop(_question(fault), None) and not self._relinker.stage.link.tool):
                continue
            if self._baseline and (answer := ask_about_values(history, self._baseline, fault)):
                self._answers[_question(fault)] = answer
                history.excuse(old_faults=old_faults)

    def _ask(self, fault: Fault) -> Answer:
        stage = self._relinker.stage
        if stage.link.tool:
            return Answer(True, f"the baseline uses the same {stage.link.tool}")
        if len(self._answers) >= _MOST_ASKED:
            return Answer(False, f"the baseline was asked about only {_MOST_ASKED} faults")
        if not (old := self._baseline):
            return Answer(
                False, f"new: the baseline cannot link {output_name(stage, CRASH)} at all"
            )
        old.excuse(recorded=self.history.excuses.recorded)
        race = functools.partial(self._race, fault)
        return ask_baseline(self.history, old, fault, self._detection.recipes, race)

    @cached_property
    def _baseline(self) -> History | None:
        assert self._session.baseline
        old = self._relinker.for_linker(self._session.baseline)
        try:
            old.start(with_first_call=False)
        except (CaseFailed, LinkdetError):
            return None
        history = History(old)
        history.stopped_at = self.history.stopped_at
        return history

    def findings(self) -> list[Explained]:
        """This links nothing, so it also serves after an interruption."""
        found = []
        for faults in together(self.history.verdict.faults):
            explained = explain_faults(self.history, faults, self._session.options.config.messages)
            if race := next(filter(None, (self._races.get(_question(f)) for f in faults)), None):
                add_race(self.history, explained, race)
            answer = self._answers.get(_question(faults[0]))
            if answer and not answer.is_old and not explained.finding.excused:
                explained.finding.notes.append(answer.why)
            found.append(explained)
        return found


def _identity(fault: Fault) -> object:
    """A fault that has not shown twice under one mix gets another try with each new hit."""
    return fault.site, fault.trigger.needs if fault.trigger.narrowed else len(fault.hits)


def _question(fault: Fault) -> tuple[Site, frozenset[tuple[str, str]]]:
    return fault.site, fault.trigger.needs
