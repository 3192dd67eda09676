"""What a program of the runner's needs in order to start, found by reading and never by running.

The program is untrusted and can name any file, so only programs and libraries are ever listed.
"""

import contextlib
import os
import platform
import re
import shutil
import subprocess
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from linkdet.binary import elf
from linkdet.binary.blob import Malformed, opened
from linkdet.binary.debug_files import split_debug_file
from linkdet.binary.elf_dynamic import read_dynamic
from linkdet.system.errors import LinkdetError

_LONGEST_SCRIPT = 1 << 16
_MOST_FILES = 1000
_WORD = re.compile(r""""([^"$`\n]+ [^"$`\n]+)"|'([^'\n]+)'|([\w./+@~-]+)""")
_CACHE_MARK = {"x86_64": "libc6,x86-64", "aarch64": "libc6,AArch64"}


def system_libraries() -> dict[str, Path]:
    """The libraries in the runner's ld.so.cache, by name; none on a runner without glibc."""
    ldconfig = shutil.which("ldconfig", path=f"{os.environ.get('PATH', '')}:/usr/sbin:/sbin")
    if not ldconfig:
        return {}
    listing = os.fsdecode(subprocess.run([ldconfig, "-p"], capture_output=True).stdout)
    mark = _CACHE_MARK.get(platform.machine(), "libc6")
    found = re.findall(rf"^\t(\S+) \({mark}(?:, OS ABI[^)]*)?\) => (.+)", listing, re.MULTILINE)
    # The first entry of a name wins.
    return {name: Path(path) for name, path in reversed(found) if os.path.isfile(path)}


def is_program(path: Path) -> bool:
    """An ELF program or library, or a script that may be run."""
    try:
        with opened(path) as blob:
            start = blob.read(0, 18)
    except (OSError, ValueError, LinkdetError):
        return False
    linked = start.startswith(elf.MAGIC) and start[16:] in (b"\2\0", b"\3\0")
    return linked or (start.startswith(b"#!") and os.access(path, os.X_OK))


class Needs:
    def __init__(self, system: dict[str, Path], library_path: Sequence[Path]) -> None:
        # Loaders, libraries and debug files, as a program names them.
        self.files: set[Path] = set()
        # The programs that scripts name: by path, and by a name that is looked up on PATH.
        self.programs: set[Path] = set()
        self.commands: dict[str, Path] = {}
        # Every library that was found, and those that must be taken before the system's.
        self.libraries: dict[str, Path] = {}
        self.preferred: dict[str, Path] = {}
        self._system = system
        self._library_path = list(library_path)
        self._seen: set[Path] = set()
        # The part of the library path that belongs to a build which is being added apart.
        self._own_folders = slice(0)

    @contextlib.contextmanager
    def apart(self) -> Iterator[None]:
        """For another build: the libraries in the folders that it names must stay its own."""
        self._own_folders = slice(len(self._library_path), None)
        try:
            yield
        finally:
            del self._library_path[self._own_folders]
            self._own_folders = slice(0)

    def add_program(self, program: Path, behind_link: bool = False) -> None:
        """With `behind_link` it is mounted in place of a symlink to it, and loses its $ORIGIN."""
        real = program.resolve()
        if not is_program(real) or not self._is_new(real):
            return
        with opened(real) as blob:
            start = blob.read(0, _LONGEST_SCRIPT)
        if start.startswith(b"#!"):
            self.add_words(_words_of(os.fsdecode(start)), [program.parent, real.parent])
        else:
            self._add_elf(real, behind_link)

    def add_words(self, words: Iterable[str], folders: Sequence[Path]) -> None:
        """Follow each word that can name a program: as it is, on PATH, or from a folder."""
        paths = []
        parts = (part for each in words for part in (each, *each.split(":")) if part)
        for word in dict.fromkeys(parts):
            if "/" not in word and (found := shutil.which(word)) and is_program(Path(found)):
                self.commands[word] = Path(found).absolute()
            # After `$(dirname "$0")`, a relative path looks like an absolute one.
            paths += [os.path.normpath(f"{folder}/{word}") for folder in folders]
            paths += [word] if word.startswith("/") else []
        # A script may put any of these in LD_LIBRARY_PATH.
        named = [Path(path) for path in dict.fromkeys(paths)]
        self._library_path += [path for path in named if os.path.isdir(path)]
        self.programs.update(filter(is_program, named))

    def _is_new(self, path: Path) -> bool:
        if path in self._seen or len(self._seen) > _MOST_FILES:
            return False
        self._seen.add(path)
        return True

    def _add_elf(self, program: Path, behind_link: bool) -> None:
        try:
            with opened(program) as blob:
                file = elf.ElfFile(blob)
                target, interpreter = file.target, file.interpreter()
        except Malformed:
            return
        # The container's loader and its cache serve only programs for the runner's processor.
        is_foreign = not _is_elf(Path(sys.executable), target)
        defaults, usual = [], not is_foreign
        if interpreter and is_foreign:
            defaults = self._add_foreign_loader(os.fsdecode(interpreter), target)
        elif interpreter:
            loader = Path(os.fsdecode(interpreter)).absolute()
            if not is_program(loader):
                raise LinkdetError(f"{program} cannot start: its loader {loader} is missing")
            usual = bool(re.fullmatch(r"/lib(64)?/ld-linux[^/]*", str(loader)))
            if usual:
                self.libraries.setdefault(loader.name, self._system.get(loader.name, loader))
            else:
                self.files.add(loader)
                defaults = [loader.resolve().parent, *self._musl_folders(loader)]

        own_folders = self._library_path[self._own_folders]
        pending: list[tuple[Path, list[Path]]] = [(program, [])]
        while pending:
            path, inherited = pending.pop(0)
            needed, runpath = self._read(path)
            folders = [*runpath, *inherited]
            for name in needed:
                own = _first(name, [*folders, *self._library_path, *defaults], target)
                if not (found := own or (None if is_foreign else self._system.get(name))):
                    continue
                if not is_foreign:
                    self.libraries.setdefault(name, found)
                if own:
                    self.files.add(own)
                    if usual and (behind_link or own.parent not in [*folders, *own_folders]):
                        self.preferred.setdefault(name, own)
                if self._is_new(found):
                    pending.append((found, folders))

    def _add_foreign_loader(self, name: str, target: bytes) -> list[Path]:
        """Return the folders of its libraries. qemu looks below its -L first, and then at /."""
        folders = []
        for root in (*self._library_path, Path("/")):
            loader = Path(os.path.normpath(f"{root}/{name}"))
            if is_program(loader) and _is_elf(loader, target):
                self.files.add(loader)
                home = os.path.relpath(loader.resolve().parent, root.resolve()).removeprefix("usr/")
                folders += [root / usr / lib for lib in (home, "lib") for usr in ("", "usr")]
        return folders

    def _read(self, path: Path) -> tuple[list[str], list[Path]]:
        """The libraries that a file needs, and the folders in which it has them looked for."""
        try:
            with opened(path) as blob:
                dynamic = read_dynamic(elf.ElfFile(blob))
            self.files.update(filter(None, [split_debug_file(path)]))
        except Malformed:
            return [], []
        self.files.update(filter(_is_elf, [path.with_name(f"{path.name}.dwp")]))
        if not dynamic:
            return [], []
        origin = str(path.parent)
        folders = (re.sub(r"\$\{?ORIGIN\}?", lambda _: origin, each) for each in dynamic.runpath)
        return dynamic.needed, [Path(os.path.normpath(each)) for each in folders if each[:1] == "/"]

    def _musl_folders(self, loader: Path) -> Iterator[Path]:
        if found := re.fullmatch(r"(ld-musl-\w+)\.so\.1", loader.name):
            listing = Path(f"/etc/{found[1]}.path")
            folders = ["/lib", "/usr/local/lib", "/usr/lib"]
            if listing.is_file():
                self.files.add(listing)
                folders = listing.read_text().replace(":", " ").split()
            yield from map(Path, folders)


def _words_of(script: str) -> Iterator[str]:
    for line in script.splitlines():
        if not re.match(r"\s*#(?!!)", line):
            for double, single, bare in _WORD.findall(line):
                yield double or single or bare
                yield from re.findall(r"[\w./+@~-]+", double or single)


def _is_elf(path: Path, target: bytes | None = None) -> bool:
    try:
        with opened(path) as blob:
            return target in (None, elf.ElfFile(blob).target)
    except (OSError, Malformed, LinkdetError):
        return False


def _first(name: str, folders: Sequence[Path], target: bytes) -> Path | None:
    """The first library of this name in the folders that is for the processor `target`."""
    paths = [Path(name)] if name.startswith("/") else [folder / name for folder in folders]
    return next((path for path in paths if is_program(path) and _is_elf(path, target)), None)
