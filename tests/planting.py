"""Real linkers with one planted fault each, and a small case for them to link."""

import json
import subprocess
from pathlib import Path

from support import linkdet, need, read_report, write_files

SOURCE = """
.globl _start, slot
.text
_start: .long 0
.data
.quad 0
.type slot, @object
slot: .ascii "SLOT"
.size slot, 4
.type spare, @object
spare: .ascii "SPAR"
.size spare, 4
"""
SPEC = 'compile = "as a.s -o a.o"\nlink = "a.o -o out"\n'
PROFILE = """
[[linker]]
kind = "planted"
version = "^planted"
threads = "--threads={n}"
backings = ["--written", "--mapped"]
"""


def small_case(folder, spec=SPEC):
    return write_files(folder, {"test.toml": spec, "a.s": SOURCE})


def planted(folder, fault, *flags, name="planted-ld", compiler="cc"):
    """`fault` is a C expression: see planted.c."""
    path = folder / name
    macros = {
        "FAULT": fault,
        "LINKER": json.dumps(need("ld.bfd")),
        "COUNTER": json.dumps(f"{path}.calls"),
    }
    source = Path(__file__).with_name("planted.c")
    defines = [f"-D{macro}={value}" for macro, value in macros.items()]
    subprocess.run(
        [need(compiler), "-O1", "-pthread", *flags, *defines, source, "-o", path], check=True
    )
    return path


def scripted(folder, body, name="scripted-ld"):
    """A shell script that calls itself GNU ld. In `body`, `link` does the real link."""
    path = folder / name
    path.write_text(
        f'#!/bin/sh\nld={need("ld.bfd")}\ncase $1 in --version|--help) exec $ld "$@";; esac\n'
        f'link() {{ $ld $arguments; }}\narguments="$*"\n'
        f'echo >> "$0.calls"\ncall=$(wc -l < "$0.calls")\n{body}\n'
    )
    path.chmod(0o755)
    return path


def check(folder, linker, *args, spec=SPEC, config="", **options):
    """Run the small case. Return the finished process and the report."""
    small_case(folder / "small", spec)
    (folder / "linkdet.toml").write_text(config + PROFILE)
    done = linkdet("run", "--linker", linker, "--fixtures", "small", *args, cwd=folder, **options)
    return done, read_report(folder / "linkdet-out")


def findings(report):
    return [finding for case in report["cases"] for finding in case["findings"]]
