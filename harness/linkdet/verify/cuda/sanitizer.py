"""Running a case's program under compute-sanitizer, and saying what became of it."""

import re
import shlex
from pathlib import Path

from linkdet.cases.gpu_spec import Cuda, SkipRule
from linkdet.cases.workspace import Workspace
from linkdet.report.losses import LossKind
from linkdet.system.errors import CaseFailed, LinkdetError
from linkdet.system.outcome import Outcome
from linkdet.system.text import matches, one_line, printable
from linkdet.verify.cuda.findings import findings
from linkdet.verify.cuda.launch import (
    BULK_COPY,
    FINDING_STATUS,
    Program,
    read_program,
    sanitizer_options,
)
from linkdet.verify.cuda.records import read_records
from linkdet.verify.gpu_settings import GpuSettings

_SKIP_ADVICE = "add a `sanitizer_skip` rule with that reason"
# The sanitizer ran out of memory, say, and let a launch pass unchecked.
_GAVE_UP = "Internal Sanitizer Error"


def sanitize(workspace: Workspace, settings: GpuSettings, launcher: Path) -> None:
    case = workspace.case
    table = case.spec.cuda or Cuda()
    program = read_program(case.spec.run or "", workspace.cwd, table.catch2)
    rules = [*table.sanitizer_skip, *settings.skip_rules]
    for tool in settings.tools:
        if rule := _matching_rule(rules, tool, case.name, program.name):
            workspace.lose(LossKind.NOT_RUN, tool, f"{tool} skipped: {one_line(rule.reason)}")
        else:
            _run_tool(workspace, launcher, tool, program, settings.suppressions)


def _matching_rule(rules: list[SkipRule], tool: str, *names: str) -> SkipRule | None:
    for rule in rules:
        if (not rule.tools or tool in rule.tools) and any(matches(n, rule.name) for n in names):
            return rule
    return None


def _run_tool(
    workspace: Workspace, launcher: Path, tool: str, program: Program, suppressions: Path | None
) -> None:
    xml, log = (workspace.private / f"{tool}.{suffix}" for suffix in ("xml", "log"))
    options, argv = sanitizer_options(tool, suppressions), program.argv(tool)
    # The sanitizer expands % in these names.
    xml_name, log_name = (str(path).replace("%", "%%") for path in (xml, log))
    files = ["--xml", "--save", xml_name, "--log-file", log_name]
    outcome = workspace.run([launcher, *options, *files, *argv])
    # Before CUDA 12.6 there is no such check.
    if f"unrecognised option '{BULK_COPY}'".encode() in outcome.stderr + outcome.stdout:
        at = options.index(BULK_COPY)
        del options[at : at + 2]
        workspace.result.notes.append(f"this compute-sanitizer is too old for {BULK_COPY}")
        outcome = workspace.run([launcher, *options, *files, *argv])
    command = shlex.join([launcher.name, *options, *argv])
    workspace.result.notes.append(f"`{one_line(command, 1000)}` {outcome.ending()}")
    said = (log.read_bytes() if log.is_file() else outcome.stdout).decode(errors="replace")
    _check_sanitizer_worked(tool, program, outcome, said)
    workspace.result.sanitized.append(tool)
    records = [record for record in read_records(xml) if _GAVE_UP not in record.text]
    # racecheck fails a program for a warning too, and so does CCCL's launcher.
    if outcome.status == FINDING_STATUS:
        records = [record._replace(is_error=True) for record in records]
    case = workspace.case
    workspace.result.findings += findings(tool, program.name, records, workspace.root, case.folder)
    if not any(record.is_error for record in records):
        _check_program_passed(tool, program, outcome, said, case.spec.expect.exit)


def _check_sanitizer_worked(tool: str, program: Program, outcome: Outcome, log: str) -> None:
    """Raise if nothing was checked: that is neither a pass nor the program's fault."""
    if outcome.timed_out:
        raise LinkdetError(
            f"{program.name} {outcome.ending()} under {tool}; if it is only too slow, "
            f"raise `timeout` in the case's test.toml or {_SKIP_ADVICE}\n{printable(log, 1000)}"
        )
    if "terminated before first instrumented API call" in log:
        raise LinkdetError(
            f"{program.name} made no CUDA call, so {tool} checked nothing; "
            f"if it never makes one, {_SKIP_ADVICE}"
        )
    if "Device not supported" in log or " SUMMARY: " not in log:
        said = printable(log.strip(), 1000) or outcome.describe()
        raise LinkdetError(f"compute-sanitizer could not run {tool} on {program.name}: {said}")


def _check_program_passed(
    tool: str, program: Program, outcome: Outcome, log: str, expected: int
) -> None:
    if _GAVE_UP in log:
        raise LinkdetError(f"{tool} did not check all of {program.name}:\n{printable(log, 1500)}")
    if re.search(r"ERROR SUMMARY: [1-9]|\([1-9]\d* error", log):
        raise CaseFailed(f"{tool} reports errors, but saved no record:\n{printable(log, 1500)}")
    if outcome.status != expected or outcome.flooded:
        raise CaseFailed(f"{tool} found nothing, but {program.name} itself {outcome.describe()}")
