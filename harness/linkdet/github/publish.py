"""Showing a report on GitHub: as a check run if the API allows, through the runner if not."""

import os
import sys
from dataclasses import replace
from pathlib import Path

from linkdet.github import MAX_WAIT, TIMEOUT, runner
from linkdet.github.context import Context
from linkdet.github.publishing.checks import Delivery
from linkdet.github.publishing.gather import gather
from linkdet.github.publishing.links import links_markdown
from linkdet.github.publishing.retry import Undelivered
from linkdet.report.markdown import title
from linkdet.report.merge import save
from linkdet.report.model import EXIT_STATUS, LEVELS
from linkdet.report.plain import Problem, condensed, problems
from linkdet.system.text import one_line, printable

# A forged report must not be able to spend the repository's whole rate limit.
ANNOTATION_LIMIT = 5000


def publish_folders(
    folders: list[Path],
    check_name: str,
    out: Path | None,
    timeout: int = TIMEOUT,
    wait: float = MAX_WAIT,
) -> int:
    """Merge the reports and show them. Return the exit status that `run` would have had."""
    report, parts = gather(folders)
    if out:
        save(report, out)
    context = Context.from_environment([part.origin for part in parts])
    links = links_markdown(context, parts)
    found, remarks = problems(report), []
    if len(found) > ANNOTATION_LIMIT:
        remarks.append(f"Only the first of {len(found):,} problems are explained in annotations.")

    annotations = _at_most(found, ANNOTATION_LIMIT, "report.json")
    delivery = None
    try:
        delivery = Delivery(context, _token(context), check_name, timeout, wait)
        delivery.send(report, annotations, remarks, links)
    except Undelivered as reason:
        state = "is incomplete" if delivery and delivery.delivered else "was not posted"
        remarks.append(f"The check run {state}: {reason}.")
        runner.annotate("warning", f"{remarks[-1]} See the job summary.", title="linkdet")
        _annotate_in_log(annotations[delivery.delivered if delivery else 0 :], context)

    url = delivery.url if delivery else ""
    runner.write_summary(report, remarks, links)
    runner.set_outputs({**runner.result_outputs(report), "check-url": url})
    with runner.commands_stopped():
        if report.error:
            print(f"linkdet: error: {printable(report.error)}", file=sys.stderr, flush=True)
        print(title(report), one_line(url))
    return EXIT_STATUS[report.verdict]


def _token(context: Context) -> str:
    token = os.environ.get("GITHUB_TOKEN", "").strip()
    if not token:
        raise Undelivered("GITHUB_TOKEN is not set")
    if not context.commit:
        raise Undelivered("GITHUB_SHA is not set")
    if context.repository.count("/") != 1:
        raise Undelivered("GITHUB_REPOSITORY must be OWNER/NAME")
    if not context.api_url.startswith(("https://", "http://")):
        raise Undelivered("GITHUB_API_URL must start with https://")
    return token


def _at_most(found: list[Problem], room: int, elsewhere: str) -> list[Problem]:
    """Name as much as `room` annotations hold. The last one says where the rest is."""
    found = condensed(found, room)
    if len(found) <= room:
        return found
    *shown, last = found[:room]
    rest = sum(len(problem.mentions) for problem in found[room:])
    return [*shown, replace(last, text=f"{last.text}\n{rest:,} more: see {elsewhere}")]


def _annotate_in_log(found: list[Problem], context: Context) -> None:
    for level in LEVELS:
        # The warning that explains the fallback has taken one place.
        room = runner.ANNOTATIONS_PER_LEVEL - (1 if level == "warning" else 0)
        alike = [problem for problem in found if problem.level == level]
        for problem in _at_most(alike, room, "the job summary and report.json"):
            path, line = context.anchor(problem.locations)
            runner.annotate(level, problem.text, file=path, line=line, title=problem.title)
