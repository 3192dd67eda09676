"""Making a case's inputs, once. Compilers are not under test, and some are not reproducible."""

import contextlib
import functools
import hashlib
import os
import re
import shutil
import stat
import time
from pathlib import Path

from linkdet.cases.spec import listed
from linkdet.cases.workspace import Workspace
from linkdet.linkers.failures import check_disk
from linkdet.system import snapshot
from linkdet.system.errors import CaseSkipped, LinkdetError
from linkdet.system.folders import filling

UNUSED_DAYS = 30
_PLAIN_WORD = re.compile(r"\s*([\w+][\w.+-]*|/[\w./+-]+)(?=\s|$)")
_SHELL_WORD = re.compile(
    "alias|case|cd|command|echo|eval|exec|exit|export|for|if|printf|read|set|test|trap|true"
    "|ulimit|umask|unset|until|wait|while"
)
_COMPILERS = ("cc", "c++", "as", "ar", "clang", "llvm-ar", "nvcc")


def compile_inputs(workspace: Workspace) -> None:
    """Fill the working copy, from the cache if the case and the toolchain are unchanged."""
    case = workspace.case
    commands = [for_target(line, workspace) for line in listed(case.spec.compile)]
    cached = None
    if ((case.bundled and not case.generated) or case.spec.cache) and (
        commands or case.spec.generate
    ):
        cached = workspace.cache / "inputs" / _cache_key(workspace, commands)
    if cached and cached.is_dir():
        os.utime(cached)
        _copy_tree(cached, workspace.root)
    else:
        _copy_tree(case.folder, workspace.root)
        _build(workspace, commands)
        if cached:
            # A cache that is full or read-only only costs time.
            with contextlib.suppress(OSError), filling(cached) as draft:
                _copy_tree(workspace.root, draft)
    workspace.cwd.mkdir(parents=True, exist_ok=True)


def forget_unused_inputs(cache: Path) -> None:
    for entry in cache.glob("inputs/*"):
        with contextlib.suppress(OSError):
            if entry.stat().st_mtime < time.time() - UNUSED_DAYS * 86400:
                # Renamed first, so that no other run finds half of it.
                shutil.rmtree(entry.rename(entry.with_suffix(".old")))


def for_target(command: str, workspace: Workspace) -> str:
    """Give a command the target's own tool; skip the case if its first word is not installed."""
    first = _PLAIN_WORD.match(command)
    if not first or _SHELL_WORD.fullmatch(first[1]):
        return command
    tool = workspace.target.tool(first[1])
    if not shutil.which(tool, path=workspace.env["PATH"]):
        raise CaseSkipped(f"{tool} is not installed")
    return tool + command[first.end() :]


def _build(workspace: Workspace, commands: list[str]) -> None:
    case, target = workspace.case, workspace.target
    if not (commands or case.spec.generate):
        return
    from linkdet.cases import generators
    from linkdet.cases.generators.machines import CLANG_TARGETS

    for table in case.spec.generate:
        generators.generate(table, workspace.root, target.machine, target.format)
    env = {
        "LINKDET_TRIPLE": CLANG_TARGETS.get((target.format, target.machine), target.triple),
        # Toolchain managers such as rustup keep their compilers there.
        "HOME": os.path.expanduser("~"),
    }
    for command in commands:
        outcome = workspace.run(["sh", "-c", command], env=env, cwd=workspace.root)
        if not outcome.ok:
            check_disk(outcome, workspace.root)
            problem = f"the compile command `{command}` {outcome.describe()}"
            # A bundled case may need more than this machine's compiler can do.
            raise CaseSkipped(problem) if case.bundled else LinkdetError(problem)


def _copy_tree(source: Path, target: Path) -> None:
    """Copy, never hard-link: the linker may write to its inputs."""
    listing = snapshot.scan(str(source))
    target.mkdir(exist_ok=True)
    snapshot.copy(list(listing), listing, str(source), str(target))
    for name, (mode, _, _) in listing.items():
        if stat.S_ISLNK(mode):
            # A link to a file that several cases share must still find it from the copy.
            end = Path(os.path.realpath(source / name))
            if not end.is_relative_to(source):
                (target / name).unlink()
                (target / name).symlink_to(end)
        elif stat.S_ISREG(mode) and not mode & stat.S_IWUSR:
            (target / name).chmod(mode | stat.S_IWUSR)


def _cache_key(workspace: Workspace, commands: list[str]) -> str:
    first_words = [match[1] for match in map(_PLAIN_WORD.match, commands) if match]
    tools = [*map(workspace.target.tool, _COMPILERS), *first_words]
    versions = [_installed_version(tool, workspace.env["PATH"]) for tool in tools]
    key = repr((_content(workspace.case.folder), _generator_sources(), workspace.target, versions))
    return hashlib.sha256(key.encode()).hexdigest()[:32]


def _content(folder: Path, pattern: str = "*") -> list[tuple[str, str]]:
    files = sorted(path for path in folder.rglob(pattern) if path.is_file())
    return [(str(p.relative_to(folder)), hashlib.sha256(p.read_bytes()).hexdigest()) for p in files]


@functools.cache
def _generator_sources() -> list[tuple[str, str]]:
    return _content(Path(__file__).with_name("generators"), "*.py")


def _installed_version(tool: str, path: str) -> tuple[int, int] | None:
    found = shutil.which(tool, path=path)
    return (os.stat(found).st_size, os.stat(found).st_mtime_ns) if found else None
