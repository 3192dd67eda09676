"""Talking to the Actions runner, which reads commands out of the log and two files."""

import os
import secrets
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from linkdet.report.markdown import render_markdown
from linkdet.report.model import LEVELS, Level, Report
from linkdet.system import folders
from linkdet.system.text import defused, one_line, printable

# The runner shows no more than this, and drops a longer summary whole.
ANNOTATIONS_PER_LEVEL = 10
_MESSAGE_LIMIT = 4000
_SUMMARY_LIMIT = 1_000_000

_MESSAGE_ESCAPES = {"%": "%25", "\n": "%0A"}
_PROPERTY_ESCAPES = {**_MESSAGE_ESCAPES, ":": "%3A", ",": "%2C"}


@contextmanager
def commands_stopped() -> Iterator[None]:
    """Whatever is printed inside is only text: it cannot guess the word that ends the block."""
    word = secrets.token_hex(16)
    print(f"::stop-commands::{word}", flush=True)
    try:
        yield
    finally:
        print(f"\n::{word}::", flush=True)


def annotate(level: Level, message: str, **properties: object) -> None:
    command = "error" if level == "failure" else level
    listed = ",".join(
        f"{name}={_escaped(str(value), _PROPERTY_ESCAPES)}" for name, value in properties.items()
    )
    print(f"::{command} {listed}::{_escaped(message, _MESSAGE_ESCAPES)}", flush=True)


def scratch_folder() -> AbstractContextManager[Path]:
    """A folder among the job's temporary files, which a Docker engine beside the runner sees."""
    temporary = os.environ.get("RUNNER_TEMP")
    return folders.scratch_folder(Path(temporary) if temporary else None)


def summary_markdown(report: Report, limit: int, remarks: list[str], links: str) -> str:
    """`links` are our own Markdown. They go under the heading, ahead of any long list."""
    heading, gap, rest = render_markdown(
        report, limit - len(links.encode()) - 2, remarks
    ).partition("\n\n")
    return gap.join(filter(None, [heading, links, rest]))


def write_summary(report: Report, remarks: list[str], links: str = "") -> None:
    _append("GITHUB_STEP_SUMMARY", summary_markdown(report, _SUMMARY_LIMIT, remarks, links))


def set_outputs(outputs: Mapping[str, object]) -> None:
    lines = (f"{name}={one_line(str(value), 4096)}\n" for name, value in outputs.items())
    _append("GITHUB_OUTPUT", "".join(lines))


def result_outputs(report: Report) -> dict[str, object]:
    levels = Counter(finding.level for _, finding in report.findings())
    return {
        "verdict": report.verdict,
        "cases": len(report.cases),
        "failed-cases": sum(case.is_broken for case in report.cases),
        **{f"{level}s": levels[level] for level in LEVELS},
    }


def _escaped(text: str, escapes: dict[str, str]) -> str:
    return defused(printable(text, _MESSAGE_LIMIT)).translate(str.maketrans(escapes))


def _append(variable: str, text: str) -> None:
    if path := os.environ.get(variable):
        with open(path, "a", encoding="utf-8") as file:
            file.write(text)
