"""`linkdet hunt`"""

from argparse import ArgumentParser, Namespace

from linkdet.cli import checking, values


def add_arguments(parser: ArgumentParser) -> None:
    checking.add_arguments(parser, "seeds the choice of inputs, flags and delays")
    checking.add_baseline(parser)
    parser.add_argument(
        "--budget",
        required=True,
        type=values.duration,
        metavar="TIME",
        help="how long to hunt and reduce, such as 10m",
    )


def main(args: Namespace) -> int:
    from linkdet.hunt.hunter import Hunter
    from linkdet.report.run_lines import RunLines
    from linkdet.report.terminal import Terminal
    from linkdet.run.reporting import new_report

    with checking.session(args, baseline=args.baseline) as (session, out), Terminal() as terminal:
        report, linker = new_report(session), session.linker
        terminal.print([(f"{linker.title}: hunting, seed {args.seed}", "bold")])
        lines = RunLines(checking.as_argument(args.out))
        hunter = Hunter(
            session,
            out,
            report,
            on_new=lambda result: terminal.print(lines.of_problems(result)),
            on_saved=lambda text: terminal.print([(text, "")]),
            on_progress=terminal.progress,
        )
        hunter.hunt(args.budget)
        return checking.conclude(out, report, terminal, lines)
