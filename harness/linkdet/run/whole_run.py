"""A whole run: the floor of every link, then more relinks, then one explanation of each fault."""

import contextlib
import math
import time
from collections.abc import Callable, Iterator

from msgspec.structs import replace

from linkdet.cases.case import Case
from linkdet.cases.target import target_for
from linkdet.plan import allocator
from linkdet.plan.allocator import Demand
from linkdet.plan.claims import Claims
from linkdet.reach.measure import CASES_UNDER_CONDITIONS
from linkdet.reach.summary import changed_functions
from linkdet.report.conclusion import verdict_of
from linkdet.report.coverage_text import is_clean, some_names
from linkdet.report.losses import Loss, LossKind
from linkdet.report.model import CaseResult, Report
from linkdet.run.case import Checked, Floor, not_checked, unfinished
from linkdet.run.larger import are_enough, larger_cases
from linkdet.run.pool import open_pool
from linkdet.run.reporting import finish_report
from linkdet.run.session import Session
from linkdet.run.worker import Begin, Explain, Job, More
from linkdet.system.errors import CaseSkipped, Interrupted, LinkdetError
from linkdet.system.text import one_line, plural
from linkdet.system.version import SUITE

# After this many cases in a row whose first link hangs, the rest would only cost their timeouts.
_MOST_HANGS = 4
# Among more recorded links than this, one that is the same as another is not repeated.
_MANY = 50
_SECONDS_BETWEEN_SAVES = 5
_TWIN = Loss(LossKind.LIMIT, why="a link that several tests make was checked once")


def run_cases(
    session: Session,
    cases: list[Case],
    report: Report,
    on_result: Callable[[CaseResult], None] = lambda _result: None,
    on_wait: Callable[[list[Case]], None] = lambda _running: None,
    on_save: Callable[[Report], None] = lambda _report: None,
) -> None:
    """Fill and finish `report`. An interruption ends up in it, with the findings so far."""
    if not session.expectations.has_adopted(SUITE):
        cases = [case.as_of(session.options.config.adopted) for case in cases]
    _Run(session, report, on_result, on_wait, on_save).check(cases)


class _Run:
    def __init__(
        self,
        session: Session,
        report: Report,
        on_result: Callable[[CaseResult], None],
        on_wait: Callable[[list[Case]], None],
        on_save: Callable[[Report], None],
    ) -> None:
        self._session, self._report = session, report
        self._on_result, self._on_wait, self._on_save = on_result, on_wait, on_save
        self._checked: dict[str, Checked] = {}
        # The cases that a worker keeps ready, and those whose results are not final yet.
        self._kept: dict[str, Case] = {}
        self._unsaid: set[str] = set()
        self._demands: list[Demand] = []
        self._claims = Claims()
        self._hangs = 0
        self._saved_at, self._is_unsaved = -math.inf, False

    def check(self, cases: list[Case]) -> None:
        started, error = time.monotonic(), None
        if deadline := self._session.options.deadline:
            deadline.stop_alarm()
        with open_pool(self._session, self._add, self._wait) as self._pool:
            try:
                self._floors(cases)
                self._larger(cases)
                self._more()
                self._explain()
            except (Interrupted, LinkdetError) as stop:
                error = str(stop)
                self._pool.stop()
                self._pool.resume([])
                self._explain()
        self._say(sorted(self._unsaid, key=lambda name: name not in self._claims.cases))
        if not error:
            self._account_for_the_rest(cases)
        self._report.cases = [checked.result for checked in self._checked.values()]
        self._report.seconds = round(time.monotonic() - started, 3)
        used = frozenset().union(*(checked.allowances for checked in self._checked.values()))
        finish_report(self._session, self._report, used, error)

    def _floors(self, cases: list[Case]) -> None:
        options = self._session.options
        recorded = sum(bool(case.spec.recorded) for case in cases)
        is_many = recorded > _MANY and not options.relinks
        twins = [
            case for case in cases if is_many and case.spec.recorded and case.spec.recorded.same_as
        ]
        relinks = allocator.recorded_floor(recorded - len(twins))
        later = {case.name for case in twins}
        self._pool.begin(self._jobs([case for case in cases if case.name not in later], relinks))
        unlike = (case for case in twins if not self._passed_as_twin(case))
        self._pool.begin(Begin(case, Floor(relinks)) for case in unlike)

    def _jobs(self, cases: list[Case], recorded_floor: int | None) -> Iterator[Begin]:
        options, efforts = self._session.options, {c.name: self._effort_of(c) for c in cases}
        # Long ones first, so that no core idles at the end. The very first runs alone for a while.
        queue = sorted(cases, key=lambda case: -efforts[case.name])
        if applying := sum(map(bool, efforts.values())):
            queue.insert(0, queue.pop(min(range(applying), key=lambda at: efforts[queue[at].name])))
        left, end = sum(efforts.values()), time.monotonic() + (options.budget or 0)
        if options.deadline:
            # Half of the time stays free for the floors.
            end = min(end, (time.monotonic() + options.deadline.links_end_at) / 2)
        for place, case in enumerate(queue):
            if self._hangs >= _MOST_HANGS:
                return
            share = min(options.jobs * efforts[case.name] / max(left, 1e-9), 1)
            left -= efforts[case.name]
            relinks = recorded_floor if case.spec.recorded else None
            seconds = max(end - time.monotonic(), 0) * share
            yield Begin(case, Floor(relinks, seconds, place < CASES_UNDER_CONDITIONS))

    def _effort_of(self, case: Case) -> float:
        with contextlib.suppress(CaseSkipped):
            target_for(case, self._session.linker)
            return case.spec.effort
        return 0.0

    def _passed_as_twin(self, case: Case) -> bool:
        recorded = case.spec.recorded
        twin = self._checked.get(recorded.same_as or "") if recorded else None
        if not (
            recorded and twin and twin.result.status == "deterministic" and not twin.result.findings
        ):
            return False
        if coverage := twin.result.coverage:
            caps = [*coverage.caps, _TWIN.why]
            coverage = replace(coverage, relinks=0, concurrent=0, conditions={}, caps=caps)
        result = replace(
            twin.result,
            name=one_line(case.name),
            links=0,
            seconds=0.0,
            notes=[*recorded.changes, f"checked as {twin.result.name}, which is the same link"],
            coverage=coverage,
            losses=[*twin.result.losses, _TWIN],
            location=case.location(),
        )
        self._checked[case.name] = Checked(result)
        self._on_result(result)
        return True

    def _larger(self, cases: list[Case]) -> None:
        if not (record := self._session.reach):
            return
        changed, most = changed_functions(record), allocator.larger_cases(self._floor_links())
        # A known fault would show at the larger size too, where proving its excuse takes minutes.
        contacts = {
            name: checked.contact
            for name, checked in self._checked.items()
            if is_clean(checked.result)
        }
        is_red = verdict_of([each.result for each in self._checked.values()]) == "divergent"
        larger = [] if is_red else larger_cases(changed, cases, contacts, most)
        lines = frozenset((each.file, line) for each in changed for line in each.unreached_lines)
        # Two at a time, however many workers there are.
        while (pair := larger[:2]) and not self._pool.is_stopped:
            record.enlarged += (one_line(case.name) for case in pair)
            self._pool.begin(Begin(case, Floor(only_for=lines)) for case in pair)
            kept = [self._checked[case.name].result for case in pair if case.name in self._checked]
            larger = [] if are_enough(kept) else larger[2:]

    def _floor_links(self) -> int:
        coverages = (checked.result.coverage for checked in self._checked.values())
        return sum(coverage.relinks for coverage in coverages if coverage)

    def _more(self) -> None:
        self._claims.close()
        extra = allocator.extra_relinks(self._demands, self._floor_links())
        self._pool.resume(
            More(self._kept[name], relinks) for name, relinks in extra.items() if relinks
        )

    def _explain(self) -> None:
        self._demands = []
        self._close_needless()
        jobs = (Explain(case, self._claims.of_others(name)) for name, case in self._kept.items())
        self._pool.resume(sorted(jobs, key=lambda job: job.case.name))

    def _add(self, job: Job, answer: Checked | Loss) -> None:
        name = job.case.name
        checked = answer if isinstance(answer, Checked) else self._without_answer(job.case, answer)
        self._checked[name] = checked
        self._unsaid.add(name)
        self._is_unsaved |= bool(checked.result.findings)
        if isinstance(job, Begin):
            self._kept[name] = job.case
            self._count_hangs(checked.result)
        if isinstance(job, Explain) or isinstance(answer, Loss):
            self._close(name)
        else:
            self._claims.add(checked.bids)
        others = [demand for demand in self._demands if demand.case != name]
        self._demands = allocator.most_deserving(
            [*others, *filter(None, [checked.demand])], self._session.seed
        )
        self._close_needless()

    def _without_answer(self, case: Case, why: Loss) -> Checked:
        """What the case's earlier steps have shown stays."""
        earlier = self._checked.get(case.name)
        if earlier and why.kind is LossKind.UNFINISHED:
            return earlier._replace(demand=None)
        lost = not_checked(self._session, case, why)
        findings = earlier.result.findings if earlier else []
        return lost._replace(result=replace(lost.result, findings=findings))

    def _count_hangs(self, result: CaseResult) -> None:
        if result.status != "skipped":
            has_hung = any(loss.kind is LossKind.HUNG for loss in result.losses)
            self._hangs = self._hangs + 1 if has_hung else 0

    def _close_needless(self) -> None:
        needed = self._claims.cases | {demand.case for demand in self._demands}
        for name in self._kept.keys() - needed:
            self._close(name)

    def _close(self, name: str) -> None:
        del self._kept[name]
        self._pool.close_case(name)
        # A fault is shown in full once, and before the other cases that have it.
        if not self._checked[name].unexplained or name in self._claims.cases:
            self._say([name])

    def _say(self, names: list[str]) -> None:
        for name in names:
            self._unsaid.remove(name)
            checked = self._checked[name]
            for place, kind in checked.unexplained.items():
                where = one_line(self._claims.case_of(kind) or name)
                note = f"each kind of fault is explained once, and this kind in {where}"
                checked.result.findings[place].notes.append(note)
            self._on_result(checked.result)

    def _account_for_the_rest(self, cases: list[Case]) -> None:
        why = "the deadline came before this case"
        if self._hangs >= _MOST_HANGS:
            why = f"not tried: the linker hung on {_MOST_HANGS} cases in a row"
        for case in (case for case in cases if case.name not in self._checked):
            self._checked[case.name] = not_checked(self._session, case, unfinished(why))
        left = [
            each.result.name
            for each in self._checked.values()
            if any(loss.kind is LossKind.UNFINISHED for loss in each.result.losses)
        ]
        if left:
            self._report.warnings.append(
                f"{plural(len(left), 'case')} left: {some_names(left, 10)}"
            )

    def _wait(self, running: list[Case]) -> None:
        self._report.cases = [checked.result for checked in self._checked.values()]
        # So that even SIGKILL loses little.
        if self._is_unsaved and time.monotonic() > self._saved_at + _SECONDS_BETWEEN_SAVES:
            self._on_save(self._report)
            self._saved_at, self._is_unsaved = time.monotonic(), False
        self._on_wait(running)
