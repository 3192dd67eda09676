"""One link of a case: its plan, and then the explanation of the faults that fall to it."""

from collections import defaultdict
from collections.abc import Collection
from functools import cached_property

from linkdet.findings.advice import Adviser
from linkdet.findings.describe import Explained, describe, identity, together
from linkdet.findings.leads.clues import add_leads
from linkdet.findings.leads.hunks import hunks_that_ran
from linkdet.findings.leads.links import Traced, trace_change
from linkdet.findings.writer import writer_of
from linkdet.linkers.identify import Linker
from linkdet.plan.claims import FaultKind, kind_of_fault
from linkdet.plan.history import History
from linkdet.plan.link_plan import LinkPlan
from linkdet.races.history import RealHistory
from linkdet.races.order import trace_order
from linkdet.races.race import Race, trace_race
from linkdet.races.stored import replay_in, try_same_pauses
from linkdet.reach.measure import LinkReach
from linkdet.reach.pauses import Pauses
from linkdet.reach.record import ReachRecord
from linkdet.report.model import Source
from linkdet.verdict.faults import Ruling
from linkdet.verdict.hits import Site
from linkdet.verdict.observation import MixKey
from linkdet.verdict.reading import Fault

# Of one kind of fault, a case explains so many that differ in their symbols.
_MOST_OF_A_KIND = 3


class Choice:
    """Which of a case's faults are explained. Its links share one."""

    def __init__(self, elsewhere: Collection[FaultKind]) -> None:
        self._elsewhere = elsewhere
        self._keys: defaultdict[FaultKind, set[str]] = defaultdict(set)

    def takes(self, kind: FaultKind, key: str) -> bool:
        keys = self._keys[kind]
        if kind in self._elsewhere or key in keys or len(keys) == _MOST_OF_A_KIND:
            return False
        keys.add(key)
        return True


class LinkCheck:
    def __init__(self, history: RealHistory, plan: LinkPlan, baseline: Linker | None) -> None:
        self.history, self.plan = history, plan
        self.reach = LinkReach()
        self.adviser = Adviser(history)
        self.pauses: Pauses | None = None
        self.record: ReachRecord | None = None
        self._chosen: list[Site] = []
        self._races: dict[tuple[Site, MixKey], Race | None] = {}
        self._writers: dict[tuple[Site, MixKey], Source | None] = {}
        self._changes: dict[tuple[Site, MixKey], Traced | None] = {}
        if baseline:
            plan.compare_with(
                lambda: RealHistory(history.relinker.for_linker(baseline)), self._try_same_pauses
            )

    def _try_same_pauses(self, fault: Fault, old: History, cuts_down: bool) -> None:
        assert isinstance(old, RealHistory)
        if not cuts_down:
            replay_in(old, self.history, fault)
        elif race := self._race(fault):
            try_same_pauses(self.history, old, fault.site, race)

    def _race(self, fault: Fault) -> Race | None:
        if identity(fault) not in self._races:
            self._races[identity(fault)] = trace_race(self.history, fault)
        return self._races[identity(fault)]

    def kind_of(self, ruling: Ruling) -> FaultKind:
        return kind_of_fault(ruling, self.history.log.facts.tool)

    def choose(self, choice: Choice) -> bool:
        """Return whether any fault of this link is to be explained."""
        for first, *rest in together(self.plan.rulings()):
            is_new = not any(self.is_chosen(each.fault) for each in (first, *rest))
            if (
                not first.excuse
                and choice.takes(self.kind_of(first), first.fault.site.key)
                and is_new
            ):
                self._chosen.append(first.fault.site)
        return bool(self._chosen)

    def is_chosen(self, fault: Fault) -> bool:
        return any(site.is_same(fault.site) for site in self._chosen)

    def explain(self, choice: Choice, look_behind: bool) -> None:
        chosen = 0
        # Narrowing one trigger may bring another fault to light.
        while chosen < (chosen := len(self._chosen)):
            self.plan.explain(self.is_chosen, look_behind)
            self.choose(choice)
        for group in together(self.plan.rulings()):
            if any(self.is_chosen(each.fault) for each in group):
                if order := trace_order(self.history, fault := group[0].fault):
                    self._races[identity(fault)] = order
                self._race(fault)
                explained = describe(self.history, group, self._races)
                self._writers[identity(fault)] = writer_of(self.history.relinker, explained)
                if self.record and self.record.diff:
                    traced = trace_change(self.record, self.history, explained)
                    self._changes[identity(fault)] = traced
        self.plan.settle()

    def try_remedies(self) -> None:
        for group in together(self.plan.rulings()):
            self.adviser.try_for_faults([each.fault for each in group])
        self.adviser.try_for_notices()

    def describe(self, rulings: list[Ruling]) -> Explained:
        """This links nothing, so it also serves after an interruption."""
        explained = describe(self.history, rulings, self._races)
        explained.finding.advice = self.adviser.on_faults(explained.faults)
        faults = [*map(identity, explained.faults)]
        if found := next(filter(None, map(self._writers.get, faults)), None):
            source = explained.finding.source = explained.finding.source or Source()
            source.wrote, source.unwritten = found.wrote, found.unwritten
        if not (explained.finding.excused or explained.finding.tool):
            traced = next(filter(None, map(self._changes.get, faults)), None)
            add_leads(explained.finding, *(traced or self._surveyed))
        return explained

    @cached_property
    def _surveyed(self) -> Traced:
        """For the faults that get no links of their own here."""
        if not self.record:
            return Traced([])
        visited = (visit[:2] for _, trace in self.reach.surveys[:1] for visit in trace.visits)
        return Traced(hunks_that_ran(self.record, self.reach.ran_lines, visited))
