"""`linkdet reduce`"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from linkdet.cli import values
from linkdet.cli.replay import add_bundle_arguments


def add_arguments(parser: ArgumentParser) -> None:
    add_bundle_arguments(parser)
    add = parser.add_argument
    add("--out", type=Path, metavar="DIR", help="the new case (default: FINDING_DIR/reduced)")
    add(
        "--budget",
        type=values.duration,
        default="9m",
        metavar="TIME",
        help="keep the best result when this time is up (default: 9m)",
    )


def main(args: Namespace) -> int:
    import shlex

    from linkdet.bundle.record import read_record
    from linkdet.bundle.reduce import Reduction, reduce_bundle
    from linkdet.bundle.regression.script import SCRIPT_NAME
    from linkdet.linkers.identify import command_words
    from linkdet.report.terminal import Terminal
    from linkdet.system import process
    from linkdet.system.folders import free_path
    from linkdet.system.text import one_line, plural

    target = args.out or free_path(args.bundle, "reduced")
    process.contain()
    with Terminal() as terminal:
        sizes = set()

        def show(so_far: Reduction) -> None:
            terminal.progress(f"{plural(so_far.candidates, 'candidate')} tried")
            if so_far.after not in sizes:
                sizes.add(so_far.after)
                terminal.print([(f"still shows with {so_far.after}", "dim")])

        result = reduce_bundle(
            args.bundle, target, args.budget, show, args.linker, args.other_build
        )
        ending = f"{result.stopped}; kept the best so far" if result.stopped else "reduced"
        script = target / SCRIPT_NAME
        linker = command_words(args.linker or read_record(args.bundle).linker.path)[0]
        test = f"  test     {shlex.join(['sh', str(script), linker])}"
        terminal.print(
            [
                (f"{ending}, after {plural(result.candidates, 'candidate')}", "bold"),
                (f"  from     {result.before}", ""),
                (f"  to       {result.after}", ""),
                (f"  link     {one_line(shlex.join(result.args), 600)}", ""),
                (f"  case     {target}", ""),
                *([(test, "")] if script.exists() else []),
                *((f"  note     {note}", "dim") for note in result.notes),
            ]
        )
    return 2 if result.interrupted else 0
