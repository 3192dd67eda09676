"""The command line. Each command is a module with `add_arguments(parser)` and `main(args)`.

Only the chosen command's module is imported, and it imports the rest inside `main`, so that
`--help` starts quickly.
"""

import argparse
import importlib
import io
import keyword
import signal
import sys
from collections.abc import Callable

from linkdet.system.errors import discard_if_closed, error_text, interrupt, stop_signals
from linkdet.system.text import defused, printable
from linkdet.system.version import VERSION

COMMANDS = {
    "run": "relink cases under changing conditions and report each difference",
    "init": "write a linkdet.toml and a workflow that pass today and fail for anything new",
    "list": "show the cases, and what each is for",
    "explain": "say why two files differ",
    "capture": "run a build and save each of its links as a case",
    "import": "make a case from an lld, mold or wild reproducer",
    "replay": "show a finding again, or show that another linker fixes it",
    "reduce": "shrink a finding to a small regression case",
    "hunt": "look for new findings with random inputs",
    "publish": "post reports as a GitHub check run",
    "doctor": "show what this machine can test, and how to get the rest",
}

# The options whose value may start with a dash.
_TAKE_DASHES = ("--vary", "--linker", "--baseline", "--fixtures", "--only", "--out", "--config")


def build_parser(command: str | None) -> argparse.ArgumentParser:
    """Return the parser, with the options of `command` alone filled in."""
    parser = argparse.ArgumentParser(
        prog="linkdet",
        description="Check that a linker writes the same bytes every time.",
        epilog="Exit status: 0 tested and clean, 1 a finding or a failed case, 2 could not test.",
    )
    parser.add_argument("--version", action="version", version=f"linkdet {VERSION}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        subparser = commands.add_parser(name, help=summary, description=summary)
        if name == command:
            module_name = f"{name}_" if keyword.iskeyword(name) else name
            module = importlib.import_module(f"linkdet.cli.{module_name}")
            module.add_arguments(subparser)
            subparser.set_defaults(main=module.main)
    return parser


def _attach_dashed_values(words: list[str]) -> list[str]:
    """Turn `--vary -clock`, which argparse would take for two options, into `--vary=-clock`."""
    joined: list[str] = []
    for at, word in enumerate(words):
        if word == "--":
            return joined + words[at:]
        if joined and joined[-1] in _TAKE_DASHES and word[:1] == "-" and word[:2] != "--":
            joined[-1] += f"={word}"
        else:
            joined.append(word)
    return joined


def print_error(error: BaseException | str) -> None:
    first, *rest = defused(printable(str(error), 4000)).split("\n")
    # Later lines may be the linker's own, and a CI runner obeys a line that starts with "::".
    lines = [f"linkdet: error: {first}", *(f"  | {line}" for line in rest)]
    with discard_if_closed(sys.stderr):
        print(*lines, sep="\n", file=sys.stderr)


def guarded(command: Callable[[], int]) -> int:
    """Run `command`, and turn any error into status 2. Python's own 1 would mean a finding."""
    try:
        return command()
    except SystemExit:
        raise
    except BaseException as error:  # A panic in a Rust library is no Exception.
        print_error(error_text(error))
        return 2


def main(argv: list[str] | None = None) -> int:
    return guarded(lambda: _run(_attach_dashed_values(sys.argv[1:] if argv is None else argv)))


def _run(words: list[str]) -> int:
    args = build_parser(words[0] if words else None).parse_args(words)
    # A stray word, as in `--only a b`, must not be run as a program.
    if getattr(args, "tests", None) and "--" not in words:
        print_error(f"unrecognized argument: {args.tests[0]}; a test command goes after `--`")
        return 2
    # A file's name may hold anything, and the locale may be plain ASCII.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    previous = {n: signal.signal(n, interrupt) for n in stop_signals()}
    try:
        status: int = args.main(args)
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
    return status
