"""`linkdet run`"""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from linkdet.cli import checking, values
from linkdet.system.errors import LinkdetError

if TYPE_CHECKING:
    from linkdet.session import Session


def add_arguments(parser: ArgumentParser) -> None:
    checking.add_arguments(parser, seed="draws the mixes and delays")
    add = parser.add_argument
    add(
        "--fixtures",
        action="append",
        default=[],
        type=Path,
        metavar="DIR",
        help="a folder of cases, or one case; repeatable (default: the bundled cases)",
    )
    add(
        "--only",
        action="append",
        default=[],
        metavar="GLOB",
        help="only the cases whose names match; repeatable",
    )
    add(
        "--relinks",
        type=values.positive,
        metavar="N",
        help="relinks of each link (default: 18 to 174, by what can matter)",
    )
    add(
        "--budget",
        type=values.duration,
        metavar="TIME",
        help="go on relinking until this time is up, such as 10m",
    )
    add("--baseline", metavar="PATH", help="an older linker; what it shows too is only a notice")
    add("--shard", type=values.shard, metavar="I/N", help="run part I of N of the cases")
    add(
        "--gpu",
        choices=("auto", "require", "off"),
        default="auto",
        help="whether GPU programs run (default: auto)",
    )
    add(
        "--sanitize",
        metavar="TOOL,...",
        help="run CUDA programs under memcheck, racecheck, initcheck or synccheck",
    )
    add("--suppressions", type=Path, metavar="FILE", help="a compute-sanitizer suppressions file")
    add("--quiet", action="store_true", help="leave out the lines of cases that pass")
    add("--bundled", action="store_true", help="run the bundled cases as well as the others")
    add(
        "tests",
        nargs="*",
        metavar="-- COMMAND",
        help="the linker's own tests: each link that they make with --linker becomes a case",
    )


def _case_folders(args: Namespace, session: "Session") -> list[Path]:
    from linkdet.cases.discover import bundled_folder
    from linkdet.cases.saved.from_tests import record_tests

    folders = [*args.fixtures, *[bundled_folder()] * args.bundled]
    if args.tests:
        folders.append(session.scratch / "recorded")
        if record_tests(args.tests, args.linker, folders[-1]).interrupted:
            raise LinkdetError("the tests were interrupted")
        # The tests may have rebuilt it.
        session.linker = session.identify(args.linker)
    return folders


def main(args: Namespace) -> int:
    from linkdet.cases.discover import discover, take_shard
    from linkdet.report.groups import Groups
    from linkdet.report.terminal import Terminal, case_lines
    from linkdet.run.whole_run import new_report, run_cases
    from linkdet.system.text import plural

    names = ("baseline", "only", "relinks", "budget", "gpu", "sanitize", "suppressions")
    options = {name: getattr(args, name) for name in names}
    with checking.session(args, **options) as (session, out), Terminal() as terminal:
        folders = _case_folders(args, session)
        report, linker = new_report(session), session.linker
        cases, report.warnings = discover(folders, args.only)
        if args.shard:
            cases, report.shard = take_shard(cases, *args.shard)
        out.write_json(report)
        terminal.print(
            [(f"{linker.version} ({linker.kind}): {plural(len(cases), 'case')}", "bold")]
        )
        folder, shown = checking.shown(args.out), Groups()
        run_cases(
            session,
            cases,
            report,
            lambda result: terminal.print(case_lines(result, folder, args.quiet, shown)),
            lambda running: terminal.progress(
                f"[{len(report.cases)}/{len(cases)}] {', '.join(case.name for case in running)}"
            ),
        )
        return checking.conclude(args, out, report, terminal)
