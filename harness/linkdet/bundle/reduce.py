"""Shrinking a finding's link to the fewest inputs, members and flags that keep its cause."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from linkdet.bundle.candidate_test import CandidateTest
from linkdet.bundle.members import Archive, is_archive
from linkdet.bundle.opened import OpenBundle, open_bundle, read_bundle
from linkdet.bundle.regression.write import write_regression
from linkdet.bundle.write import save_case
from linkdet.capture.freeze import ROOT
from linkdet.command import response
from linkdet.command.arguments import Argument, detect_format, parse, words_of
from linkdet.command.options import Role
from linkdet.command.source import Source
from linkdet.system import owned
from linkdet.system.errors import Interrupted, LinkdetError
from linkdet.system.folders import remove, scratch_folder
from linkdet.system.shrink import shrink
from linkdet.system.text import plural

_INPUTS = (Role.INPUT, Role.LIBRARY)
# Options that a linker takes only together.
_CLOSED_BY = {
    "start-group": "end-group",
    "(": ")",
    "start-lib": "end-lib",
    "push-state": "pop-state",
}
_SECONDS_BETWEEN_SAVES = 10
_SECONDS_TO_FINISH = 60


class Size(NamedTuple):
    inputs: int
    members: int
    flags: int

    def __str__(self) -> str:
        nouns = ("input", "archive member", "flag")
        return ", ".join(map(plural, self, nouns))


@dataclass
class Reduction:
    before: Size
    after: Size
    args: list[str]
    candidates: int = 0
    # Why it ended while there was still something to try.
    stopped: str | None = None
    interrupted: bool = False
    # What could not be done to make the result fit for a test suite.
    notes: list[str] = field(default_factory=list)


class _OutOfTime(Exception):
    pass


@dataclass(frozen=True)
class _Candidate:
    arguments: list[Argument]
    # An archive's path in the case, and a member of it.
    members: list[tuple[Path, int]]

    @property
    def size(self) -> Size:
        inputs = sum(each.role in _INPUTS for each in self.arguments)
        outputs = sum(each.role is Role.OUTPUT for each in self.arguments)
        return Size(inputs, len(self.members), len(self.arguments) - inputs - outputs)


def reduce_bundle(
    bundle: Path,
    target: Path,
    seconds: float | None = None,
    on_progress: Callable[[Reduction], None] = lambda _so_far: None,
    linker: str | None = None,
    other_build: str | None = None,
) -> Reduction:
    """Write the smallest case to `target`, also if time runs out or a signal comes."""
    record, case = read_bundle(bundle)
    if not owned.is_vacant(target):
        raise LinkdetError(f"{target} exists already; move it, or choose another --out")
    # The rest is for making the regression test.
    shrinking = math.inf if seconds is None else max(seconds * 0.8, seconds - _SECONDS_TO_FINISH)
    deadline = time.monotonic() + shrinking
    with open_bundle(record, case, linker, other_build) as opened:
        reducer = _Reducer(opened, target.absolute(), deadline, on_progress)
        result = reducer.run()
        if not result.interrupted:
            reducer.make_regression_test(bundle)
        return result


class _Reducer:
    def __init__(
        self,
        bundle: OpenBundle,
        target: Path,
        deadline: float,
        on_progress: Callable[[Reduction], None],
    ) -> None:
        self._bundle, self._target, self._deadline = bundle, owned.Guest(target), deadline
        # The best so far, as a case. The target may come to hold other people's files too.
        self._case = bundle.workspace.private / "reduced"
        self._on_progress, self._keeps_fault = on_progress, CandidateTest(bundle)
        workspace = bundle.workspace
        self._archives = {
            path.relative_to(workspace.root): Archive(path, workspace.private / f"{n}.a", workspace)
            for n, path in enumerate(filter(is_archive, sorted(workspace.root.rglob("*"))))
        }
        format = workspace.case.spec.format or detect_format(bundle.args)
        words = response.expand(bundle.args, Source(str(workspace.cwd)), format)
        members = [(name, at) for name, each in self._archives.items() for at in each.members]
        self._best = _Candidate(parse(words, format), members)
        self._result = Reduction(self._best.size, self._best.size, words)
        self._saved_at = 0.0

    def run(self) -> Reduction:
        if not self._keeps_fault(self._arrange(self._best), effort=4):
            raise LinkdetError(
                "the finding does not show with this linker, so there is nothing to reduce; "
                "`linkdet replay` gives the counts"
            )
        try:
            before = None
            while before != self._best.size:
                before = self._best.size
                self._drop_arguments(lambda each: each.role in _INPUTS)
                self._save()
                shrink(
                    self._best.members, lambda rest: self._try(replace(self._best, members=rest))
                )
                self._drop_arguments(lambda each: each.role not in (*_INPUTS, Role.OUTPUT))
                self._drop_pairs()
        except _OutOfTime:
            self._result.stopped = "time ran out"
        except Interrupted as signal:
            self._result.stopped, self._result.interrupted = str(signal), True
        self._save()
        return self._result

    def make_regression_test(self, bundle_folder: Path) -> None:
        """If this is interrupted, the case that `run` saved stays."""
        with scratch_folder(self._bundle.harness.scratch) as scratch:
            bundle = replace(self._bundle, record=self._keeps_fault.record)
            test = write_regression(
                bundle, bundle_folder, self._frozen, self._case, scratch, self._deadline
            )
            self._target.replace_files(test.folder)
        self._result.args, self._result.notes = test.args, test.notes

    def _drop_arguments(self, may_go: Callable[[Argument], bool]) -> None:
        listed = self._best.arguments

        def accepts(rest: list[int]) -> bool:
            stay = set(rest)
            kept = [each for at, each in enumerate(listed) if at in stay or not may_go(each)]
            return self._try(replace(self._best, arguments=kept))

        shrink([at for at, each in enumerate(listed) if may_go(each)], accepts)

    def _drop_pairs(self) -> None:
        for start in reversed(range(len(self._best.arguments))):
            listed = self._best.arguments
            names = [each.name for each in listed[start:]]
            if names and (closer := _CLOSED_BY.get(names[0])) in names:
                pair = start, start + names.index(closer)
                kept = [each for at, each in enumerate(listed) if at not in pair]
                self._try(replace(self._best, arguments=kept))

    def _try(self, candidate: _Candidate) -> bool:
        if time.monotonic() > self._deadline:
            raise _OutOfTime
        self._result.candidates += 1
        if shows := self._keeps_fault(self._arrange(candidate)):
            self._best, self._result.after = candidate, candidate.size
            if time.monotonic() > self._saved_at + _SECONDS_BETWEEN_SAVES:
                self._save()
        self._on_progress(self._result)
        return shows

    def _arrange(self, candidate: _Candidate) -> list[str]:
        """Give the archives the candidate's members, and return its command line."""
        for name, archive in self._archives.items():
            archive.keep([at for owner, at in candidate.members if owner == name])
        return words_of(candidate.arguments)

    def _save(self) -> None:
        bundle, args = self._bundle, self._arrange(self._best)
        remove(self._case)
        with bundle.relinker(args) as relinker:
            top = str(bundle.workspace.root / ROOT)
            frozen = self._frozen = save_case(relinker, args, top, self._case, bundle.record)
        self._target.replace_files(self._case)
        # An archive that the link no longer reaches is gone, with all its members.
        reached = {name for name in self._archives if (self._case / name).exists()}
        members = [member for member in self._best.members if member[0] in reached]
        self._best = replace(self._best, members=members)
        self._result.after, self._result.args = self._best.size, frozen.args
        self._saved_at = time.monotonic()
