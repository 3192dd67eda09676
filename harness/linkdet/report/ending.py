"""What a run comes to, in a few rows: what was tested, what was not, and what to do next.

The rows hold untrusted text: escape them on output.
"""

from collections import Counter
from collections.abc import Iterator

from linkdet.report.coverage_text import some_names
from linkdet.report.faults import shortest_names, whole_conditions
from linkdet.report.groups import Group, grouped
from linkdet.report.losses import TOOLS, LossKind
from linkdet.report.model import CaseResult, Coverage, Report
from linkdet.report.not_varied import not_varied
from linkdet.report.reach import reach_sentences
from linkdet.report.wording import replay_command
from linkdet.system.text import one_line, plural

_NOT_FOR_THE_LINKER = (LossKind.UNSUPPORTED, LossKind.REJECTED)
_MOST_TOOLS = 3
THREAD_FLAG_ADVICE = "give the linker's flag for threads in a [[linker]] table of linkdet.toml"


def ending_rows(report: Report, out: str = "") -> list[tuple[str, str]]:
    """(label, text) rows. `out` is the out folder, if the reader has it."""
    tested = [case.coverage for case in report.cases if case.coverage]
    varied = dict.fromkeys(name for coverage in tested for name in coverage.conditions)
    asked, to_name = not_varied(tested)
    rows = {
        "varied": [", ".join(whole_conditions(varied))] if varied else [],
        "reach": reach_sentences(report.reach),
        "untested": [
            *_skips(report.cases),
            *_programs_not_run(report.cases),
            *_partly_tested(tested),
            *_unvaried(tested, {*varied}),
        ],
        "asked": [f"and not varied: {some_names(asked, to_name)}"] if asked else [],
        "next": [*_next_steps(report, out)],
    }
    return [(label, "; ".join(parts)) for label, parts in rows.items() if parts]


def _skips(cases: list[CaseResult]) -> Iterator[str]:
    """The skipped cases, by reason. A missing tool comes first, since the user can mend that."""
    tools: Counter[str] = Counter()
    not_taken = others = 0
    for case in (case for case in cases if case.status == "skipped"):
        if missing := [loss.why for loss in case.losses if loss.kind in TOOLS]:
            tools[one_line(missing[0].partition(";")[0], 60)] += 1
        elif any(loss.kind in _NOT_FOR_THE_LINKER for loss in case.losses):
            not_taken += 1
        else:
            others += 1
    for why, count in (named := tools.most_common(_MOST_TOOLS)):
        yield f"{plural(count, 'case')}, as {why}"
    if rest := tools.total() - sum(count for _, count in named):
        yield f"{plural(rest, 'case')} for lack of other tools"
    if not_taken:
        yield f"{plural(not_taken, 'case')} that the linker does not take"
    if others:
        yield plural(others, "other skipped case" if tools or not_taken else "skipped case")


def _programs_not_run(cases: list[CaseResult]) -> Iterator[str]:
    losses = (loss for case in cases for loss in case.losses if loss.kind is LossKind.NOT_RUN)
    for step, count in Counter(loss.subject for loss in losses).items():
        yield f"{'running' if step == 'run' else f'{step} on'} {plural(count, 'GPU program')}"


def _unvaried(tested: list[Coverage], varied: set[str]) -> Iterator[str]:
    """The conditions that no case had."""
    lost = {
        "switched off": (name for each in tested for name in each.off),
        "too few relinks": (name for each in tested for name in each.not_tried),
        "not applied": (name.partition("=")[0] for each in tested for name in each.not_applied),
    }
    for why, names in lost.items():
        if never := [name for name in dict.fromkeys(names) if name not in varied]:
            yield f"{some_names(shortest_names(never), 5)} ({why})"
            varied = varied.union(never)


def _partly_tested(tested: list[Coverage]) -> Iterator[str]:
    if count := sum(bool(each.masks or each.left_out) for each in tested):
        yield f"some options or outputs of {plural(count, 'case')}"


def _next_steps(report: Report, out: str) -> Iterator[str]:
    failures = [group for group in grouped(report) if group.level == "failure"]
    broken = [case.name for case in report.cases if case.is_broken]
    if failures:
        yield _how_to_fix(failures, out)
    elif broken:
        yield f"see what went wrong in {some_names(broken)}"
    elif report.verdict == "failed":
        yield "add a test that runs the changed code"
    if fixed := len(report.fixed):
        yield f"take {plural(fixed, 'fixed fault')} out of linkdet.toml"
    if lacks_thread_flag(report):
        yield THREAD_FLAG_ADVICE
    if report.warnings:
        yield f"read {plural(len(report.warnings), 'warning')} about the run"
    if lacks_tools(report):
        yield "`linkdet doctor` says what to install"
    if out:
        yield f"the report is {out}/report.html"


def lacks_tools(report: Report) -> bool:
    return any(loss.kind in TOOLS for case in report.cases for loss in case.losses)


def lacks_thread_flag(report: Report) -> bool:
    """Whether a linker without a profile ran threads whose number could not be varied."""
    tested = [case.coverage for case in report.cases if case.coverage]
    is_threaded = report.linker.kind == "unknown" and any(each.concurrent for each in tested)
    return is_threaded and not any("threads" in each.conditions for each in tested)


def _how_to_fix(failures: list[Group], out: str) -> str:
    which = f"one of {len(failures):,} failures" if failures[1:] else "the failure"
    case, finding = min((group.best for group in failures), key=lambda each: each.vagueness)
    if finding.bundle:
        return f"see {which} again with `{replay_command(finding, out)}`"
    return f"look at {which}, in {case.name}"
