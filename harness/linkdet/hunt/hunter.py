"""The hunt itself: check random cases, keep one finding for each key, and reduce those."""

import contextlib
import dataclasses
import functools
import itertools
import random
import re
import shutil
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from linkdet.bundle.record import CASE_FOLDER
from linkdet.bundle.reduce import reduce_bundle
from linkdet.cases.case import Case, load_cases
from linkdet.cases.spec import Spec
from linkdet.cases.spec_file import write_spec
from linkdet.hunt.abilities import Abilities
from linkdet.hunt.compose import compose
from linkdet.plan.claims import FaultKind
from linkdet.report.losses import Loss
from linkdet.report.model import CaseResult, Finding, Report
from linkdet.run.case import Checked, not_checked
from linkdet.run.out_folder import OutFolder
from linkdet.run.pool import open_pool
from linkdet.run.reporting import finish_report
from linkdet.run.session import Session
from linkdet.run.worker import Job, Whole
from linkdet.system import process
from linkdet.system.errors import Interrupted, LinkdetError
from linkdet.system.folders import free_path
from linkdet.system.owned import copy_folder

CASES = "cases"
# New inputs find more than further relinks of the same ones do.
_EXTRA_RELINKS = 8
_SECONDS_A_REDUCTION = 40
_MOST_SHARE_FOR_REDUCING = 0.35
_SHARE_FOR_OTHER_FORMATS = 0.1


@dataclasses.dataclass
class Hunter:
    session: Session
    out: OutFolder
    report: Report
    # Called with each case that brought something new, and with each case that is saved.
    on_new: Callable[[CaseResult], None]
    on_saved: Callable[[str], None]
    on_progress: Callable[[str], None]

    def __post_init__(self) -> None:
        # The key and the level of each finding so far, and the kinds that have been explained.
        self._known: set[tuple[str, str]] = set()
        self._explained: set[FaultKind] = set()
        self._allowances: set[str] = set()
        self._failures: set[str] = set()
        self._unreduced: list[Finding] = []
        self._numbers = itertools.count(1)
        self._probe = Abilities(self.session, self.session.scratch / "probe")

    def hunt(self, seconds: float) -> None:
        """Fill and finish the report. An interruption ends up in it, with the findings so far."""
        started, error = time.monotonic(), None
        self._end, self._most_reserved = started + seconds, seconds * _MOST_SHARE_FOR_REDUCING
        try:
            self._machines = self._probe.machines()
            while not self.report.cases or time.monotonic() < self._end:
                self._check_some()
                self._reduce_all()
        except (Interrupted, LinkdetError) as stop:
            error = str(stop)
        for finding in self._unreduced:
            self._save(finding, 0)
        self.report.seconds = round(time.monotonic() - started, 3)
        finish_report(self.session, self.report, self._allowances, error)

    def _check_some(self) -> None:
        with open_pool(self.session, self._add, self._show_progress) as pool:
            try:
                pool.begin(self._jobs())
            except Interrupted:
                pool.stop()
                pool.resume([])
                raise

    def _jobs(self) -> Iterator[Whole]:
        while True:
            yield Whole(self._case(next(self._numbers)), _EXTRA_RELINKS, self._explained)
            reserved = min(_SECONDS_A_REDUCTION * len(self._unreduced), self._most_reserved)
            if time.monotonic() > self._end - reserved:
                return

    def _case(self, number: int) -> Case:
        seed, formats = self.session.options.seed, list(self._machines)
        draw = random.Random(f"format:{seed}:{number}")
        format = draw.choice(formats) if draw.random() < _SHARE_FOR_OTHER_FORMATS else formats[0]
        accepts = functools.partial(self._probe.accepts, format)
        keys = compose(seed, number, format, self._machines[format], accepts)
        folder = self.session.scratch / CASES / f"hunt-{seed}-{number}"
        folder.mkdir(parents=True)
        write_spec(folder, Spec(**keys))
        return dataclasses.replace(load_cases(folder, bundled=True)[0][0], generated=True)

    def _add(self, job: Job, answer: Checked | Loss) -> None:
        case = job.case
        checked = answer if isinstance(answer, Checked) else not_checked(self.session, case, answer)
        result = checked.result
        self._explained.update(checked.bids)
        self._allowances |= checked.allowances
        repeats = self._drop_repeats(result)
        if result.status == "failed":
            repeats += self._save_failure(case, result)
        if repeats and not result.findings:
            result.status, result.reason = "skipped", f"a repeat of {repeats[0]}"
        self.report.cases.append(result)
        shutil.rmtree(case.folder)
        if result.findings or result.status in ("failed", "error"):
            self.out.write_json(self.report)
            self.on_new(result)

    def _drop_repeats(self, result: CaseResult) -> list[str]:
        findings, result.findings, repeats = result.findings, [], []
        for finding in findings:
            if (finding.key, finding.level) in self._known:
                repeats.append(finding.key)
                if finding.bundle:
                    # Two workers came across it at the same time.
                    self.out.remove_bundle(finding.bundle)
                continue
            self._known.add((finding.key, finding.level))
            result.findings.append(finding)
            if finding.bundle and finding.level != "notice":
                self._unreduced.append(finding)
        return repeats

    def _save_failure(self, case: Case, result: CaseResult) -> list[str]:
        """A link that crashes every time has no key, so its message stands in for one."""
        ending = (result.reason or "").partition("` ")[2] or result.reason or ""
        message = re.sub(r"\S*[\d/]\S*", "…", " ".join(ending.split("\n")[:2]))[:200]
        if message in self._failures:
            return [f"the failure “{message}”"]
        self._failures.add(message)
        target = copy_folder(case.folder, self._free_name(case.name))
        result.notes.append(f"saved as {CASES}/{target.name}")
        return []

    def _reduce_all(self) -> None:
        self._unreduced.sort(key=lambda finding: finding.level != "failure")
        while self._unreduced:
            share = (self._end - time.monotonic()) / len(self._unreduced)
            self._save(self._unreduced.pop(0), share)

    def _save(self, finding: Finding, seconds: float) -> None:
        assert finding.bundle
        bundle = self.out.path / finding.bundle
        target, size, interrupted = self._free_name(bundle.name), "not reduced", None
        self.on_progress(f"reducing {bundle.name}")
        try:
            with contextlib.suppress(LinkdetError), process.contained():
                if seconds > 0:
                    result = reduce_bundle(bundle, target, seconds)
                    size = str(result.after) + (f"; {result.stopped}" if result.stopped else "")
                    interrupted = result.stopped if result.interrupted else None
        finally:
            if not target.exists():
                target = copy_folder(bundle / CASE_FOLDER, target)
            finding.notes.append(f"saved as {CASES}/{target.name}: {size}")
        self.on_saved(f"{finding.key}  {finding.notes[-1]}")
        if interrupted:
            raise Interrupted(interrupted)

    def _free_name(self, name: str) -> Path:
        """Saved cases are the user's to keep, so a later hunt never replaces one."""
        return free_path(self.out.path / CASES, name, ".")

    def _show_progress(self, _running: list[Case]) -> None:
        left = max(self._end - time.monotonic(), 0)
        self.on_progress(f"{len(self.report.cases)} cases, {len(self._known)} found, {left:.0f} s")
