"""`linkdet replay`"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from linkdet.cli import print_error, values
from linkdet.system.errors import CANNOT_TEST, LinkdetError


def add_bundle_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("bundle", type=Path, metavar="FINDING_DIR", help="a folder from findings/ in a run's --out")
    add("--linker", metavar="PATH", help="the linker (default: the one that showed the finding)")
    add("--other-build", metavar="COMMAND", help="the other build, if the finding needs one")


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = (
        f"Exit status, as git bisect run wants it: 0 it does not show, 1 it shows, {CANNOT_TEST} "
        "this linker cannot be tested. A bundle that cannot be read gives 2."
    )
    add_bundle_arguments(parser)
    add = parser.add_argument
    add(
        "--relinks",
        type=values.positive,
        metavar="N",
        help="relinks under the trigger (default: until it shows, or is sure enough not to)",
    )
    add("--debug", action="store_true", help="leave the linker stopped where it races, for gdb")


def _print_how_to_attach(process: int, thread: int) -> None:
    print(
        f"The linker, process {process}, is stopped at the decisive pause, in thread {thread}.",
        "In another terminal (with sudo, if this system refuses to attach):",
        f"  gdb -p {process} -ex 'thread find {thread}' -ex 'handle SIGSTOP nostop noprint nopass'",
        "linkdet waits until the linker ends. Ctrl-C ends both.",
        sep="\n",
        flush=True,
    )


def main(args: Namespace) -> int:
    from linkdet.bundle.debug import debug
    from linkdet.bundle.opened import open_bundle, read_bundle
    from linkdet.bundle.replay import replay
    from linkdet.report.run_lines import finding_lines
    from linkdet.report.terminal import Terminal
    from linkdet.report.wording import tallies
    from linkdet.system import process

    record, case = read_bundle(args.bundle)
    process.contain()
    try:
        with (
            open_bundle(record, case, args.linker, args.other_build) as bundle,
            Terminal() as terminal,
        ):
            linker = bundle.harness.linker
            same = "the same" if linker.sha256 == record.linker.sha256 else "not the same"
            terminal.print([(f"{linker.version}: {same} binary as in the finding", "bold")])
            if args.debug:
                debug(bundle, _print_how_to_attach)
                return 0
            result = replay(
                bundle, args.relinks, lambda hits, links: terminal.progress(f"{hits} of {links}")
            )
            terminal.print(
                (f"not applied  {name}: {why}", "dim") for name, why in result.not_applied.items()
            )
            terminal.print((f"another fault shows  {each}", "yellow") for each in result.others)
            if result.finding:
                terminal.print(finding_lines(record.case, result.finding))
                return 1
            counts = tallies(result.evidence, record.finding.kind)
            terminal.print([(f"✓ {record.case}  does not show: {counts}", "green")])
            return 0
    except (LinkdetError, OSError) as error:
        print_error(error)
        return CANNOT_TEST
