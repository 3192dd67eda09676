"""The changes that a recorded link may need before its relinks can be compared."""

import dataclasses
import re

from linkdet.capture.freeze import Frozen
from linkdet.command.arguments import parse, words_of
from linkdet.command.options import Role

_NULL_OUTPUT = "null.out"
_PARTIAL = {"-r", "-i", "-Ur", "--relocatable"}
# An option that asks for something new each time, and what takes its place.
_BY_DESIGN = {
    r"(--?build-id)=uuid": rf"\1=0x{'0123456789abcdef' * 2}",
    r"(--?shuffle-sections)": r"\1=1",
    r"(--?shuffle-sections=(.*=)?)0": r"\g<1>1",
    r"-random_uuid|--?(perf|stats|time(=.*)?)|-print_statistics": "",
    r"(?i)/time": "",
}


def with_real_output(frozen: Frozen) -> Frozen:
    """Send an output for /dev/null to a file, where it can be compared."""
    arguments = [
        each.with_value(_NULL_OUTPUT)
        if (each.role, each.value) == (Role.OUTPUT, "/dev/null")
        else each
        for each in parse(frozen.args, frozen.format)
    ]
    return dataclasses.replace(frozen, args=words_of(arguments))


def without_chance(frozen: Frozen) -> tuple[Frozen, list[str]]:
    """Fix the seeds of options that are random by design. Return a note for each change."""
    args: list[str] = []
    notes = []
    for argument in parse(frozen.args, frozen.format):
        old = "=".join(argument.words)
        matches = ((re.fullmatch(pattern, old), new) for pattern, new in _BY_DESIGN.items())
        new = next((found.expand(new) for found, new in matches if found), None)
        if new is None:
            args += argument.words
            continue
        args += filter(None, [new])
        change = f"replaced by {new}" if new else "left out"
        notes.append(f"{old} gives something new each time by design, and was {change}")
    env = dict(frozen.env)
    is_partial_lto = "COLLECT_GCC_OPTIONS" in env and not _PARTIAL.isdisjoint(args)
    if is_partial_lto and "-frandom-seed" not in env["COLLECT_GCC_OPTIONS"]:
        env["COLLECT_GCC_OPTIONS"] += " '-frandom-seed=1'"
        notes.append("GCC gives new bytecode random names, so it got -frandom-seed=1")
    return dataclasses.replace(frozen, args=args, env=env), notes
