"""Delivering a check run so that each annotation arrives once, whatever the API does meanwhile.

Annotations go 50 a request and updates append, so a blind retry doubles them: after a failure,
GitHub's own count says whether the write landed. The run has its conclusion from the first
request on, so an outage halfway cannot leave a required check pending.
"""

import uuid
from functools import partial
from typing import Any

from github.CheckRun import CheckRun
from github.GithubObject import NotSet

from github import Auth, Github
from linkdet.github.context import Context
from linkdet.github.publishing.retry import Retries, Undelivered
from linkdet.github.runner import summary_markdown
from linkdet.report.markdown import title
from linkdet.report.model import Report
from linkdet.report.plain import Problem

_BATCH = 50
_SUMMARY_BYTES = 65_535


class Delivery:
    """Sends one check run. `url` and `delivered` say how far it got, also after `Undelivered`."""

    def __init__(self, context: Context, token: str, name: str, timeout: int, wait: float) -> None:
        self.url = ""
        self.delivered = 0
        self._context = context
        self._name = name
        self._retries = Retries(wait)
        # PyGithub's own retries repeat a POST without asking whether it landed.
        client = Github(
            auth=Auth.Token(token),
            base_url=context.api_url,
            timeout=timeout,
            retry=None,
            lazy=True,
            seconds_between_requests=None,
            seconds_between_writes=None,
        )
        self._repository = client.get_repo(context.repository)

    def send(self, report: Report, problems: list[Problem], remarks: list[str], links: str) -> None:
        output = {
            "title": title(report),
            "summary": summary_markdown(report, _SUMMARY_BYTES, remarks, links),
        }
        annotations = [self._annotation(problem) for problem in problems]
        batches = [
            {**output, "annotations": annotations[start : start + _BATCH]}
            for start in range(0, len(annotations) or 1, _BATCH)
        ]
        # `neutral` would satisfy a required check, so "could not test" is a failure too.
        conclusion = "success" if report.verdict == "deterministic" else "failure"
        # A write that timed out can land after its retry. Annotations cannot be taken back,
        # but GitHub shows only the newest check run of a name.
        if not any(self._send_batches(batches, conclusion) for _ in range(2)):
            raise Undelivered("GitHub's API keeps applying writes twice")

    def _send_batches(self, batches: list[dict[str, Any]], conclusion: str) -> bool:
        """Return whether the new check run holds each annotation once."""
        marker = uuid.uuid4().hex
        create = partial(
            self._repository.create_check_run,
            name=self._name,
            head_sha=self._context.commit,
            external_id=marker,
            details_url=self._context.run_url or NotSet,
            status="completed",
            conclusion=conclusion,
            output=batches[0],
        )
        run = self._retries.retry(create, partial(self._find_created, marker))
        if not run.raw_data or "id" not in run.raw_data:
            raise Undelivered("the answer was not a check run; check GITHUB_API_URL")
        self.url = run.html_url or ""
        self.delivered = len(batches[0]["annotations"])
        for batch in batches[1:]:
            total = self.delivered + len(batch["annotations"])
            held = self._retries.retry(
                partial(self._append, run.id, batch), partial(self._find_appended, run.id, total)
            )
            self.delivered = total
            if held > total:
                return False
        return True

    def _find_created(self, marker: str) -> CheckRun | None:
        commit = self._repository.get_commit(self._context.commit)
        runs = commit.get_check_runs(check_name=self._name, filter="all")
        return next((run for run in runs if run.external_id == marker), None)

    def _append(self, run_id: int, batch: dict[str, Any]) -> int:
        run = self._repository.get_check_run(run_id)
        run.edit(output=batch)
        return _annotations_in(run)

    def _find_appended(self, run_id: int, total: int) -> int | None:
        held = _annotations_in(self._repository.get_check_run(run_id))
        return held if held >= total else None

    def _annotation(self, problem: Problem) -> dict[str, object]:
        path, line = self._context.anchor(problem.locations)
        return {
            "path": path,
            "start_line": line,
            "end_line": line if path == self._context.workflow_file else line + problem.more_lines,
            "annotation_level": problem.level,
            "title": problem.title,
            "message": problem.text,
        }


def _annotations_in(run: CheckRun) -> int:
    if not run.output or run.output.annotations_count is None:
        raise ValueError("the answer has no annotation count")
    return run.output.annotations_count
