"""`linkdet run`"""

import os
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from linkdet.cli import print_error, values

if TYPE_CHECKING:
    from linkdet.check.out_folder import OutFolder


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--linker", required=True, metavar="PATH", help="the linker under test")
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
        "--out",
        type=Path,
        default=Path("linkdet-out"),
        metavar="DIR",
        help="where reports and bundles go (default: linkdet-out)",
    )
    add("--seed", type=int, default=0, metavar="N", help="draws the mixes and delays (default: 0)")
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
    add("--config", type=Path, metavar="FILE", help="default: linkdet.toml, if it exists")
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


def main(args: Namespace) -> int:
    from linkdet.check.out_folder import open_out
    from linkdet.errors import Interrupted, LinkdetError
    from linkdet.report.load import error_report
    from linkdet.text import printable

    with open_out(args.out) as out:
        out.write_json(error_report("the run did not finish"))
        try:
            return _run(args, out)
        except (LinkdetError, Interrupted) as error:
            out.write(error_report(printable(str(error), 4000)))
            raise


def _run(args: Namespace, out: "OutFolder") -> int:
    from linkdet.cases.discover import discover, take_shard
    from linkdet.check.run import new_report, run_cases
    from linkdet.check.session import Options, open_session
    from linkdet.config import load_config
    from linkdet.report.model import EXIT_STATUS
    from linkdet.report.terminal import Terminal, case_lines, summary_lines
    from linkdet.text import plural

    names = [
        "linker",
        "baseline",
        "seed",
        "relinks",
        "budget",
        "jobs",
        "vary",
        "gpu",
        "sanitize",
        "suppressions",
    ]
    options = Options(config=load_config(args.config), **{n: getattr(args, n) for n in names})
    out.bundle_limit = options.config.bundle_limit_mib << 20
    cases, warnings = discover(args.fixtures, args.only)
    shown_out = str(args.out) if str(args.out)[0] != "-" else f"./{args.out}"
    with open_session(options, out) as session, Terminal() as terminal:
        report = new_report(session)
        report.warnings = warnings
        if args.shard:
            cases, report.shard = take_shard(cases, *args.shard)
        out.write_json(report)
        linker = session.linker
        terminal.print(
            [(f"{linker.version} ({linker.kind}): {plural(len(cases), 'case')}", "bold")]
        )
        run_cases(
            session,
            cases,
            report,
            lambda result: terminal.print(case_lines(result, shown_out, args.quiet)),
            lambda running: terminal.progress(
                f"[{len(report.cases)}/{len(cases)}] {', '.join(case.name for case in running)}"
            ),
        )
        out.write(report)
        terminal.print(summary_lines(report, f"{shown_out}/report.html"))
    if report.verdict == "error":
        reasons = (f"{case.name}: {case.reason}" for case in report.cases if case.status == "error")
        problem = report.error or next(reasons, "nothing was tested: no case of this shard applies")
        print_error(problem.splitlines()[0])
    return EXIT_STATUS[report.verdict]
