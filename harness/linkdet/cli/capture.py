"""`linkdet capture`: run a build and save each of its links as a case."""

import argparse
import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from linkdet.system.errors import LinkdetError
from linkdet.system.text import one_line, plural

if TYPE_CHECKING:
    from linkdet.cases.saved.from_build import SavedCases


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = (
        "%(prog)s --out DIR [--linker PATH | --linker-name GLOB] [--keep-probes] -- COMMAND..."
    )
    parser.epilog = "Exits as the build does; with 2 if it passed but a link could not be saved."
    parser.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="the folder to add the cases to"
    )
    parser.add_argument(
        "--keep-probes", action="store_true", help="also save the links of configure checks"
    )
    which = parser.add_mutually_exclusive_group()
    which.add_argument(
        "--linker",
        metavar="PATH",
        help="the command runs this linker's tests: save all of its calls, and no other linker's",
    )
    which.add_argument(
        "--linker-name",
        action="append",
        default=[],
        metavar="GLOB",
        help="another file name that means a linker, besides ld, ld.*, lld, mold and the like",
    )
    parser.add_argument("build", nargs="+", metavar="COMMAND", help="the build, such as make -j8")


def main(args: argparse.Namespace) -> int:
    from linkdet.cases.saved.from_build import capture
    from linkdet.cases.saved.from_tests import record_tests

    if args.linker:
        saved = record_tests(args.build, args.linker, args.out)
    else:
        names = [Path(name).name for name in args.linker_name]
        saved = capture(args.build, args.out, names, args.keep_probes)
    lines = [f"warning: {warning}" for warning in saved.warnings]
    lines += [f"error: could not save {error}" for error in saved.errors]
    if saved.cases:
        lines.append(f"saved {plural(len(saved.cases), 'link')} in {args.out}")
    if saved.left_out:
        counts = (plural(count, reason) for reason, count in sorted(saved.left_out.items()))
        lines.append(f"left out {', '.join(counts)}")
    if saved.status and not saved.interrupted:
        lines.append(f"error: the build failed with exit status {saved.status}")
    elif saved.cases:
        words = ["--linker", args.linker or "PATH", "--fixtures", str(args.out)]
        lines.append(f"next: linkdet run {shlex.join(words)}")
    # Standard output belongs to the build.
    for line in lines:
        print(f"linkdet: {one_line(line, 2000)}", file=sys.stderr)
    if saved.interrupted:
        raise LinkdetError("interrupted; the links that had finished are saved")
    if not (saved.status or saved.cases or saved.errors):
        raise LinkdetError(f"nothing was captured: {_why_nothing(saved)}")
    return saved.status or (2 if saved.errors else 0)


def _why_nothing(saved: "SavedCases") -> str:
    if set(saved.left_out) == {"configure probe"}:
        return "every link was a configure probe. Capture the build too, or pass --keep-probes"
    if saved.warnings:
        return "no call of the linker can be repeated"
    if saved.left_out:
        return "no link of the project ended with a new output"
    return (
        "the build started no linker. If it was up to date, clean it first. If its linker has an "
        "unusual name, pass --linker-name. If it links in a container or a daemon, capture there"
    )
