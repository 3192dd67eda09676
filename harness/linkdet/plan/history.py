"""One link as the planners see it: they can add a relink to its log, and read what that shows."""

from collections.abc import Sequence

from linkdet.conditions.base import Mix, without
from linkdet.conditions.build import COMPANIONS, Build
from linkdet.conditions.schedule import EXPLORED, Scheduling, unfixed
from linkdet.conditions.threads import Threads
from linkdet.linkers.failures import TRIES_FOR_PROOF, is_crash
from linkdet.plan.link import Link
from linkdet.report.losses import LossKind
from linkdet.system.errors import CaseFailed
from linkdet.verdict.failures import MAY_NOT_FIT, SCHEDULER, gave_up, subject_of, values_of
from linkdet.verdict.hits import Site
from linkdet.verdict.observation import (
    CONTROLS,
    OK,
    STOPPED_CLOCK,
    CallPurpose,
    Observation,
    family_of,
    is_question,
    mix_key,
)
from linkdet.verdict.reading import Fault, Reading
from linkdet.verdict.statistics import Count

# Once a family has shown a difference, it gets this many links with nothing varied.
_CONTROLS_AFTER_A_DIFFERENCE = 3
_ATTEMPTS, _MOST_HANGS = 4, 2
# The scheduler is given up after it has given up on so many links.
_MOST_GIVEN_UP = 3


class History:
    def __init__(self, link: Link) -> None:
        self.link, self.log = link, link.log
        self._reading = Reading(link.log)
        self._asked: set[tuple[str, str]] = set()

    @property
    def reading(self) -> Reading:
        self._reading.catch_up()
        return self._reading

    def read_anew(self, reading: Reading) -> None:
        """Replace the reading, since a signal may have interrupted it halfway."""
        self._reading = reading

    @property
    def faults(self) -> Sequence[Fault]:
        return self.reading.faults

    @property
    def threaded(self) -> bool:
        return any(each.effects.threads for each in self.log.observations)

    def start(self) -> None:
        """Link with nothing varied. Raise CaseFailed if that cannot be done."""
        self.link.prepare()
        if self.log.facts.ending != OK:
            self._ask_trivial_link(Threads.name, "1")
        failures: list[Observation] = []
        while not self._ends_well(control := self._call({}, "control")):
            # The failure may have been put down to a helper, under which no link has passed yet.
            self._ask_trivial_link(Threads.name, "1")
            is_refused = control.at_one_thread and Threads.name in self.reading.unusable
            failures += [] if is_refused else [control]
            hangs = sum(each.outcome.timed_out for each in failures)
            if len(failures) == _ATTEMPTS or hangs == _MOST_HANGS:
                problem = "the link fails when it is repeated"
                raise CaseFailed(f"{problem}: it {failures[0].outcome.describe()}", problem)
        self.link.calibrate(control)
        if self.faults:
            self._add_controls({}, _CONTROLS_AFTER_A_DIFFERENCE)

    def _ends_well(self, seen: Observation) -> bool:
        return seen.ending in (OK, self.log.facts.ending) and not gave_up(seen)

    def usable(self, mix: Mix) -> Mix:
        """Leave out the values that are known not to work here."""
        if Build.name in mix:
            mix = without(mix, STOPPED_CLOCK, *without(mix, Build.name, *COMPANIONS, *CONTROLS))
        if self.log.facts.ending != OK:
            # A refused flag would look just like the failure that is expected.
            for name, value in without(mix, *CONTROLS).items():
                self._ask_trivial_link(name, value)
        if not (unusable := self.reading.unusable):
            return mix
        values = unfixed(mix)
        return {
            name: mix[name]
            for name, value in values.items()
            if name not in unusable and subject_of(name, value) not in unusable
        }

    def relink(self, mix: Mix, purpose: CallPurpose = "relink") -> Observation | None:
        """Do one relink. Return None if the mix is unusable, or the call was lost."""
        family = family_of(mix)
        if not (is_question(mix) or self._add_controls(family, 1)):
            return None
        seen = self._add(mix, purpose)
        if seen and self.reading.sites.hits_of(seen) and not is_question(mix):
            self._add_controls(family, _CONTROLS_AFTER_A_DIFFERENCE)
        return seen

    def relink_what_works(self, mix: Mix, purpose: CallPurpose = "relink") -> Observation | None:
        """Relink, and if a value turns out to be refused, test the rest of the mix without it."""
        while not (seen := self.relink(usable := self.usable(mix), purpose)):
            if self.usable(mix) == usable:
                break
        return seen

    def _add(self, mix: Mix, purpose: CallPurpose) -> Observation | None:
        if self.usable(mix) != mix:
            return None
        seen = self._call(mix, purpose)
        return None if seen in self.reading.lost else seen

    def _add_controls(self, family: Mix, least: int) -> bool:
        while self.links(family) < least:
            if not self._add(family, "control"):
                return False
        return True

    def _call(self, mix: Mix, purpose: CallPurpose) -> Observation:
        seen = self._link(mix, purpose)
        if not (self._ends_well(seen) or is_question(mix)):
            self._look_into_schedule(seen)
            self._look_for_refusal(seen)
        return seen

    def _link(self, mix: Mix, purpose: CallPurpose) -> Observation:
        return self.link.relink(mix, purpose)

    def _look_into_schedule(self, failed: Observation) -> None:
        """Do the links that tell a race from the scheduler's own doing."""
        if not failed.schedule:
            return
        if gave_up(failed):
            lost = [
                self.reading.lost[each]
                for each in self.log.observations
                if gave_up(each) and not each.is_odd_fork
            ]
            if len(lost) >= _MOST_GIVEN_UP or (lost and failed.outcome.timed_out):
                self.log.lose(LossKind.NOT_APPLIED, SCHEDULER, lost[0].why)
            return
        if failed.breakpoints and failed in self.reading.lost:
            self._link(self.link.fixed(failed.mix, failed.schedule), "control")
        if failed in self.reading.lost and not self.links(plain := self.link.fixed(failed.mix)):
            self._link(plain, "control")

    def _look_for_refusal(self, failed: Observation) -> None:
        """Ask what can show that the linker or the machine refuses a value."""
        if failed in self.reading.lost or failed.outcome.timed_out:
            return
        values = without(values_of(failed), *CONTROLS)
        if not is_crash(failed.outcome):
            for name, value in values.items():
                self._ask_trivial_link(name, value)
        if failed not in self.reading.lost:
            self.link.ask_machine(failed.mix)
        for name, value in values.items() if not is_crash(failed.outcome) else ():
            if failed not in self.reading.lost and (
                name in MAY_NOT_FIT or self._has_flags(name, value)
            ):
                self._try_alone(name, value)

    def _has_flags(self, name: str, value: str) -> bool:
        flags = self.link.flags({name: value})
        return bool(flags) and (name == Threads.name or flags != self.link.flags({}))

    def _ask_trivial_link(self, name: str, value: str) -> None:
        if (name, value) not in self._asked and self._has_flags(name, value):
            self._asked.add((name, value))
            self.link.ask_trivial_link(name, value)
            if Threads.name in self.reading.unusable:
                self.link.drop_thread_flag()

    def _try_alone(self, name: str, value: str) -> None:
        alone, calls = (
            {} if subject_of(name, value) == name else {name: value},
            self.log.observations,
        )
        for _ in range(TRIES_FOR_PROOF - sum(each.key == mix_key(alone) for each in calls)):
            links = (each for each in calls if not is_question(each.mix) and self._ends_well(each))
            if any(values_of(each).get(name) == value for each in links):
                return
            self._link(alone, "control")
        if Threads.name in self.reading.unusable:
            self.link.drop_thread_flag()

    def links(self, mix: Mix) -> int:
        return len(self.reading.links(mix))

    def count(self, site: Site, mix: Mix) -> Count:
        return self.reading.count(site, mix)

    def shows(self, site: Site, seen: Observation | None) -> bool:
        return bool(seen and self.reading.sites.shows(site, seen))

    def can_schedule(self) -> bool:
        return bool(self.usable({Scheduling.name: EXPLORED}))

    def limit(self, why: str) -> None:
        self.log.lose(LossKind.LIMIT, why=why)
