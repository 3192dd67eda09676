"""The compiler calls that make a case's objects.

A case's `compile` is any shell command, so its calls are known only by watching them.
"""

import contextlib
import os
import shlex
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from msgspec import structs

from linkdet.cases.case import Case
from linkdet.cases.compile import compile_inputs
from linkdet.relink.harness import Harness
from linkdet.system.errors import CaseSkipped, LinkdetError

ASSEMBLERS = ("as", "llvm-mc")
_COMPILERS = ("cc", "c++", "gcc", "g++", "clang", "clang++")

# Keeps the arguments, each file that they name, and stdin if they name none.
_SHIM = """#!/bin/sh
PATH={path}
call=$(mktemp -d {log}/XXXXXX) || exit
printf '%s\\0' "$PWD" {tool} "$@" > "$call/words"
index=0 previous= from_file=
for word; do
  [ "$previous" != -o ] && [ -f "$word" ] && from_file=1 && cp -- "$word" "$call/$index"
  index=$((index + 1)) previous=$word
done
[ -n "$from_file" ] || {{ cat > "$call/stdin"; exec < "$call/stdin"; }}
exec {tool} "$@"
"""


@dataclass(frozen=True)
class CompilerCall:
    cwd: Path
    tool: str
    args: list[str]
    # Holds each file that an argument named, under the argument's index, or else "stdin".
    kept: Path


def compiler_calls(case: Case, harness: Harness, scratch: Path) -> list[CompilerCall]:
    """Build the case's inputs in `scratch`. If that fails, return the calls up to there."""
    log, shims = scratch / "calls", scratch / "bin"
    log.mkdir()
    with contextlib.suppress(LinkdetError, CaseSkipped):
        case = replace(case, spec=structs.replace(case.spec, cache=False))
        workspace = harness.workspace(case, scratch)
        path = workspace.env["PATH"]
        _write_shims(shims, log, path, workspace.target.prefix)
        workspace.env["PATH"] = f"{shims}{os.pathsep}{path}"
        with _first_on_path(shims):
            compile_inputs(workspace)
    calls = []
    for kept in sorted(log.iterdir(), key=lambda each: (each / "words").stat().st_mtime_ns):
        cwd, tool, *args = os.fsdecode((kept / "words").read_bytes()).split("\0")[:-1]
        calls.append(CompilerCall(Path(cwd), tool, args, kept))
    return calls


def _write_shims(shims: Path, log: Path, path: str, prefix: str) -> None:
    shims.mkdir()
    for tool in (start + name for start in {"", prefix} for name in (*ASSEMBLERS, *_COMPILERS)):
        if shutil.which(tool, path=path):
            words = {"path": path, "log": str(log), "tool": tool}
            text = _SHIM.format_map({name: shlex.quote(word) for name, word in words.items()})
            (shims / tool).write_bytes(os.fsencode(text))
            (shims / tool).chmod(0o755)


@contextlib.contextmanager
def _first_on_path(folder: Path) -> Iterator[None]:
    """The generators run their tools in this process's own environment."""
    before = os.environ.get("PATH", os.defpath)
    os.environ["PATH"] = f"{folder}{os.pathsep}{before}"
    try:
        yield
    finally:
        os.environ["PATH"] = before
