"""One case in its three steps: its floor, any more relinks, and the explanation of its faults.

Whatever goes wrong in a step goes into the case's log. After each, the whole log is judged anew.
"""

import contextlib
import itertools
import time
import traceback
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from typing import NamedTuple, ParamSpec

from linkdet.bundle.write import save_bundle
from linkdet.capture.link import Link
from linkdet.cases.case import Case
from linkdet.cases.saved.own_call import own_call
from linkdet.cases.spec import listed
from linkdet.cases.spec_file import SPEC_NAME
from linkdet.cases.workspace import Workspace
from linkdet.findings.describe import Explained, describe, mask_notices, together
from linkdet.findings.result import case_result
from linkdet.plan import allocator
from linkdet.plan.allocator import Demand
from linkdet.plan.claims import Bid, FaultKind, bid_for, kind_of_fault
from linkdet.plan.larger import Contact
from linkdet.plan.link_plan import LinkPlan
from linkdet.races.history import RealHistory
from linkdet.reach.measure import measure
from linkdet.reach.pauses import Pauses
from linkdet.relink.relinker import Relinker
from linkdet.relink.stage import Stage
from linkdet.report.losses import Loss, LossKind
from linkdet.report.model import CaseResult, Finding
from linkdet.run.deadline import Brake, Stopped
from linkdet.run.larger import Lines, needs_floor
from linkdet.run.link_check import Choice, LinkCheck
from linkdet.run.linking import ENDS_A_CASE, Linking, loss_of
from linkdet.run.session import Session
from linkdet.system.errors import CaseSkipped, LinkdetError
from linkdet.system.folders import scratch_folder
from linkdet.system.text import one_line
from linkdet.verdict.judge import judge
from linkdet.verdict.log import CaseLog

_CUT_SHORT = "the run was stopped before this case had its further relinks and its explanations"
_FEWER = "with so many links, some got fewer relinks than usual; --budget buys more"
_SLOW = "a slow link gets only the relinks that its test.toml asks for"
_ENOUGH = "a larger case was not relinked further once it had shown a failure"
_IN_VAIN = "a larger case was not relinked, as it runs none of the changed lines that were left"
_P = ParamSpec("_P")


class Floor(NamedTuple):
    """How a case begins."""

    # In place of a whole first round, for one of very many recorded links.
    relinks: int | None = None
    # With --budget: the time that it may go on for.
    seconds: float = 0.0
    # Whether to look at what runs under each condition, too.
    surveys_conditions: bool = False
    # For a case at a larger size: only a link that runs one of these changed lines gets a floor.
    only_for: Lines | None = None


class Checked(NamedTuple):
    """A case so far."""

    result: CaseResult
    # Its claim to more relinks, and its bid to explain each kind of its faults.
    demand: Demand | None = None
    bids: dict[FaultKind, Bid] = {}  # noqa: RUF012
    # For each finding that is not explained here, its place among them and its kind.
    unexplained: dict[int, FaultKind] = {}  # noqa: RUF012
    # The names of the allowances that excused something.
    allowances: frozenset[str] = frozenset()
    contact: Contact = Contact()


class CaseCheck:
    def __init__(self, session: Session, case: Case, brake: Brake | None = None) -> None:
        self._session, self._case, self._brake = session, case, brake or Brake()
        self._so_far = CaseResult(name=one_line(case.name), status="deterministic")
        profile = session.linker.profile.for_format(case.spec.format or "elf")
        self._log = CaseLog(
            name=one_line(case.grown_from or case.name),
            is_extra=bool(case.grown_from),
            bundled=case.bundled,
            since=case.spec.since if case.bundled and not case.generated else 0,
            is_experimental=case.bundled and profile.is_experimental,
        )
        self._histories: list[RealHistory] = []
        self._links: list[LinkCheck] = []
        self._in_stage: RealHistory | None = None
        self._has_floor = False
        self._contact = Contact()
        self._folders = contextlib.ExitStack()

    def close(self) -> None:
        self._folders.close()

    def begin(self, floor: Floor, on_route: Callable[[], None] = lambda: None) -> Checked:
        """`on_route` is called once it is known how requests get to the linker."""
        self._step(self._begin, floor, on_route)
        return self._checked(may_go_on=True)

    def more(self, relinks: int) -> Checked:
        self._step(self._more, relinks)
        return self._checked()

    def explain(self, elsewhere: Collection[FaultKind] = ()) -> Checked:
        """Explain its faults, but for the kinds that other cases explain."""
        choice = Choice(elsewhere)
        chosen = [link for link in self._links if link.choose(choice)]
        if not self._log.stop:
            self._step(self._explain, chosen, choice)
        return self._checked(with_bundles=True)

    def _step(self, work: Callable[_P, None], *args: _P.args, **options: _P.kwargs) -> None:
        log, started = self._log, time.monotonic()
        try:
            with self._brake.linking():
                work(*args, **options)
        except Stopped:
            if self._has_floor:
                log.losses.append(Loss(LossKind.LIMIT, why=_CUT_SHORT))
            else:
                log.stop = log.stop or unfinished("the run was stopped before its links were done")
        except ENDS_A_CASE as error:
            log.stop = log.stop or loss_of(error)
        except Exception as error:
            log.stop = log.stop or internal_error(error)
        self._so_far.seconds = round(self._so_far.seconds + time.monotonic() - started, 3)

    @contextlib.contextmanager
    def _staged(self, link: LinkCheck) -> Iterator[None]:
        """The links of a case take turns in one folder."""
        self._restore(link.history)
        yield
        link.history.relinker.check_inputs()
        link.try_remedies()

    def _restore(self, history: RealHistory) -> None:
        if self._in_stage is not history:
            history.relinker.stage.restore()
            self._in_stage = history

    def _begin(self, floor: Floor, on_route: Callable[[], None]) -> None:
        session, case, log = self._session, self._case, self._log
        until = time.monotonic() + floor.seconds
        self._so_far.location = case.location()
        scratch = self._folders.enter_context(scratch_folder(session.scratch))
        log.reported, log.losses = self._so_far.findings, self._so_far.losses
        workspace = Linking(session, case, log, scratch).link(self._so_far)
        log.second_hand = workspace.fallback_findings
        if not case.spec.determinism:
            raise CaseSkipped("it links as expected, but its test.toml says not to relink it")
        relinks = session.options.relinks or case.spec.relinks or floor.relinks
        if relinks and not session.options.relinks:
            log.losses.append(Loss(LossKind.LIMIT, why=_SLOW if case.spec.relinks else _FEWER))
        for done, call in enumerate(workspace.links):
            link = self._start(workspace, call, floor)
            on_route()
            with self._staged(link):
                is_due = floor.only_for is None or needs_floor(link, floor.only_for)
                link.plan.floor(relinks if is_due else 0)
                if link.pauses and is_due:
                    is_fixed = session.options.relinks or link.plan.is_red
                    link.pauses.end_floor(0 if is_fixed else allocator.PAUSING_LINKS)
                self._has_floor = done + 1 == len(workspace.links)
                link.plan.settle()
                if session.options.is_for_init:
                    link.plan.every_value()
                    link.plan.narrow_new()
                if floor.seconds and not link.plan.is_red:
                    _soak(link.plan, (until - time.monotonic()) / (len(workspace.links) - done))
                    if link.pauses:
                        link.pauses.count_later()
            if case.grown_from and link.plan.is_red:
                log.losses.append(Loss(LossKind.LIMIT, why=_ENOUGH))
                break
            if not is_due:
                log.losses.append(Loss(LossKind.LIMIT, why=_IN_VAIN))

    def _more(self, relinks: int) -> None:
        for link in filter(self._is_worth_more, self._links):
            with self._staged(link):
                with link.pauses.aiming_at_the_rest() if link.pauses else contextlib.nullcontext():
                    link.plan.more(range(relinks))
                link.plan.settle()

    def _explain(self, links: list[LinkCheck], choice: Choice) -> None:
        for link in links:
            with self._staged(link):
                link.explain(choice, look_behind=not self._session.options.relinks)

    def _start(self, workspace: Workspace, call: Link, floor: Floor) -> LinkCheck:
        session, options, spec = self._session, self._session.options, workspace.case.spec
        switches = [*listed(options.config.vary), *listed(spec.vary), *options.vary]
        try:
            on = session.catalogue.enabled(switches)
        except LinkdetError as error:
            raise LinkdetError(f"{self._case.folder / SPEC_NAME}: key `vary`: {error}") from None
        tool = workspace.recorder.tools[call.tool] if call.tool else None
        stage = Stage(workspace.stage, workspace.recorder.pristine, call, spec.env)
        folder = workspace.private / f"relinks-{len(self._histories)}"
        linker = session.identify(tool) if tool else session.linker
        history = RealHistory(Relinker(session, linker, stage, folder, spec.timeout, on))
        self._histories.append(history)
        self._log.links.append(history.log)
        self._in_stage = history
        history.start()
        if self._case.grown_from:
            facts = history.log.facts
            history.log.facts = replace(
                facts, cost=max(facts.cost, allocator.COST_OF_A_LARGER_LINK)
            )
        if own := own_call(self._case, linker.sha256):
            history.relinker.add_own_call(own)
        is_thrifty = not (options.relinks or options.budget)
        plan = LinkPlan(
            history,
            session.catalogue,
            session.expectations,
            self._log,
            session.seed,
            is_thrifty,
        )
        self._links.append(link := LinkCheck(history, plan, session.baseline))
        if session.reach:
            link.reach = measure(session.reach, history, floor.surveys_conditions)
            link.record = session.reach
            link.pauses = Pauses(session.reach, history, link.reach)
            self._contact = self._contact.joined(link.reach.contact)
        return link

    def _is_worth_more(self, link: LinkCheck) -> bool:
        return link.plan.is_worth_more and allocator.is_worth_more(link.history.log.facts.cost)

    def _demand(self) -> Demand | None:
        options, spec = self._session.options, self._case.spec
        if self._log.stop or options.relinks or options.budget or spec.relinks:
            return None
        cost = sum(each.history.log.facts.cost for each in filter(self._is_worth_more, self._links))
        runs_changed_code = bool(self._contact.functions)
        return Demand(self._case.name, spec.effort, cost, runs_changed_code) if cost else None

    def _checked(self, may_go_on: bool = False, with_bundles: bool = False) -> Checked:
        judgement = judge(self._log, self._session.expectations)
        findings: list[Finding] = []
        checked = Checked(self._so_far, self._demand() if may_go_on else None, {}, {})
        for history, judged in zip(self._histories, judgement.links, strict=True):
            link = next((each for each in self._links if each.history is history), None)
            history.read_anew(judged.reading)
            for group in together(judged.rulings):
                # Explaining a difference reads the link's inputs.
                with contextlib.suppress(*ENDS_A_CASE):
                    self._restore(history)
                explained = link.describe(group) if link else describe(history, group, {})
                findings.append(explained.finding)
                if group[0].excuse:
                    continue
                kind = kind_of_fault(group[0], history.log.facts.tool)
                bid = bid_for(group[0], history.log.facts.cost, self._case.name)
                checked.bids[kind] = min(bid, checked.bids.get(kind, bid))
                if with_bundles and link and any(map(link.is_chosen, explained.faults)):
                    self._save_bundle(history, explained)
                else:
                    checked.unexplained[len(judgement.reported) + len(findings) - 1] = kind
            for notice in mask_notices(history):
                notice.advice = link.adviser.on_notice(notice) if link else None
                findings.append(notice)
        used = frozenset(entry.name for entry in judgement.allowances)
        return checked._replace(
            result=case_result(self._so_far, judgement, findings),
            allowances=used,
            contact=self._contact,
        )

    def _save_bundle(self, history: RealHistory, explained: Explained) -> None:
        if out := self._session.out:
            # Finding the sources compiles the case again.
            save_bundle(out, history, self._case, explained, with_origin=not self._brake.is_pulled)


def _soak(plan: LinkPlan, seconds: float) -> None:
    until = time.monotonic() + seconds
    plan.more(itertools.takewhile(lambda _: time.monotonic() < until, itertools.count()))
    plan.settle()


def unfinished(why: str) -> Loss:
    return Loss(LossKind.UNFINISHED, why=why)


def internal_error(error: Exception) -> Loss:
    """One case's trouble must not cost the other cases' findings."""
    place = traceback.extract_tb(error.__traceback__)[-1]
    where = f"{place.filename.rpartition('/')[2]}:{place.lineno}"
    why = f"a bug in linkdet, please report it: {one_line(repr(error))} at {where}"
    return Loss(LossKind.ERROR, why=why)


def not_checked(session: Session, case: Case, stop: Loss) -> Checked:
    """For a case of which no worker has told."""
    so_far = CaseResult(name=one_line(case.name), status="error")
    log = CaseLog(name=so_far.name, bundled=case.bundled, is_extra=bool(case.grown_from), stop=stop)
    return Checked(case_result(so_far, judge(log, session.expectations), []))


def check_case(
    session: Session,
    case: Case,
    extra: int | None = None,
    elsewhere: Collection[FaultKind] = (),
    brake: Brake | None = None,
) -> Checked:
    """All three steps. By default it gets the further relinks that it would if it ran alone."""
    with contextlib.closing(CaseCheck(session, case, brake)) as check:
        checked = check.begin(Floor())
        if demand := checked.demand:
            checked = check.more(
                allocator.extra_relinks([demand], 0)[case.name] if extra is None else extra
            )
        return check.explain(elsewhere) if checked.bids else checked
