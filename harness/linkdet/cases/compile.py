"""Making a case's inputs, once. Compilers are not under test, and some are not reproducible."""

import contextlib
import functools
import hashlib
import os
import re
import shutil
import stat
import time
import zlib
from pathlib import Path

from linkdet.cases.spec import listed
from linkdet.cases.workspace import Workspace
from linkdet.linkers.failures import check_disk
from linkdet.system import snapshot
from linkdet.system.errors import LinkdetError, ToolMissing
from linkdet.system.folders import filling, remove
from linkdet.system.mapping import mapped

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
    if not (cached and _restore(cached, workspace.root)):
        _copy_tree(case.folder, workspace.root)
        _build(workspace, commands)
        if cached:
            _store(workspace.root, cached)
    for program in (workspace.root / name for name in case.spec.executables):
        if program.is_file() and program.resolve().is_relative_to(workspace.root.resolve()):
            program.chmod(0o755)
    workspace.cwd.mkdir(parents=True, exist_ok=True)


def _store(root: Path, key: Path) -> None:
    """An entry's name ends in the checksum of its content."""
    # A cache that is full or read-only only costs time.
    with contextlib.suppress(OSError), filling(Path(f"{key}-{_checksum(root)}")) as draft:
        _copy_tree(root, draft)


def _restore(key: Path, root: Path) -> bool:
    """A damaged entry is removed, or the linker would be blamed for it."""
    for entry in sorted(key.parent.glob(f"{key.name}-????????")):
        with contextlib.suppress(OSError):
            _copy_tree(entry, root)
            if entry.name.endswith(_checksum(root)):
                with contextlib.suppress(OSError):
                    os.utime(entry)
                return True
        remove(root)
        _discard(entry)
    return False


def _checksum(folder: Path) -> str:
    """Against accidents only, so the fastest will do."""
    checksum = 0
    for name, (mode, _, _) in sorted(snapshot.scan(str(folder)).items()):
        if stat.S_ISREG(mode):
            with mapped(folder / name) as data:
                about = os.fsencode(f"{name} {len(data)} {mode & stat.S_IXUSR}")
                checksum = zlib.crc32(data, zlib.crc32(about, checksum))
        elif stat.S_ISDIR(mode) or stat.S_ISLNK(mode):
            checksum = zlib.crc32(os.fsencode(name), checksum)
    return f"{checksum:08x}"


def _discard(entry: Path) -> None:
    with contextlib.suppress(OSError):
        # Renamed first, so that no other run finds half of it.
        remove(entry.rename(entry.with_suffix(f".old-{os.getpid()}")))


def forget_unused_inputs(cache: Path) -> None:
    for entry in cache.glob("inputs/*"):
        with contextlib.suppress(OSError):
            if entry.stat().st_mtime < time.time() - UNUSED_DAYS * 86400:
                _discard(entry)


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
        "HOME": os.path.expanduser("~"),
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
