"""Running a case's program under compute-sanitizer, and saying what became of it."""

import re
import shlex
from collections import defaultdict
from fnmatch import fnmatchcase
from pathlib import Path

from linkdet.cases.gpu_spec import Cuda, SkipRule
from linkdet.cases.workspace import Workspace
from linkdet.errors import CaseFailed, LinkdetError
from linkdet.process import Outcome
from linkdet.report.model import Finding, Location
from linkdet.text import one_line, plural, printable
from linkdet.verify.cuda.launch import FINDING_STATUS, Program, read_program, sanitizer_options
from linkdet.verify.cuda.records import Frame, Record, read_records
from linkdet.verify.cuda.toolkit import ADVICE, Toolkit
from linkdet.verify.gpu_settings import GpuSettings

_SKIP_ADVICE = "add a `sanitizer_skip` rule with that reason"
_LIBRARY_HEADER = re.compile(r"^/usr/(include|lib)/|/(cuda[^/]*|cu\d+)/(.*/)?include/|/tmpxft_")


def sanitize(workspace: Workspace, settings: GpuSettings, toolkit: Toolkit) -> None:
    if not settings.tools:
        return
    launcher = toolkit.tool("compute-sanitizer")
    if launcher is None:
        raise LinkdetError(f"compute-sanitizer is not installed; {ADVICE}")
    case, result = workspace.case, workspace.result
    table = case.spec.cuda or Cuda()
    program = read_program(case.spec.run or "", workspace.cwd, table.catch2)
    rules = [*table.sanitizer_skip, *settings.skip_rules]
    for tool in settings.tools:
        if rule := matching_rule(rules, tool, case.name, program.name):
            result.notes.append(f"{tool} skipped: {one_line(rule.reason)}")
            continue
        xml, log = (workspace.private / f"{tool}.{suffix}" for suffix in ("xml", "log"))
        options, argv = sanitizer_options(tool, settings.suppressions), program.argv(tool)
        # The sanitizer expands % in these names.
        xml_name, log_name = (str(path).replace("%", "%%") for path in (xml, log))
        files = ["--xml", "--save", xml_name, "--log-file", log_name]
        outcome = workspace.run([launcher, *options, *files, *argv])
        command = shlex.join([launcher.name, *options, *argv])
        result.notes.append(f"`{one_line(command, 1000)}` {outcome.ending()}")
        said = log.read_text(errors="replace") if log.exists() else ""
        check_sanitizer_worked(tool, program, outcome, said)
        found = findings(tool, program, read_records(xml), workspace.root, case.folder)
        result.findings += found
        if not any(finding.level == "failure" for finding in found):
            check_program_passed(tool, program, outcome, said, case.spec.expect.exit)


def matching_rule(rules: list[SkipRule], tool: str, *names: str) -> SkipRule | None:
    for rule in rules:
        if (not rule.tools or tool in rule.tools) and any(fnmatchcase(n, rule.name) for n in names):
            return rule
    return None


def check_sanitizer_worked(tool: str, program: Program, outcome: Outcome, log: str) -> None:
    """Raise if nothing was checked: that is neither a pass nor the program's fault."""
    if outcome.timed_out:
        return
    if "terminated before first instrumented API call" in log:
        raise LinkdetError(
            f"{program.name} made no CUDA call, so {tool} checked nothing; "
            f"if it never makes one, {_SKIP_ADVICE}"
        )
    if "Device not supported" in log or " SUMMARY: " not in log:
        said = printable(log.strip(), 1000) or outcome.describe()
        raise LinkdetError(f"compute-sanitizer could not run {tool} on {program.name}: {said}")


def check_program_passed(
    tool: str, program: Program, outcome: Outcome, log: str, expected: int
) -> None:
    if outcome.timed_out:
        raise LinkdetError(
            f"{program.name} {outcome.ending()} under {tool}; if it is only too slow, "
            f"raise `timeout` in the case's test.toml or {_SKIP_ADVICE}"
        )
    if re.search(r"ERROR SUMMARY: [1-9]|\([1-9]\d* error", log):
        raise CaseFailed(f"{tool} reports errors, but saved no record:\n{printable(log, 1500)}")
    only_warned = outcome.status == FINDING_STATUS and "returned an error" not in log
    if outcome.status != expected and not only_warned:
        raise CaseFailed(f"{tool} found nothing, but {program.name} itself {outcome.describe()}")


def findings(
    tool: str, program: Program, records: list[Record], root: Path, folder: Path
) -> list[Finding]:
    """One finding for each kind of record at each line: every thread reports the same fault."""
    groups: dict[tuple[str, str | None, Frame | None], list[Record]] = defaultdict(list)
    for record in records:
        own = (frame for frame in record.frames if not _LIBRARY_HEADER.search(frame.path))
        in_case = (frame for frame in record.frames if Path(frame.path).is_relative_to(root))
        groups[record.kind, record.kernel, next(in_case, next(own, None))].append(record)
    found = []
    for (kind, kernel, frame), group in groups.items():
        place = f" in kernel {kernel}" if kernel else ""
        place += f" at {Path(frame.path).name}:{frame.line}" if frame else ""
        needs = "-lineinfo" if kernel else "-g"
        found.append(
            Finding(
                kind="sanitizer",
                level="failure" if any(record.is_error for record in group) else "warning",
                tool=tool,
                output=one_line(program.name),
                message=one_line(group[0].text.rstrip(".") + place, 600)
                + f"\n{plural(len(group), 'record')} of kind {one_line(kind)}",
                key=one_line(f"sanitizer:{tool}:{kind}"),
                location=_source(frame, root, folder) if frame else None,
                advice=None if frame else f"compile with {needs} to get a file and a line",
            )
        )
    return found


def _source(frame: Frame, root: Path, folder: Path) -> Location | None:
    """The user's own file, where the program names a copy, perhaps that of an earlier run."""
    path = Path(frame.path)
    _, in_copy, rest = frame.path.partition(f"/{root.parent.name}/{root.name}/")
    original = (folder / rest if in_copy else folder / path).resolve()
    return Location(path=str(original), line=frame.line) if original.is_file() else None
