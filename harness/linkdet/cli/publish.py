"""`linkdet publish`: merge the reports of a run and post them as one check run."""

import argparse
from pathlib import Path

from linkdet.github import MAX_WAIT, TIMEOUT
from linkdet.system.errors import LinkdetError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Reads GITHUB_TOKEN and the runner's GITHUB_* variables. Exits as `run` would."
    parser.add_argument(
        "folders",
        nargs="+",
        type=Path,
        metavar="OUT_DIR",
        help="a folder that `run` wrote, or a folder of them",
    )
    parser.add_argument(
        "--check-name",
        default="linkdet",
        metavar="NAME",
        help="the check run's name (default: %(default)s)",
    )
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="write the merged report.json and junit.xml here"
    )
    parser.add_argument(
        "--timeout",
        type=int,
        default=TIMEOUT,
        metavar="SECONDS",
        help="limit for each request (default: %(default)s)",
    )
    parser.add_argument(
        "--max-wait",
        type=int,
        default=MAX_WAIT,
        metavar="SECONDS",
        help="time to lose to outages and rate limits before falling back (default: %(default)s)",
    )


def main(args: argparse.Namespace) -> int:
    from linkdet.github.publish import publish_folders

    if args.timeout < 1 or args.max_wait < 0:
        raise LinkdetError("--timeout must be at least 1, and --max-wait at least 0")
    return publish_folders(args.folders, args.check_name, args.out, args.timeout, args.max_wait)
