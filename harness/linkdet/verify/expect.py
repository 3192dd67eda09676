"""Checking a case's `run` and `expect` keys: equal bytes are worth little if they are wrong."""

import difflib
import re
import shlex
import shutil

from linkdet.cases.spec import listed
from linkdet.cases.workspace import Workspace
from linkdet.linkers.machines import canonical
from linkdet.system.errors import CaseFailed, ToolMissing
from linkdet.system.text import printable

_QUOTED = r"""'[^']*'|"(?:\\.|[^"\\])*"|\\."""
_ASSIGNMENTS = rf"\s*(?:\w+=(?:{_QUOTED}|[^\s;&|])*\s+)*"
# Quoted text matches too, outside the group, so that a separator in it starts no command.
_COMMAND_START = re.compile(rf"((?:^|&&|\|\||;){_ASSIGNMENTS})(?=\S)|{_QUOTED}")


def check_run(workspace: Workspace) -> None:
    spec = workspace.case.spec
    if spec.run is None:
        return
    qemu = workspace.target.qemu
    outcome = workspace.run(["sh", "-c", under_emulator(spec.run, qemu) if qemu else spec.run])
    if outcome.status != spec.expect.exit or outcome.timed_out or outcome.flooded:
        raise CaseFailed(
            f"`{spec.run}` should exit with status {spec.expect.exit}, but {outcome.describe()}"
        )
    if spec.expect.stdout is not None and outcome.stdout != spec.expect.stdout.encode():
        printed = outcome.stdout[: 1 << 16].decode(errors="backslashreplace")
        wanted, got = spec.expect.stdout.split("\n"), printed.split("\n")
        diff = difflib.unified_diff(wanted, got, "expected", "printed", n=1, lineterm="")
        lines = printable("\n".join(diff), 1500)
        raise CaseFailed(f"the stdout of `{spec.run}` is not `expect.stdout`:\n{lines}")


def under_emulator(command: str, emulator: str) -> str:
    """Put `emulator` before each command of a chain, after any assignments."""
    prefix = shlex.quote(emulator) + " "
    return _COMMAND_START.sub(lambda m: m[0] + ("" if m[1] is None else prefix), command)


def check_readelf(workspace: Workspace) -> None:
    expect = workspace.case.spec.expect
    files = [(None, expect.readelf), *expect.readelf_files.items()]
    for machine, entry in expect.readelf_arch.items():
        if canonical(machine) == workspace.target.machine:
            files += entry.items() if isinstance(entry, dict) else [(None, entry)]
    problems = []
    for name, patterns in files:
        if patterns:
            problems += _mismatches(workspace, name or _main_output(workspace), listed(patterns))
    if problems:
        raise CaseFailed("\n".join(problems))


def _main_output(workspace: Workspace) -> str:
    spec = workspace.case.spec
    if spec.output:
        return workspace.expand(spec.output)
    named = workspace.named_outputs(listed(spec.link)[-1]) if spec.link else []
    return named[-1] if named else "a.out"


def _mismatches(workspace: Workspace, name: str, patterns: list[str]) -> list[str]:
    readelf = shutil.which("readelf") or shutil.which("llvm-readelf")
    if not readelf:
        raise ToolMissing("readelf is not installed")
    options = shlex.split(workspace.case.spec.expect.readelf_args)
    outcome = workspace.run([readelf, "-W", *options, "--", name])
    if not outcome.ok and not outcome.stdout:
        return [f"readelf {name} {outcome.describe()}"]
    problems = []
    for pattern in patterns:
        is_forbidden, text = pattern.startswith("!"), pattern.removeprefix("!")
        if (text.encode() in outcome.stdout) == is_forbidden:
            verb = "shows" if is_forbidden else "does not show"
            problems.append(f"readelf of {name} {verb} `{text}`")
    return problems
