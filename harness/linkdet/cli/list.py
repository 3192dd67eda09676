"""`linkdet list`"""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from linkdet.cli import checking

if TYPE_CHECKING:
    from linkdet.cases.case import Case
    from linkdet.linkers.identify import Linker


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--linker", metavar="PATH", help="say which cases do not apply to it")
    checking.add_config(parser)
    checking.add_choice_of_cases(parser)


def main(args: Namespace) -> int:
    from linkdet.cases.discover import discover
    from linkdet.config import load_config
    from linkdet.linkers.identify import identify
    from linkdet.report.terminal import Terminal

    cases, warnings = discover(checking.case_folders(args), args.only)
    linker = identify(args.linker, load_config(args.config).linker) if args.linker else None
    width = max(len(case.name) for case in cases)
    with Terminal() as terminal:
        for case in cases:
            why = _why_not(case, linker) if linker else None
            mark = ("- " if why else "✓ ") if linker else ""
            text = f"does not apply: {why}" if why else case.spec.description
            terminal.print([(f"{mark}{case.name:<{width}}  {text}".rstrip(), "dim" if why else "")])
        terminal.print((f"! {warning}", "yellow") for warning in warnings)
    return 0


def _why_not(case: "Case", linker: "Linker") -> str | None:
    from linkdet.cases.target import target_for
    from linkdet.system.errors import CaseSkipped

    try:
        target_for(case, linker)
    except CaseSkipped as skip:
        return str(skip)
    return None
