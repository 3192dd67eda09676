"""`linkdet explain A B`. The exit status follows cmp: 0 same, 1 different, 2 trouble."""

import argparse
import sys
from pathlib import Path

from linkdet.system.errors import LinkdetError
from linkdet.system.text import one_line

_MOST_PLACES = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("reference", metavar="A", type=Path, help="the reference file or folder")
    parser.add_argument("divergent", metavar="B", type=Path, help="the one to compare with it")
    parser.add_argument("--json", action="store_true", help="print the explanation as JSON")
    parser.add_argument(
        "--map", type=Path, metavar="FILE", help="the link map of A, to name input files"
    )
    parser.add_argument(
        "--inputs",
        type=Path,
        metavar="FILE",
        nargs="+",
        default=[],
        help="the link's objects and archives, to name input files without a map",
    )


def main(args: argparse.Namespace) -> int:
    import msgspec

    from linkdet.explain import explain
    from linkdet.report.explanation_text import explanation_rows, labelled, sizes_text

    for path in filter(None, [args.reference, args.divergent, args.map, *args.inputs]):
        if not path.exists():
            raise LinkdetError(f"{path} does not exist")
    found = explain(args.reference, args.divergent, link_map=args.map, inputs=args.inputs)
    if args.json:
        fields = msgspec.to_builtins(found)
        del fields["picture"]
        fields["places"] = [
            {"key": each.key, "summary": each.cause.summary} for each in found.places
        ]
        sys.stdout.buffer.write(msgspec.json.format(msgspec.json.encode(fields)) + b"\n")
    else:
        verb = "are identical" if found.identical else "differ"
        where = "" if found.offset is None or args.reference.is_dir() else f" at {found.offset:#x}"
        names = one_line(f"{args.reference} and {args.divergent}", 1000)
        lines = [f"{names} {verb}{where} ({sizes_text(found.sizes)})"]
        rows = explanation_rows(found.cause, found.echoes, found.notes)
        rows += [("key", found.key)] if found.key else []
        if (keys := [place.key for place in found.places]) and keys != [found.key]:
            rows += labelled("places", keys[:_MOST_PLACES])
            rows += [("", f"and {len(rest)} more")] if (rest := keys[_MOST_PLACES:]) else []
        lines += [f"  {label:<6} {one_line(text, 600)}" for label, text in rows]
        sys.stdout.buffer.write("\n".join([*lines, ""]).encode())
    return 0 if found.identical else 1
