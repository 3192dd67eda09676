"""`linkdet run`"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from linkdet.cli import checking, values


def add_arguments(parser: ArgumentParser) -> None:
    checking.add_arguments(parser, "seeds the choice of conditions and delays")
    checking.add_case_arguments(parser)
    add = parser.add_argument
    add(
        "--budget",
        type=values.duration,
        metavar="TIME",
        help="go on relinking until this time is up, such as 10m",
    )
    checking.add_baseline(parser)
    add(
        "--diff",
        type=Path,
        metavar="FILE",
        help="the change under test, as `git diff` prints it; tells which of its lines ran",
    )
    add(
        "--require-reach",
        action="store_true",
        help="fail if a function that --diff changes never ran",
    )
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
    detail = parser.add_mutually_exclusive_group().add_argument
    detail("--quiet", action="store_true", help="print only failures, and the ending")
    detail("--verbose", action="store_true", help="print every finding in full, and every loss")


def main(args: Namespace) -> int:
    from linkdet.cases.discover import take_shard
    from linkdet.report.run_lines import RunLines
    from linkdet.report.terminal import Terminal
    from linkdet.run.whole_run import run_cases
    from linkdet.system.errors import LinkdetError
    from linkdet.system.text import plural

    names = ("baseline", "only", "relinks", "budget", "gpu", "sanitize", "suppressions")
    options = {name: getattr(args, name) for name in (*names, "diff", "require_reach")}
    with checking.session(args, reach=True, **options) as (session, out), Terminal() as terminal:
        if args.require_reach and not args.diff:
            raise LinkdetError("--require-reach needs --diff FILE, which says what must be reached")
        # This reads the diff now, so that one which cannot be read does not cost a whole run.
        _ = session.reach
        cases, report = checking.begin(args, session)
        if args.shard:
            cases, report.shard = take_shard(cases, *args.shard)
        out.write_json(report)
        if not args.quiet:
            terminal.print([(f"{session.linker.title}: {plural(len(cases), 'case')}", "bold")])
        lines = RunLines(checking.as_argument(args.out), args.quiet, args.verbose)
        run_cases(
            session,
            cases,
            report,
            lambda result: terminal.print(lines.of_case(result)),
            lambda running: terminal.progress(
                f"[{len(report.cases)}/{len(cases)}] {', '.join(case.name for case in running)}"
            ),
            out.write_json,
        )
        return checking.conclude(out, report, terminal, lines)
