"""A case's working copy, and the means to run commands in it."""

import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from linkdet.capture.link import Link
from linkdet.capture.record.stage import StageRecorder
from linkdet.cases.case import Case
from linkdet.cases.spec import CASE_PLACEHOLDER
from linkdet.cases.target import target_for
from linkdet.command.arguments import parse
from linkdet.command.options import Role
from linkdet.linkers.identify import Linker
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
        if variable := linker.profile.cache_variable:
            self.env[variable] = str(cache / "linkers" / linker.kind)
        self.recorder = StageRecorder(self.stage, self.private, linker.command)
        # The links to repeat under every condition.
        self.links: list[Link] = []
        # Differences seen another way. They count unless the relinks show one too.
        self.fallback_findings: list[Finding] = []

    def expand(self, text: str) -> str:
        text = text.replace("{emulation}", self.target.emulation)
        return text.replace(CASE_PLACEHOLDER, str(self.root))

    def named_outputs(self, line: str) -> list[str]:
        """Return what a `link` line names with `-o` or its like."""
        arguments = parse(shlex.split(line))
        return [self.expand(each.value) for each in arguments if each.role is Role.OUTPUT]

    def run(
        self,
        argv: Sequence[str | Path],
        *,
        env: Mapping[str, str] | None = None,
        cwd: str | Path | None = None,
        timeout: float | None = None,
    ) -> Outcome:
        """`env` is added to the workspace's own variables."""
        with self.recorder.listening():
            return process.run(
                argv,
                env={**self.env, **(env or {})},
                cwd=cwd or self.cwd,
                timeout=timeout or self.case.spec.timeout,
            )
