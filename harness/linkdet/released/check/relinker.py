"""`linkdet.check.relinker`, `.stage`, `.restage` and `.still_shows`"""

import contextlib
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from linkdet.bundle.candidate_test import CandidateTest
from linkdet.bundle.opened import OpenBundle, open_bundle
from linkdet.bundle.record import Record
from linkdet.cases.case import Case
from linkdet.conditions.base import Launch, Mix
from linkdet.linkers.identify import Linker
from linkdet.relink import relinker, stage
from linkdet.relink.observation import CRASH, STOPPED_CLOCK
from linkdet.report.model import Coverage
from linkdet.session import Session
from linkdet.system.process import Outcome
from linkdet.triage.coverage import count_relink
from linkdet.triage.findings import sides_of
from linkdet.triage.history import History
from linkdet.triage.planners.command_line import CommandLine


class Stage(stage.Stage):
    def appeared_beside(self, outputs: list[str]) -> bool:
        return any(name not in outputs for name in self.files_among(self.changes()))

    def lacks_main_output(self) -> bool:
        path = self.full(self.main_output)
        return self.expects_main_output and not (os.path.exists(path) and os.path.getsize(path))


@dataclass
class Sample:
    mix: Mix
    seed: int
    reference: Path | None = None
    divergent: Path | None = None
    instead: str | None = None
    outcome: Outcome | None = None
    link_map: Path | None = None


class Relinker(relinker.Relinker):
    """A symptom is the name of an output that differed, or STDOUT, STDERR or CRASH."""

    def __init__(
        self,
        session: Session,
        linker: Linker,
        stage: stage.Stage,
        folder: Path,
        timeout: int,
        coverage: Coverage | None = None,
    ) -> None:
        super().__init__(session.harness, linker, stage, folder, timeout)
        self.session, self.coverage = session, coverage or Coverage()
        # The latest link that showed each symptom.
        self.samples: dict[str, Sample] = {}

    def launch(self, mix: Mix, stopped_clock: int | None = None) -> Launch:
        return super().launch({**mix, STOPPED_CLOCK: str(stopped_clock)} if stopped_clock else mix)

    def start(self, with_first_call: bool = False) -> None:
        super().start(with_first_call)
        self.history = History(self)
        self._command_line = CommandLine(self.history)

    def link(self, mix: Mix) -> set[str] | None:
        """Return the symptoms; None if the mix has turned out to be unusable."""
        if not (seen := self.history.relink(mix)):
            return None
        self._command_line.explains_more()
        count_relink(self.coverage, seen, list(mix))
        hits = [h for f in self.history.verdict.faults for h in f.hits if h.observation is seen]
        for hit in hits:
            reference, divergent = sides_of(self.history, hit)
            sample = self.samples[hit.name] = Sample(mix, seen.seed, reference, divergent)
            if hit.name == CRASH:
                sample.outcome = seen.outcome
            elif not divergent:
                left = seen.outputs.get(hit.name)
                sample.instead = left.instead if left else "nothing"
        return {hit.name for hit in hits}

    def for_linker(self, linker: Linker) -> "Relinker":
        return Relinker(self.session, linker, self.stage, self.folder / "other", self.timeout)


class Restaged(OpenBundle):
    @contextlib.contextmanager
    def relinker(self, args: list[str]) -> Iterator[Relinker]:
        with super().relinker(args) as made:
            folder = made.folder.with_name("released")
            yield Relinker(self.session, made.linker, made.stage, folder, made.timeout)


@contextlib.contextmanager
def restage(record: Record, case: Case, linker: str | None = None) -> Iterator[Restaged]:
    with open_bundle(record, case, linker) as opened:
        yield Restaged(opened.record, opened.session, opened.workspace)


class StillShows(CandidateTest):
    def __call__(self, args: list[str], patience: int = 1) -> bool:
        return super().__call__(args, patience)
