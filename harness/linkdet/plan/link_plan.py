"""The links of one link: its floor, any more that it is given, and those that explain a fault."""

import itertools
from collections.abc import Callable, Iterable, Iterator

from linkdet.conditions.base import Mix, without
from linkdet.conditions.build import Build, build_mixes
from linkdet.conditions.catalogue import Catalogue
from linkdet.conditions.clock import Clock
from linkdet.conditions.heap import Heap
from linkdet.conditions.machine import without_answers
from linkdet.conditions.schedule import with_longer_delays
from linkdet.conditions.stale_output import StaleOutput
from linkdet.plan import allocator
from linkdet.plan.baseline import Baseline, SamePauses
from linkdet.plan.blame import Blame, questions_behind
from linkdet.plan.command_line import CommandLine
from linkdet.plan.history import History
from linkdet.plan.rotation import Rotation
from linkdet.report.faults import RACE_CONDITIONS
from linkdet.verdict.baseline import Age, as_relink
from linkdet.verdict.expectations import Expectations
from linkdet.verdict.faults import Ruling, allowances_for, excuses_by_design, rule
from linkdet.verdict.log import CaseLog
from linkdet.verdict.observation import CRASH, HANG, STILL, CallPurpose, is_question, mix_key
from linkdet.verdict.reading import Fault
from linkdet.verdict.statistics import may_be_clearly_above

# Relinks without a known fault's trigger, to find a second fault at the same site.
_SECOND_LOOK = 15
# Links that tell whether an allowed fault has become more frequent: in a round, and in all.
_RATE_ROUND, _RATE_LINKS = 24, 240
# These conditions write garbage in proportion to the link, which is slow from this output size on.
_FILLING, _LARGE_OUTPUT = (Heap.name, StaleOutput.name), 32 << 20
# Each delay costs CPU, so a link that costs more than this gets longer ones, and not more.
_COST_OF_USUAL_DELAYS = 8
_CRASHES = "the values under which a link crashes or hangs were left out of later mixes"
_LESS_FILLING = (
    "links with large outputs got `heap` and `stale-output` less often; --budget gives more"
)


class LinkPlan:
    def __init__(
        self,
        history: History,
        catalogue: Catalogue,
        expectations: Expectations,
        case: CaseLog,
        seed: int,
        is_thrifty: bool = True,
    ) -> None:
        """`history` has been started. A thrifty plan keeps a large link near its bare cost."""
        self.history, self._catalogue = history, catalogue
        self._expectations, self._case, self._seed = expectations, case, f"{seed} {case.name}"
        self._values = {name: values for name, values in history.link.values.items() if values}
        self._values.pop(Build.name, None)
        outputs = history.reading.links({})[0].outputs.values()
        is_large = is_thrifty and sum(content.size for content in outputs) > _LARGE_OUTPUT
        if is_large and self._values.keys() & _FILLING:
            history.limit(_LESS_FILLING)
        self._rotation = Rotation(self._values, self._seed, _FILLING if is_large else ())
        self._stream = self._rotation.stream(lambda: history.threaded)
        self._stretch = round(history.log.facts.cost / _COST_OF_USUAL_DELAYS) * is_thrifty
        self._command_line = CommandLine(history)
        self._baseline: Baseline | None = None
        self._blame_links = allocator.blame_links(history.log.facts.cost)
        self._rate_links = _RATE_LINKS / history.log.facts.cost
        # The steps that have been taken, so that none is repeated for the same fault.
        self._done: set[tuple[object, ...]] = set()

    def compare_with(
        self, open_old: Callable[[], History], same_pauses: SamePauses = lambda *_: None
    ) -> None:
        recipes = self._rotation.recipes()
        self._baseline = Baseline(self.history, open_old, recipes, self._seed, same_pauses)

    def rulings(self) -> list[Ruling]:
        new, old = self.history.reading, self._baseline.reading if self._baseline else None
        return [rule(fault, self._case, new, old, self._expectations) for fault in new.faults]

    @property
    def is_red(self) -> bool:
        return any(ruling.level == "failure" for ruling in self.rulings())

    @property
    def is_worth_more(self) -> bool:
        """More relinks may show a race, or a rarer fault behind a known one."""
        return bool(self.history.threaded or self.history.faults) and not self.is_red

    def floor(self, relinks: int | None = None) -> None:
        """Do the relinks that every link gets: `relinks` of them, or a whole first round."""

        def is_due(done: int) -> bool:
            if relinks is None:
                return not self._rotation.has_covered(done, self.history.threaded)
            return done < relinks

        self._link(build_mixes(self.history.link.values), "planned")
        turns = itertools.takewhile(is_due, itertools.count())
        self._link((next(self._stream) for _ in turns), "planned")

    def every_value(self) -> None:
        """Try each value that no relink had, so that every refusal is known."""
        tried = {item for each in self.history.log.observations for item in each.mix.items()}
        values = ((name, value) for name, values in self._values.items() for value in values)
        self._link({name: value} for name, value in values if (name, value) not in tried)

    def more(self, turns: Iterable[object]) -> None:
        """A relink for each turn, until one brings a failure."""
        for _, mix in zip(turns, self._stream, strict=False):
            known = len(self.history.faults)
            self._link([mix], "planned")
            if len(self.history.faults) > known:
                self.settle()
                if self.is_red:
                    return

    def _link(self, mixes: Iterable[Mix], purpose: CallPurpose = "relink") -> None:
        for mix in (with_longer_delays(each, self._stretch) for each in mixes):
            # A link that fails shows nothing else, so what remains of its mix is done again.
            while (
                seen := self.history.relink_what_works(mix := self._without_crashes(mix), purpose)
            ) and any(hit.site.output == CRASH for hit in self.history.reading.sites.hits_of(seen)):
                self._for_each("sketch", lambda fault: fault.site.output == CRASH, Blame.sketch)
                if self._without_crashes(mix) == mix:
                    break

    def _without_crashes(self, mix: Mix) -> Mix:
        """Leave out what makes a link sure to fail, or lets it hang."""
        if not self.history.reading.has_crashed:
            return mix
        for fault in (each for each in self.history.faults if each.site.output == CRASH):
            trigger, hangs = fault.trigger, fault.site.key == HANG
            same_values = trigger.narrowed and trigger.mix and trigger.mix.items() <= mix.items()
            if same_values and (hangs or not trigger.by_chance):
                mix = without(mix, *trigger.mix)
                self.history.limit(_CRASHES)
        return mix

    def settle(self) -> None:
        """Do the links that the verdict needs: those that prove an excuse, or look behind one."""
        self._prove_excuses()
        # An excuse holds only if nothing shows at its site without its trigger.
        if self._second_look([each.fault for each in self.rulings() if each.excuse]):
            self._prove_excuses()
        while self._rate_links > 0 and any(map(self._may_have_risen, self.rulings())):
            self._rate_links -= _RATE_ROUND
            self._link(itertools.islice(self._stream, _RATE_ROUND), "planned")
            self._prove_excuses()
        if self._baseline:
            for ruling in (each for each in self.rulings() if each.age is Age.OLD):
                self._baseline.ask_about_values(ruling.fault)
            self._baseline.ask_about_refusals()
            self._prove_excuses()

    def _may_have_risen(self, ruling: Ruling) -> bool:
        if not (ruling.excuse and ruling.allowances) or ruling.age:
            return False
        rate = max(entry.rate or 1 for entry in ruling.allowances)
        return may_be_clearly_above(self.history.reading.frequency(ruling.fault), rate)

    def _prove_excuses(self) -> None:
        calls = 0
        # Each step may come across other faults.
        while calls < (calls := len(self.history.log.observations)):
            self._command_line.ask()
            self._for_each("sketch", lambda _fault: True, Blame.sketch)
            self._look_behind_questions()
            if baseline := self._baseline:
                for ruling in (each for each in self.rulings() if each.age is Age.UNKNOWN):
                    if self._is_first("mirror", ruling.fault):
                        baseline.mirror(ruling.fault)
            self._for_each("narrow", self._may_get_an_excuse, Blame.narrow)
            for ruling in self.rulings() if baseline else ():
                if baseline and ruling.age and ruling.age is not Age.OLD:
                    baseline.ask_about(ruling.fault)

    def _look_behind_questions(self) -> None:
        """Relink without the blamed questions: the same bytes may follow another one too."""
        history = self.history
        for fault in (each for each in history.faults if not each.trigger.by_chance):
            for part in fault.trigger.questions if self._blame_links >= 0 else ():
                known = questions_behind(history.reading, fault.site, part)
                for value in self._values.get(part, ()):
                    mix = {**as_relink(fault.trigger.mix), part: without_answers(value, known)}
                    if mix[part] and self._is_new_step(("behind", mix_key(mix))):
                        history.relink(mix)

    def _is_new_step(self, step: tuple[object, ...]) -> bool:
        is_new = step not in self._done
        self._done.add(step)
        return is_new

    def _may_get_an_excuse(self, fault: Fault) -> bool:
        """Whether narrowing may excuse the fault, by dropping a bystander from its trigger."""
        reading, baseline = self.history.reading, self._baseline
        old = baseline.reading if baseline else None
        ruling = rule(fault, self._case, reading, old, self._expectations)
        if ruling.excuse or ruling.allowances:
            return False
        allowances = allowances_for(fault, self._case.name, reading, self._expectations)
        by_design = (name in fault.trigger.mix for name, _ in excuses_by_design(fault, reading))
        # If every link shows it and none of the baseline's, a narrower trigger changes nothing.
        is_there = old and any(other.site.output == fault.site.output for other in old.faults)
        may_be_old = baseline and (is_there or fault.trigger.by_chance or fault.trigger.is_race)
        return bool(may_be_old or allowances or any(by_design))

    def narrow_new(self) -> None:
        """Narrow down the trigger of each fault that has no excuse."""
        new = [each.fault.site for each in self.rulings() if not each.excuse]
        self.explain(lambda fault: any(map(fault.site.is_same, new)), look_behind=False)

    def explain(self, is_wanted: Callable[[Fault], bool], look_behind: bool) -> None:
        self._for_each("narrow", is_wanted, Blame.narrow)
        if look_behind and self._second_look([*filter(is_wanted, self.history.faults)]):
            self._prove_excuses()
            self._for_each("narrow", is_wanted, Blame.narrow)
        self.settle()

    def _for_each(
        self, step: str, is_wanted: Callable[[Fault], bool], do: Callable[[Blame], None]
    ) -> None:
        history, calls = self.history, self.history.log.observations
        while fault := next((f for f in history.faults if self._is_due(step, f, is_wanted)), None):
            before, last = len(calls), fault.hits[-1].observation
            recipes = self._rotation.recipes()
            do(Blame(history, self._catalogue, fault, recipes, before + self._blame_links))
            self._blame_links -= len(calls) - before
            # Its trigger has changed, and it is still the same fault.
            for now in history.faults if len(calls) > before else ():
                if now.site.is_same(fault.site) and any(h.observation is last for h in now.hits):
                    self._is_first(step, now)
            if self._blame_links < 0:
                history.limit("it would take too many links to narrow down every trigger")
                return

    def _is_due(self, step: str, fault: Fault, is_wanted: Callable[[Fault], bool]) -> bool:
        if _identity(step, fault) in self._done or is_question(fault.trigger.mix):
            return False
        return self._blame_links >= 0 and is_wanted(fault) and self._is_first(step, fault)

    def _is_first(self, step: str, fault: Fault) -> bool:
        is_first = _identity(step, fault) not in self._done
        self._done.update(_identity(each, fault) for each in (step, "sketch"))
        return is_first

    def _second_look(self, faults: list[Fault]) -> bool:
        """One fault hides another at the same site, so go on without what triggers the first."""
        blamed = {name for fault in faults for name in fault.trigger.names} & self._values.keys()
        if blamed.intersection(RACE_CONDITIONS):
            blamed.update(RACE_CONDITIONS)
        if not (blamed and self._is_new_step(("second look", frozenset(blamed)))):
            return False
        still = STILL if Clock.name in blamed else {}
        self._link({**mix, **still} for mix in self._mixes_without(blamed, faults))
        return True

    def _mixes_without(self, blamed: set[str], faults: list[Fault]) -> Iterator[Mix]:
        # Of a part of `machine`, only the questions that were blamed must go.
        asked = [item for fault in faults for item in fault.trigger.questions.items()]
        remains = {
            part: [*filter(None, (without_answers(v, {q for _, q in asked}) for v in values))]
            for part, values in self._values.items()
            if part in dict(asked)
        }
        # Each in turn, as a second fault may need one of them; then all at once.
        sets = [{name} for name in sorted(blamed - {*RACE_CONDITIONS})] * (len(blamed) > 1)
        for left_out in [*sets, blamed]:
            rest = {name: v for name, v in self._values.items() if name not in left_out}
            rest |= {name: v for name, v in remains.items() if v and name in left_out}
            yield from itertools.islice(Rotation(rest, self._seed).stream(), _SECOND_LOOK)
        # A known backing says nothing about the others.
        for name in sorted(blamed - {*RACE_CONDITIONS, Clock.name}):
            yield from ({name: value} for value in self._values[name])


def _identity(step: str, fault: Fault) -> tuple[object, ...]:
    """What makes a step the same one. Until a trigger is narrowed, each new hit renews it."""
    return step, fault.site, fault.trigger.needs if fault.trigger.narrowed else len(fault.hits)
