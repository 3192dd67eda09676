"""`linkdet import`: make a case from an lld, mold or wild reproducer."""

import argparse
import re
import shlex
import sys
from pathlib import Path

from linkdet.system.text import one_line


def _size(text: str) -> int:
    if not (size := re.fullmatch(r"(?i)(\d+)(?:([KMGT])i?)?B?", text)):
        raise argparse.ArgumentTypeError(f"{text!r} is not a size such as 500M or 20G")
    return int(size[1]) << 10 * " KMGT".index((size[2] or " ").upper())


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "reproducer",
        type=Path,
        metavar="REPRODUCER",
        help="a tar file from lld's --reproduce or mold's --repro, or wild's save folder",
    )
    parser.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="the folder to add the case to"
    )
    parser.add_argument(
        "--max-size",
        type=_size,
        default="4G",
        metavar="SIZE",
        help="refuse a reproducer that is larger when unpacked (default: %(default)s)",
    )


def main(args: argparse.Namespace) -> int:
    from linkdet.cases.saved.from_reproducer import import_reproducer

    cases, warnings = import_reproducer(args.reproducer, args.out, args.max_size)
    for warning in warnings:
        print(f"linkdet: warning: {one_line(warning, 2000)}", file=sys.stderr)
    for case in cases:
        print(f"saved {one_line(str(case))}")
    print(f"next: linkdet run --linker PATH --fixtures {one_line(shlex.quote(str(args.out)))}")
    return 0
