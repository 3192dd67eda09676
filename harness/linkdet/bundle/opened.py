"""Opening a finding's bundle, so that its link can be repeated outside a run."""

import contextlib
import dataclasses
import os
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from linkdet.bundle.record import CASE_FOLDER, RECORD_NAME, Record, read_record
from linkdet.capture.link import Link
from linkdet.cases.case import Case, load_cases
from linkdet.cases.compile import compile_inputs
from linkdet.cases.first_links import limit_outputs
from linkdet.cases.spec import listed
from linkdet.cases.spec_file import SPEC_NAME
from linkdet.cases.workspace import Workspace
from linkdet.conditions.base import Mix
from linkdet.conditions.build import Build
from linkdet.config import Config, refuse_secrets
from linkdet.linkers.identify import command_words
from linkdet.native.confinement import STAND_INS
from linkdet.races.history import RealHistory
from linkdet.races.stored import Restored, restore
from linkdet.relink.harness import Harness, open_harness
from linkdet.relink.relinker import Relinker
from linkdet.relink.stage import Stage
from linkdet.report.faults import same_fault
from linkdet.system import snapshot
from linkdet.system.errors import CaseFailed, CaseSkipped, LinkdetError
from linkdet.system.folders import scratch_folder
from linkdet.verdict.hits import name_pattern
from linkdet.verdict.observation import HOME, STILL, TEMPORARY, Observation
from linkdet.verdict.reading import Fault


@dataclass
class OpenBundle:
    record: Record
    harness: Harness
    workspace: Workspace

    @property
    def args(self) -> list[str]:
        line = listed(self.workspace.case.spec.link)[0]
        return [self.workspace.expand(word) for word in shlex.split(line)]

    @property
    def symptom(self) -> str:
        """`Record.symptom`, under the name that the relinker gives that output."""
        name = self.record.symptom
        if name.startswith("//"):
            stand_in = f"{self.workspace.cwd}/{STAND_INS}" if self.workspace.confinement else ""
            return os.path.relpath(stand_in + name[1:], self.workspace.stage)
        if name.startswith((f"/{HOME}", f"/{TEMPORARY}")):
            return name[1:]
        return name if name.startswith("/") else f"{self.workspace.root.name}/{name}"

    def hits(self, history: RealHistory) -> set[Observation]:
        """Return the links that showed the bundle's fault."""
        return {hit.observation for fault in self.faults(history) for hit in fault.hits}

    def faults(self, history: RealHistory) -> list[Fault]:
        return [
            fault
            for fault in history.faults
            if fault.site.output in (self.symptom, name_pattern(self.symptom))
            and same_fault(fault.site.key, self.record.finding.key)
        ]

    def restored(self, history: RealHistory) -> Restored | None:
        """The bundle's schedule, as it applies to the history's linker."""
        found = restore(history, self.record.schedule) if self.record.schedule else None
        if not found:
            return None
        mix = with_clock(found.mix, self.record)
        if twin := self.record.schedule and self.record.schedule.twin:
            seen = history.relink(history.relinker.fixed(mix, twin))
            found = found._replace(schedule=twin) if seen in self.hits(history) else found
        return found._replace(mix=history.relinker.fixed(mix, found.schedule))

    @contextlib.contextmanager
    def relinker(self, args: list[str]) -> Iterator[Relinker]:
        """Give a relinker that is not started yet. Afterwards the folder is as it was."""
        workspace, spec = self.workspace, self.workspace.case.spec
        with scratch_folder(workspace.private) as folder:
            status, saved = self.record.link_status, str(folder / "saved")
            link = Link(args, str(workspace.cwd), workspace.env, status, saved, [])
            link.confinement, link.cache_sharers = workspace.confinement, workspace.cache_sharers()
            stage = Stage(workspace.stage, snapshot.scan(str(workspace.stage)), link, spec.env)
            harness, on = self.harness, list({**self.record.smallest, **self.record.strongest})
            try:
                yield Relinker(harness, harness.linker, stage, folder / "relinks", spec.timeout, on)
            finally:
                stage.restore()

    @contextlib.contextmanager
    def history(self) -> Iterator[RealHistory]:
        """Give a started history of the whole link. A link that fails raises LinkdetError."""
        try:
            with self.relinker(self.args) as relinker:
                history = RealHistory(relinker)
                history.start()
                yield history
        except CaseFailed as failure:
            raise LinkdetError(str(failure)) from None


def with_clock(mix: Mix, record: Record) -> Mix:
    """Stop the clock in `mix` if it stood still for the finding."""
    return {**mix, **STILL} if record.stopped_clock and Build.name not in mix else mix


def read_bundle(bundle: Path) -> tuple[Record, Case]:
    record = read_record(bundle)
    refuse_secrets(record.pass_env, bundle / RECORD_NAME)
    # A reduced test is its own case.
    is_reduced = (bundle / SPEC_NAME).is_file()
    case = load_cases(bundle if is_reduced else bundle / CASE_FOLDER)[0][0]
    return record, dataclasses.replace(case, is_own_code=record.is_own_code, rewritten=is_reduced)


@contextlib.contextmanager
def open_bundle(
    record: Record, case: Case, linker: str | None = None, other_build: str | None = None
) -> Iterator[OpenBundle]:
    """Without `linker` or `other_build`, take the one that showed the finding."""
    if not linker and not Path(command_words(record.linker.path)[0]).exists():
        raise LinkdetError(
            f"the finding's linker, {record.linker.path}, is not on this machine; give --linker"
        )
    config = Config(linker=record.profiles, condition=record.conditions, pass_env=record.pass_env)
    scheduled = record.schedule.mix if record.schedule else {}
    builds = {value: other_build or each.path for value, each in record.other_builds.items()}
    if other_build and not builds:
        raise LinkdetError("this finding needs no other build; leave out --other-build")
    with open_harness(linker or record.linker.path, config, record.seed, builds) as harness:
        ours, theirs = harness.linker.info(), record.linker
        if builds and not other_build and ours.path != theirs.path and ours.sha256 != theirs.sha256:
            raise LinkdetError("another linker needs an --other-build from its own source")
        harness.catalogue.enabled([*record.smallest, *record.strongest, *scheduled])
        try:
            workspace = harness.workspace(case, harness.scratch / "case")
            compile_inputs(workspace)
        except CaseSkipped as skip:
            raise LinkdetError(str(skip)) from None
        if workspace.confinement and record.symptom.startswith("//"):
            workspace.confinement.named.append(record.symptom[1:])
        limit_outputs(snapshot.scan(str(workspace.stage)))
        yield OpenBundle(record, harness, workspace)
