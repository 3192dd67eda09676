"""Advice is a remedy that has been seen to work: the link was repeated with it, and did not differ.

A link with a remedy is another link. It has a log of its own, which decides nothing but the advice.
"""

import contextlib
from collections.abc import Callable, Sequence

from linkdet.conditions.base import Mix, without
from linkdet.conditions.clock import SHIFTS, Clock
from linkdet.conditions.schedule import Scheduling
from linkdet.findings.describe import identity, mask_notices
from linkdet.findings.remedies import Remedy, remedies
from linkdet.races.history import RealHistory
from linkdet.relink.relinker import Relinker
from linkdet.report.model import Finding
from linkdet.system.errors import CaseFailed, CaseSkipped, LinkdetError
from linkdet.verdict.baseline import as_relink
from linkdet.verdict.observation import CRASH, is_question
from linkdet.verdict.reading import Fault
from linkdet.verdict.statistics import links_to_rule_out

# A fault that needs more links than these to be ruled out is no matter of design.
_LEAST_LINKS, _MOST_LINKS = 2, 24
_DOUBT = 0.01
# Whether a fault is gone from the link that has a remedy.
_Test = Callable[[RealHistory], bool]


class Adviser:
    def __init__(self, history: RealHistory) -> None:
        self._history, self._stage = history, history.relinker.stage
        self._profile = history.relinker.linker.profile
        # None for a remedy that the linker refuses.
        self._trials: dict[Remedy, RealHistory | None] = {}
        self._advice: dict[object, str | None] = {}

    def on_faults(self, faults: Sequence[Fault]) -> str | None:
        return self._advice.get(identity(faults[0]))

    def on_notice(self, notice: Finding) -> str | None:
        return self._advice.get((notice.output, notice.key))

    def try_for_faults(self, faults: Sequence[Fault]) -> None:
        """Look for a remedy for the faults of one finding. It must end them all."""
        first = faults[0]
        if first.site.output != CRASH and not is_question(first.trigger.mix):
            keys = [each.site.key for each in faults]
            self._try(
                identity(first),
                keys,
                first.trigger.names,
                lambda trial: all(self._is_gone(each, faults, trial) for each in faults),
            )

    def try_for_notices(self) -> None:
        for notice in mask_notices(self._history):
            self._try_for_notice(notice)

    def _try_for_notice(self, notice: Finding) -> None:
        def is_gone(trial: RealHistory) -> bool:
            if not _has_linked(trial, {}, _LEAST_LINKS + 1):
                return False
            faulty = (trial.log.facts.shown(each.site.output) for each in trial.faults)
            return notice.output not in {*faulty, *(each.output for each in mask_notices(trial))}

        self._try((notice.output, notice.key), [notice.key], notice.triggers, is_gone)

    def _try(self, subject: object, keys: list[str], triggers: list[str], is_gone: _Test) -> None:
        """Keep the advice of the first remedy that fits and works."""
        if subject in self._advice:
            return
        for remedy in remedies():
            fits = any(remedy.fits(self._stage, key, triggers) for key in keys)
            if fits and self._works(remedy, is_gone):
                self._advice[subject] = remedy.advice(self._stage, self._profile)
                return
        self._advice[subject] = None

    def _works(self, remedy: Remedy, is_gone: _Test) -> bool:
        try:
            with contextlib.suppress(CaseFailed, CaseSkipped, LinkdetError, OSError):
                if remedy not in self._trials:
                    self._trials[remedy] = None
                    self._trials[remedy] = self._start(remedy)
                if trial := self._trials[remedy]:
                    trial.relinker.stage.restore()
                    return is_gone(trial)
            return False
        finally:
            self._stage.restore()

    def _start(self, remedy: Remedy) -> RealHistory:
        own = self._history.relinker
        stage = self._stage.for_link(remedy.applied(self._stage, self._profile))
        folder, on = own.folder / f"remedy-{len(self._trials)}", own.log.facts.on
        trial = RealHistory(Relinker(own.harness, own.linker, stage, folder, own.timeout, on))
        own.log.trials.append(trial.log)
        trial.start()
        return trial

    def _is_gone(self, fault: Fault, group: Sequence[Fault], trial: RealHistory) -> bool:
        """Whether the fault is gone, and no new one has come. The link's other faults may stay."""
        mix = without(as_relink(fault.trigger.mix), Scheduling.name)
        if Clock.name in fault.trigger.names:
            mix.setdefault(Clock.name, next(iter(SHIFTS)))
        others = [each.site for each in self._history.faults if each not in group]
        if (needed := self._links_to_rule_out(fault)) > _MOST_LINKS:
            return False
        for number in range(needed):
            if not _has_linked(trial, mix, number + 1):
                return False
            seen = trial.reading.links(mix)[number]
            sites = (hit.site for hit in trial.reading.sites.hits_of(seen))
            if fault.hits[0].name not in seen.outputs or any(
                site.is_same(fault.site) or not any(map(site.is_same, others))
                for site in sites
                if site.output in (fault.site.output, CRASH)
            ):
                return False
        return True

    def _links_to_rule_out(self, fault: Fault) -> int:
        reading = self._history.reading
        count = reading.count(fault.site, fault.trigger.mix).plus(reading.frequency(fault))
        if count.hits == count.links and not fault.trigger.by_chance:
            return _LEAST_LINKS
        # One more, since with nothing varied the first is the reference.
        return 1 + links_to_rule_out(count.rate, _DOUBT, _MOST_LINKS)


def _has_linked(trial: RealHistory, mix: Mix, links: int) -> bool:
    """Relink until the trial has so many links under `mix`. Return whether it got there."""
    while trial.links(mix) < links:
        if not trial.relink(mix):
            return False
    return True
