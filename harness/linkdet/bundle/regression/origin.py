"""The case that a bundle came from, and the compiler calls that made its objects.

A case's `compile` is any shell command, so its calls are known only by watching them. That is left
to `reduce`: a run only copies the case's own few files into the bundle.
"""

import contextlib
import os
import shlex
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from msgspec import structs

from linkdet.cases.case import Case, load_cases
from linkdet.cases.compile import case_files, compile_inputs
from linkdet.run.session import Session
from linkdet.system.errors import CaseSkipped, LinkdetError

ORIGIN_FOLDER = "origin"
ASSEMBLERS = ("as", "llvm-mc")
_COMPILERS = ("cc", "c++", "gcc", "g++", "clang", "clang++")
_SIZE_LIMIT = 4 << 20
_MOST_FILES = 1000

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


def save_origin(case: Case, bundle: Path) -> None:
    """Copy a case that builds its own inputs, unless it is large. Hidden files stay behind."""
    if not (case.spec.compile or case.spec.generate):
        return
    names = (name for name in case_files(case.folder) if "/." not in f"/{name}")
    files = [case.folder / name for name in names if (case.folder / name).is_file()]
    if len(files) > _MOST_FILES or sum(map(os.path.getsize, files)) > _SIZE_LIMIT:
        return
    for path in files:
        copy = bundle / ORIGIN_FOLDER / path.relative_to(case.folder)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, copy)


def compiler_calls(
    bundle: Path, case_name: str, session: Session, scratch: Path
) -> list[CompilerCall]:
    """Build the inputs of the bundle's origin in `scratch`. Empty if it has none, or that fails."""
    log, shims = scratch / "calls", scratch / "bin"
    log.mkdir()
    with contextlib.suppress(LinkdetError, CaseSkipped):
        cases, _ = load_cases(bundle / ORIGIN_FOLDER)
        case = next((each for each in cases if case_name.endswith(f"[{each.triple}]")), cases[0])
        case = replace(
            case, folder=scratch / "origin", spec=structs.replace(case.spec, cache=False)
        )
        _runnable_copy(bundle / ORIGIN_FOLDER, case.folder)
        workspace = session.workspace(case, scratch)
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


def _runnable_copy(origin: Path, copy: Path) -> None:
    """A zip file keeps no run bits."""
    shutil.copytree(origin, copy)
    for path in copy.rglob("*"):
        path.chmod(0o755)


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
