"""Making a case's inputs, once. Compilers are not under test, and some are not reproducible."""

import contextlib
import functools
import hashlib
import os
import re
import shutil
import stat
from pathlib import Path

from linkdet.cases.spec import listed
from linkdet.cases.workspace import Workspace
from linkdet.linkers.failures import check_disk
from linkdet.report.files import own_paths
from linkdet.report.load import REPORT_NAME
from linkdet.system import cache, owned, snapshot
from linkdet.system.digests import file_digest
from linkdet.system.errors import LinkdetError, ToolMissing
from linkdet.system.folders import home_folder, remove
from linkdet.system.stored_names import restore_names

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
    may_be_cached = case.spec.cache or (case.bundled and not case.generated)
    if may_be_cached and (commands or case.spec.generate):
        cached = workspace.cache / cache.INPUTS / _cache_key(workspace, commands)
    if not (cached and _restore(cached, workspace.root)):
        _copy_tree(case.folder, workspace.root)
        if case.is_saved_link:
            restore_names(workspace.root)
        _build(workspace, commands)
        if cached:
            # A cache that is full or read-only only costs time.
            with contextlib.suppress(OSError, LinkdetError):
                cache.store(cached, lambda draft: _copy_tree(workspace.root, draft))
    for program in (workspace.root / name for name in case.spec.executables):
        if program.is_file() and program.resolve().is_relative_to(workspace.root.resolve()):
            program.chmod(0o755)
    workspace.cwd.mkdir(parents=True, exist_ok=True)


def _restore(key: Path, root: Path) -> bool:
    """Copy from the cache, and check the copy: the linker would be blamed for a damaged one."""
    for entry, manifest in cache.entries(key):
        with contextlib.suppress(OSError):
            listing = snapshot.scan(str(entry))
            root.mkdir(exist_ok=True)
            names = [name for name in listing if name in manifest]
            snapshot.copy(names, listing, str(entry), str(root))
            if owned.is_intact(root, manifest):
                return True
        remove(root)
    return False


def case_files(folder: Path) -> snapshot.Listing:
    """What a case's folder holds, but for what linkdet keeps in it: an `--out`, or the cache."""
    listing = snapshot.scan(str(folder))
    ours = set()
    for name in listing:
        parent, _, last = name.rpartition("/")
        if last == REPORT_NAME:
            ours |= {str(path.relative_to(folder)) for path in own_paths(folder / parent)}
        elif last == owned.MANIFEST_NAME and parent and owned.stored_manifest(folder / parent):
            ours.add(parent)
        elif last.startswith(owned.DRAFT_PREFIX):
            ours.add(name)
    starts = tuple(f"{name}/" for name in ours)
    return {name: about for name, about in listing.items() if not f"{name}/".startswith(starts)}


def for_target(command: str, workspace: Workspace) -> str:
    """Give a command the target's own tool; skip the case if its first word is not installed."""
    first = _PLAIN_WORD.match(command)
    if not first or _SHELL_WORD.fullmatch(first[1]):
        return command
    tool = workspace.target.tool(first[1])
    if not shutil.which(tool, path=workspace.env["PATH"]):
        raise ToolMissing(f"{tool} is not installed")
    return tool + command[first.end() :]


def _build(workspace: Workspace, commands: list[str]) -> None:
    case, target = workspace.case, workspace.target
    if not (commands or case.spec.generate):
        return
    from linkdet.cases import generators
    from linkdet.cases.generators.machines import CLANG_TARGETS

    for table in case.spec.generate:
        try:
            generators.generate(table, workspace.root, target.machine, target.format)
        except generators.ToolFailed as failure:
            if case.bundled and not case.generated:
                raise ToolMissing(str(failure)) from None
            raise
    env = {
        "LINKDET_TRIPLE": CLANG_TARGETS.get((target.format, target.machine), target.triple),
        # Toolchain managers such as rustup keep their compilers there.
        "HOME": home_folder() or workspace.env["HOME"],
    }
    for command in commands:
        outcome = workspace.run(["sh", "-c", command], env=env, cwd=workspace.root)
        if not outcome.ok:
            check_disk(outcome, workspace.root)
            problem = f"the compile command `{command}` {outcome.describe()}"
            # A bundled case may need more than this machine's compiler can do.
            raise ToolMissing(problem) if case.bundled else LinkdetError(problem)


def _copy_tree(source: Path, target: Path) -> None:
    """Copy, never hard-link: the linker may write to its inputs."""
    listing = case_files(source)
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
    inputs = _content(workspace.case.folder), workspace.case.spec.generate
    key = repr((inputs, _generator_sources(), workspace.target, versions))
    return hashlib.sha256(key.encode()).hexdigest()[:32]


def _content(folder: Path, ending: str = "") -> list[tuple[str, str]]:
    names = sorted(name for name in case_files(folder) if name.endswith(ending))
    return [(name, file_digest(str(folder / name))) for name in names if (folder / name).is_file()]


@functools.cache
def _generator_sources() -> list[tuple[str, str]]:
    return _content(Path(__file__).with_name("generators"), ".py")


def _installed_version(tool: str, path: str) -> tuple[int, int] | None:
    found = shutil.which(tool, path=path)
    return (os.stat(found).st_size, os.stat(found).st_mtime_ns) if found else None
