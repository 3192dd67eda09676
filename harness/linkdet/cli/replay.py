"""`linkdet replay`"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from linkdet.cli import print_error, values

# What `git bisect run` takes for "skip this commit".
CANNOT_TEST = 125


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = (
        f"Exit status, as git bisect run wants it: 0 it does not show, 1 it shows, {CANNOT_TEST} "
        "this linker cannot be tested. A bundle that cannot be read gives 2."
    )
    add = parser.add_argument
    add("bundle", type=Path, metavar="FINDING_DIR", help="a folder from findings/ in a run's --out")
    add("--linker", metavar="PATH", help="default: the linker that showed the finding")
    add(
        "--relinks",
        type=values.positive,
        metavar="N",
        help="links under the trigger (default: 20 if it shows, else 60 to 600)",
    )


def main(args: Namespace) -> int:
    from linkdet.bundle.opened import open_bundle, read_bundle
    from linkdet.bundle.replay import replay
    from linkdet.report.terminal import Terminal, finding_lines
    from linkdet.report.wording import tallies
    from linkdet.system import process
    from linkdet.system.errors import LinkdetError

    record, case = read_bundle(args.bundle)
    process.contain()
    try:
        with open_bundle(record, case, args.linker) as bundle, Terminal() as terminal:
            linker = bundle.session.linker
            same = "the same" if linker.sha256 == record.linker.sha256 else "not the same"
            terminal.print([(f"{linker.version}: {same} binary as in the finding", "bold")])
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
