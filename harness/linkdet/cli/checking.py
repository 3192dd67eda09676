"""What `run`, `init` and `hunt` share: their common options, and how they begin and end."""

import contextlib
import os
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from linkdet.cli import print_error, values
from linkdet.system.errors import Interrupted, LinkdetError
from linkdet.system.text import printable

if TYPE_CHECKING:
    from linkdet.cases.case import Case
    from linkdet.config import Config
    from linkdet.report.model import Report
    from linkdet.report.run_lines import RunLines
    from linkdet.report.terminal import Terminal
    from linkdet.run.out_folder import OutFolder
    from linkdet.run.session import Session


def add_arguments(parser: ArgumentParser, seed_help: str) -> None:
    add = parser.add_argument
    add("--linker", required=True, metavar="PATH", help="the linker under test")
    add(
        "--other-build",
        action="append",
        default=[],
        dest="other_builds",
        metavar="COMMAND",
        help="another build of the same source, which must write the same bytes; repeatable",
    )
    add(
        "--out",
        type=Path,
        default=Path("linkdet-out"),
        metavar="DIR",
        help="for reports and bundles; they replace an earlier run's (default: linkdet-out)",
    )
    add("--seed", type=int, default=0, metavar="N", help=f"{seed_help} (default: 0)")
    add(
        "--jobs",
        type=values.positive,
        default=len(os.sched_getaffinity(0)),
        metavar="N",
        help="cases at a time (default: the number of cores)",
    )
    add(
        "--vary",
        action="append",
        default=[],
        metavar="+NAME,-NAME",
        help="switch conditions on and off",
    )
    add_config(parser)


def add_config(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--config",
        type=Path,
        metavar="FILE",
        help="your linkers, conditions and known findings (default: linkdet.toml, if it exists)",
    )


def add_baseline(parser: ArgumentParser) -> None:
    help = "an older linker; what it shows too is only a notice"
    parser.add_argument("--baseline", metavar="PATH", help=help)


def add_choice_of_cases(parser: ArgumentParser) -> None:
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
    add("--bundled", action="store_true", help="take the bundled cases as well as the others")


def add_case_arguments(parser: ArgumentParser) -> None:
    add_choice_of_cases(parser)
    add = parser.add_argument
    add(
        "--relinks",
        type=values.positive,
        metavar="N",
        help="relinks of each link (default: about 24, and more for quick links with threads)",
    )
    add(
        "--deadline",
        type=values.duration,
        metavar="TIME",
        help="end by then, with a report; it is an error if that leaves a link untested",
    )
    add(
        "tests",
        nargs="*",
        metavar="-- COMMAND",
        help="the linker's own tests: each link that they make with --linker becomes a case",
    )


def case_folders(args: Namespace) -> list[Path]:
    from linkdet.cases.discover import bundled_folder

    return [*args.fixtures, bundled_folder()] if args.bundled else [*args.fixtures]


def begin(args: Namespace, session: "Session") -> tuple[list["Case"], "Report"]:
    """Return the cases, and a report for them. This runs the linker's own tests, if given."""
    from linkdet.cases.discover import discover
    from linkdet.cases.saved.from_tests import record_tests
    from linkdet.run.reporting import new_report

    folders = case_folders(args)
    if args.tests:
        folders.append(session.scratch / "recorded")
        if record_tests(args.tests, args.linker, folders[-1]).interrupted:
            raise LinkdetError("the tests were interrupted")
        # The tests may have rebuilt it.
        session.linker = session.identify(args.linker)
    cases, warnings = discover(folders, args.only)
    report = new_report(session)
    report.warnings = warnings
    return cases, report


@contextlib.contextmanager
def session(
    args: Namespace, config: "Config | None" = None, **more: Any
) -> Iterator[tuple["Session", "OutFolder"]]:
    """Open the session and the out folder, which from here on holds a valid report."""
    from linkdet.config import load_config
    from linkdet.report.load import error_report
    from linkdet.run.deadline import Deadline
    from linkdet.run.out_folder import open_out
    from linkdet.run.reporting import UNFINISHED
    from linkdet.run.session import Options, open_session
    from linkdet.system.cache import trim

    deadline = Deadline(args.deadline) if getattr(args, "deadline", None) else None
    with open_out(args.out, keep_bundles=True) as out:
        out.write_json(error_report(UNFINISHED))
        try:
            if deadline:
                deadline.start_alarm()
            out.refuse_cases_inside(getattr(args, "fixtures", ()))
            names = ("linker", "other_builds", "seed", "jobs", "vary")
            common = {name: getattr(args, name) for name in names}
            options = Options(
                config=config or load_config(args.config), deadline=deadline, **common, **more
            )
            out.bundle_limit = options.config.bundle_limit_mib << 20
            with open_session(options, out) as opened:
                try:
                    yield opened, out
                finally:
                    trim(opened.cache)
        except (LinkdetError, Interrupted) as error:
            if not out.has_results:
                out.write(error_report(printable(str(error), 4000)))
            raise
        finally:
            if deadline:
                deadline.stop_alarm()


def as_argument(out: Path) -> str:
    """Spell the folder so that no command takes it for an option."""
    return f"./{out}" if str(out).startswith("-") else str(out)


def conclude(out: "OutFolder", report: "Report", terminal: "Terminal", lines: "RunLines") -> int:
    from linkdet.report.model import EXIT_STATUS

    out.write(report)
    terminal.print(lines.of_ending(report))
    if report.verdict == "error":
        reasons = (f"{case.name}: {case.reason}" for case in report.cases if case.status == "error")
        problem = report.error or next(reasons, "nothing was tested: no case of this shard applies")
        print_error(problem.splitlines()[0])
    return EXIT_STATUS[report.verdict]
