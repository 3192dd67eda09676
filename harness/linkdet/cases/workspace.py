"""A case's working copy, and the means to run commands in it."""

import contextlib
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from linkdet.capture.link import Link
from linkdet.capture.record.stage import StageRecorder
from linkdet.cases.case import Case
from linkdet.cases.outside import possible_paths
from linkdet.cases.spec import CASE_PLACEHOLDER, listed
from linkdet.cases.target import target_for
from linkdet.command import response
from linkdet.command.arguments import parse
from linkdet.command.options import Role
from linkdet.command.source import Source
from linkdet.linkers.identify import Linker
from linkdet.native.confinement import Call, Confinement, Stopped, absolute_paths, confined
from linkdet.native.helpers import Helpers
from linkdet.report.losses import Loss, LossKind
from linkdet.report.model import CaseResult, Finding
from linkdet.system import process
from linkdet.system.outcome import Outcome


class Workspace:
    def __init__(
        self,
        case: Case,
        linker: Linker,
        result: CaseResult,
        *,
        scratch: Path,
        cache: Path,
        env: Mapping[str, str],
        helpers: Helpers,
    ) -> None:
        self.case, self.linker, self.result, self.cache = case, linker, result, cache
        self.target = target_for(case, linker)
        # Everything under the stage is saved with each link, and put back for its relinks.
        self.stage, self.private = scratch / "stage", scratch / "private"
        self.root = self.stage / "work"
        self.cwd = self.root / case.spec.cwd
        for folder in (self.stage / "tmp", self.stage / "home", self.private):
            folder.mkdir(parents=True)
        self.env = {
            **env,
            **self.target.variables(),
            "HOME": str(self.stage / "home"),
            "TMPDIR": str(self.stage / "tmp"),
            **{name: self.expand(value) for name, value in case.spec.env.items()},
        }
        caches = []
        if variable := linker.profile.cache_variable:
            self.env[variable] = str(cache / "linkers" / linker.kind)
            caches.append(self.env[variable])
        self.confinement = None
        if case.is_saved_link and not case.is_own_code:
            self.confinement = Confinement(helpers, scratch, self.cwd, self._named_paths(), caches)
        self.recorder = StageRecorder(self.stage, self.private, linker.command, self.confinement)
        # The links to repeat under every condition.
        self.links: list[Link] = []
        # The command lines that the linker refused, or that were only tried, and how each ended.
        self.tries: list[tuple[str, Outcome]] = []
        # Differences that were not found by relinking. They count only if the relinks show none.
        self.fallback_findings: list[Finding] = []

    def lose(self, kind: LossKind, subject: str, why: str) -> None:
        self.result.losses.append(Loss(kind, subject, why))
        self.result.notes.append(why)

    def expand(self, text: str) -> str:
        text = text.replace("{emulation}", self.target.emulation)
        return text.replace(CASE_PLACEHOLDER, str(self.root))

    def named_outputs(self, line: str) -> list[str]:
        """Return what a `link` line names with `-o` or its like."""
        arguments = parse(shlex.split(line))
        return [self.expand(each.value) for each in arguments if each.role is Role.OUTPUT]

    def cache_sharers(self) -> list[Link]:
        """The links that the case has only to fill its cache."""
        return [
            Link(
                [*map(self.expand, shlex.split(other.link))],
                str(self.root / other.cwd),
                self.env | {name: self.expand(value) for name, value in other.env.items()},
                status=0,
                saved=str(self.private / f"sharer-{number}"),
                written=[],
                confinement=self.confinement,
            )
            for number, other in enumerate(self.case.spec.shares_cache_with)
        ]

    def _named_paths(self) -> list[str]:
        spec, format = self.case.spec, self.case.spec.format or "elf"
        words = [word for line in listed(spec.link) for word in shlex.split(line)]
        expanded = response.expand(words, Source(str(self.case.folder / spec.cwd)), format)
        return absolute_paths(possible_paths(expanded, format, spec.env))

    def run(
        self,
        argv: Sequence[str | Path],
        *,
        env: Mapping[str, str] | None = None,
        cwd: str | Path | None = None,
    ) -> Outcome:
        """`env` is added to the workspace's own variables."""
        call = Call(list(map(str, argv)), {**self.env, **(env or {})})
        cwd = cwd or self.cwd
        # A link that had to be stopped is confined in another way when it is repeated.
        with contextlib.suppress(Stopped):
            return self._run(call, cwd)
        return self._run(call, cwd)

    def _run(self, call: Call, cwd: str | Path) -> Outcome:
        timeout = self.case.spec.timeout
        linkers = self.linker.command[0], *self.recorder.tools.values()
        confinement = self.confinement if call.argv[0] in linkers else None
        with self.recorder.listening(), confined(confinement, call, self.linker.command) as call:
            call.outcome = process.run(call.argv, env=call.env, cwd=cwd, timeout=timeout)
        return call.outcome
