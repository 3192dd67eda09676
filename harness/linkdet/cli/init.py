"""`linkdet init`"""

import os
import shlex
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from linkdet.cli import checking, print_error
from linkdet.init.builds import find_build, in_repository
from linkdet.init.workflow import DEFAULT_ACTION, WORKFLOW_PATH, default_branches, workflow_text
from linkdet.report.terminal import Line, Terminal
from linkdet.system.errors import LinkdetError
from linkdet.system.text import plural

if TYPE_CHECKING:
    from linkdet.report.model import Report


def add_arguments(parser: ArgumentParser) -> None:
    checking.add_arguments(parser, "the first round's seed; each later round takes the next")
    checking.add_case_arguments(parser)
    parser.add_argument(
        "--action",
        default=DEFAULT_ACTION,
        metavar="OWNER/NAME@REF",
        help=f"the Action that the workflow uses (default: {DEFAULT_ACTION})",
    )
    existing = parser.add_mutually_exclusive_group()
    existing.add_argument(
        "--update", action="store_true", help="add what is new to the linkdet.toml that is there"
    )
    existing.add_argument(
        "--force",
        action="store_true",
        help="replace the workflow, and the [[allow]] and [[expect]] entries of linkdet.toml",
    )


def main(args: Namespace) -> int:
    from linkdet.config import DEFAULT_PATH
    from linkdet.init.config_text import save, starting_point
    from linkdet.init.progress import Progress
    from linkdet.init.rounds import find_known
    from linkdet.report.losses import LossKind
    from linkdet.report.run_lines import RunLines
    from linkdet.system.owned import fingerprint

    config = starting_point(args.config, args.update, args.force)[1]
    workflow = fingerprint(WORKFLOW_PATH.resolve())
    options = {"only": args.only, "relinks": args.relinks, "is_for_init": True}
    with checking.session(args, config, **options) as (session, out), Terminal() as terminal:
        cases, report = checking.begin(args, session)
        folder = checking.as_argument(args.out)
        out.write_json(report)
        terminal.print([(session.linker.title, "bold")])
        progress = Progress(terminal, RunLines(folder).of_problems)
        known = find_known(session, cases, report, progress.begin, progress.add, progress.wait)
        out.write(report)
        if report.error or not any(case.coverage for case in report.cases):
            raise LinkdetError(f"{report.error or 'no case was tested'}; no file was written")
        if any(loss.kind is LossKind.UNFINISHED for case in report.cases for loss in case.losses):
            raise LinkdetError(f"{report.warnings[-1]}; no file was written")
        allow, expect = known.allowances(), known.expectations()
        save(allow, expect, args.config, args.update, args.force, args.out)
        untested = plural(len({name for entry in expect for name in entry.cases} - {"*"}), "case")
        added = f"{plural(len(allow), 'known finding')}, {untested} not tested in full"
        terminal.print(
            [
                ("", ""),
                *((f"! {text}", "yellow") for text in _warnings(report, session.linker.path)),
                (f"wrote {DEFAULT_PATH}: {added}", "bold green"),
                _write_workflow(args, workflow),
                (f"report: {folder}/report.html", ""),
            ]
        )
    if errors := [case.name for case in report.cases if case.status == "error"]:
        print_error(f"every run will fail until these cases can be tested: {', '.join(errors)}")
    return 2 if errors else 0


def _warnings(report: "Report", linker: str) -> Iterator[str]:
    from linkdet.binary.debug_files import file_with_lines
    from linkdet.reach.summary import BUILD_FLAGS
    from linkdet.report.ending import THREAD_FLAG_ADVICE, lacks_thread_flag, lacks_tools

    yield from report.warnings
    if lacks_thread_flag(report):
        yield THREAD_FLAG_ADVICE
    if lacks_tools(report):
        yield (
            "some cases were skipped for a missing tool: the Action's image may run them,"
            " and find more; `linkdet doctor` says what to install"
        )
    if not file_with_lines(Path(linker).resolve()):
        yield f"the linker has no line tables, so no finding gets a line: {BUILD_FLAGS}"


def _write_workflow(args: Namespace, at_start: str) -> Line:
    """Return the line to print. `at_start` is the file's fingerprint: --force spares new edits."""
    from linkdet.linkers.identify import command_words
    from linkdet.system.owned import NotOurs, fingerprint, write_file

    if os.path.lexists(WORKFLOW_PATH) and not args.force:
        return f"kept {WORKFLOW_PATH}; --force replaces it", ""

    def from_repository(command: str) -> list[str]:
        program, *rest = command_words(command)
        if "/" in program and "/" not in (program := in_repository(program)):
            program = f"./{program}"
        return [program, *(in_repository(word) if os.path.exists(word) else word for word in rest)]

    program = command_words(args.linker)[0]
    build = find_build(Path(program)) if "/" in program else None
    inputs = {
        "other-builds": [shlex.join(from_repository(each)) for each in args.other_builds],
        "fixtures": [*map(in_repository, args.fixtures)],
        "only": args.only,
        "bundled": ["true"] if args.bundled else [],
        "relinks": [str(args.relinks)] if args.relinks else [],
        "vary": [",".join(args.vary)] if args.vary else [],
        "tests": [shlex.join(args.tests)] if args.tests else [],
    }
    text = workflow_text(
        args.action, from_repository(args.linker), build, inputs, default_branches()
    )
    data = text.encode(errors="replace")
    try:
        write_file(WORKFLOW_PATH.resolve(), data, lambda path: fingerprint(path) == at_start)
    except NotOurs:
        return f"kept {WORKFLOW_PATH}, which changed while init ran", "yellow"
    advice = "check its steps that build" if build else "add the steps that build or install"
    others = ", and add those for the other builds" if args.other_builds else ""
    return f"wrote {WORKFLOW_PATH}: {advice} the linker{others}", "bold green"
