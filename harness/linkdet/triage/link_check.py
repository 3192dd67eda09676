"""Putting one link through the rotation, and following up on each symptom that it shows."""

import itertools
import time
from collections.abc import Iterator, Mapping
from functools import cached_property

from linkdet.bundle.write import save_bundle
from linkdet.conditions.base import Mix, without
from linkdet.relink.coverage import mark_not_applied
from linkdet.relink.outputs import CRASH
from linkdet.relink.relinker import Relinker
from linkdet.report.explanation import Explanation
from linkdet.report.model import CaseResult, Finding
from linkdet.system.errors import CaseFailed, LinkdetError
from linkdet.triage import baseline
from linkdet.triage.attribution import Attribution, Attributor
from linkdet.triage.findings import allow, make_finding, output_name
from linkdet.triage.rotation import Rotation
from linkdet.triage.samples import explain_sample
from linkdet.triage.trials import Trials

FIRST_ROUND = 24
FIRST_ROUND_UNTHREADED = 18
# Without --budget, spare time buys at most this many more relinks.
MOST_EXTRA = 150
# And none for a link that takes longer than this at one thread.
CHEAP_SECONDS = 0.5
SECOND_LOOK = 10

# The key of each finding that needs no second attribution, and its triggers.
KnownFindings = Mapping[str, list[str]]


class LinkCheck:
    def __init__(
        self,
        relinker: Relinker,
        result: CaseResult,
        conditions: list[str],
        known: KnownFindings | None = None,
    ) -> None:
        """`relinker` has been started. Findings are added to `result` as they are made."""
        self._known = known or {}
        self._relinker, self._result, self._session = relinker, result, relinker.session
        self._trials = Trials(relinker)
        self._values: dict[str, list[str]] = {}
        for name in conditions:
            condition = self._session.catalogue.conditions[name]
            if values := condition.values(relinker.profile):
                self._values[name] = values
            else:
                mark_not_applied(relinker.coverage, name, condition.nothing)
        self._rotation = self._new_rotation(self._values)
        self._recipes = self._rotation.recipes()
        # symptom: the conditions that are known to bring it about; empty if nothing is needed
        self._blamed: dict[str, list[Mix]] = {}
        # (symptom, key): whether its finding was excused
        self._keys: dict[tuple[str, str], bool] = {}
        self._has_failure = False

    def _new_rotation(self, values: dict[str, list[str]]) -> Rotation:
        return Rotation(values, f"{self._session.options.seed} {self._result.name}")

    def run(self, until: float) -> None:
        """Time that is left before `until` goes to more relinks."""
        self._follow_up({}, set())
        for mix in self._mixes(until):
            self._try(mix)
        self._look_behind_findings()
        self._relinker.check_inputs()

    def _mixes(self, until: float) -> Iterator[Mix]:
        options, relinker, rotation = self._session.options, self._relinker, self._rotation
        mixes = rotation.first_round()
        for done in itertools.count():
            usual = FIRST_ROUND if relinker.threaded else FIRST_ROUND_UNTHREADED
            if done >= (options.relinks or usual) and (options.relinks or rotation.is_complete):
                break
            if done == FIRST_ROUND and relinker.threaded and rotation.is_complete:
                mixes = rotation.race_hunt()
            yield next(mixes)
        worth_more = relinker.threaded and relinker.seconds < CHEAP_SECONDS
        if options.budget or (worth_more and not options.relinks):
            more = rotation.race_hunt() if relinker.threaded else mixes
            for mix in itertools.islice(more, None if options.budget else MOST_EXTRA):
                if time.monotonic() > until or self._has_failure:
                    return
                yield mix

    def _try(self, mix: Mix) -> None:
        for crashing in self._blamed.get(CRASH, []):
            # A link that fails shows nothing else.
            mix = without(mix, *crashing)
        while (symptoms := self._trials.run(usable := self._relinker.usable(mix))) is None:
            pass
        self._follow_up(usable, symptoms)

    def _follow_up(self, mix: Mix, symptoms: set[str]) -> None:
        for symptom in sorted(symptoms):
            known = self._blamed.get(symptom, [])
            if all(each and not each.keys() & mix.keys() for each in known):
                self._investigate(symptom, mix)
        # Attribution links a lot, and may have come across other symptoms.
        while new := [
            item for item in self._trials.sightings.items() if item[0] not in self._blamed
        ]:
            self._investigate(*new[0])

    def _look_behind_findings(self) -> None:
        """One fault hides another in the same output, so go on without what triggers the first."""
        blamed = {name for mixes in self._blamed.values() for mix in mixes for name in mix}
        if blamed and not self._session.options.relinks:
            rest = {name: values for name, values in self._values.items() if name not in blamed}
            for mix in itertools.islice(self._new_rotation(rest).first_round(), 1, SECOND_LOOK + 1):
                self._try(mix)

    def _investigate(self, symptom: str, mix: Mix) -> None:
        relinker, findings = self._relinker, self._result.findings
        # Stands in until attribution is over, in case the run is interrupted.
        unnarrowed = Attribution(mix, mix, notes=["the trigger was not narrowed"])
        findings.append(
            make_finding(relinker, symptom, unnarrowed, explain_sample(relinker, symptom))
        )
        if (triggers := self._known.get(findings[-1].key)) is not None:
            likely = {name: value for name, value in mix.items() if name in triggers}
            self._blamed.setdefault(symptom, []).append(likely or mix)
            return
        attribution = Attributor(self._trials, symptom, self._recipes).attribute(mix)
        self._blamed.setdefault(symptom, []).append(attribution.smallest)
        explanation = explain_sample(relinker, symptom)
        finding = findings[-1] = make_finding(relinker, symptom, attribution, explanation)
        # The same key under another trigger is taken for the same fault, but must be excused anew.
        was_excused = self._keys.get((symptom, finding.key))
        if was_excused is False:
            findings.pop()
            return
        save_bundle(relinker, self._result.name, symptom, attribution, explanation, finding)
        self._excuse(finding, symptom, attribution, explanation)
        if was_excused and finding.excused:
            findings.pop()
            if self._session.out and finding.bundle:
                self._session.out.remove_bundle(finding.bundle)
            return
        self._keys[symptom, finding.key] = bool(finding.excused)
        self._has_failure |= finding.level == "failure"
        if finding.excused and not attribution.smallest and explanation.changed:
            # No mix is free of this fault, so another one can only be told by where it is.
            self._trials.ignore(symptom, explanation.changed)
            del self._blamed[symptom]

    def _excuse(
        self, finding: Finding, symptom: str, attribution: Attribution, explanation: Explanation
    ) -> None:
        if allow(self._session.options.config, self._result.name, finding):
            return
        if self._session.baseline and finding.tool:
            finding.excused = f"the baseline uses the same {finding.tool}"
        elif self._session.baseline and (old := self._baseline):
            before = old.launcher.calls
            finding.excused = baseline.excuse(
                self._trials, old, symptom, attribution, explanation, self._recipes
            )
            if not finding.excused:
                finding.notes.append(f"new: not in {old.launcher.calls - before} baseline links")
        elif self._session.baseline:
            name = output_name(self._relinker, CRASH)
            finding.notes.append(f"new: the baseline cannot link {name} at all")
        if finding.excused:
            finding.level = "notice"

    @cached_property
    def _baseline(self) -> Relinker | None:
        assert self._session.baseline
        old = self._relinker.for_linker(self._session.baseline)
        try:
            old.start()
        except (CaseFailed, LinkdetError):
            return None
        return old
