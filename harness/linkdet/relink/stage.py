"""The folder in which one link is repeated: putting it back, and seeing what a link did to it."""

import contextlib
import itertools
import os
import re
import shutil
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path

from linkdet.capture.link import Link
from linkdet.command import response
from linkdet.command.arguments import (
    Argument,
    detect_format,
    main_output,
    parse,
    words_of,
    writes_only_indexes,
)
from linkdet.command.caches import (
    leaving_out,
    without_roles,
)
from linkdet.command.options import Role
from linkdet.command.source import Source
from linkdet.conditions.base import Launch
from linkdet.conditions.directory import DEEPER, LONGER
from linkdet.conditions.stale_output import fill_frame, stale_size, write_stale
from linkdet.native.confinement import old_path
from linkdet.relink.case_cache import CaseCache
from linkdet.relink.temporary_names import TemporaryNames
from linkdet.system import snapshot
from linkdet.system.errors import CaseFailed
from linkdet.system.folders import remove
from linkdet.system.text import one_line
from linkdet.verdict.observation import HOME, OUTSIDE, STDERR, STDOUT, TEMPORARY

OTHER_HOME = "other-home"
# As long as "tmp", so that an output that names a temporary file keeps its layout.
OTHER_TEMPORARY = "var"
USUAL_FOLDERS = {OTHER_HOME: HOME, OTHER_TEMPORARY: TEMPORARY}
# By the XDG convention a cache may come and go, so it is not compared. The other home's stays
# warm. The usual one's is emptied, or it would hide a race behind the link that filled it.
_WARM_CACHE = f"{OTHER_HOME}/.cache"
CACHES = (f"{HOME}.cache", _WARM_CACHE)
_NOT_REPEATED = (Role.CACHE, Role.RUN_ONLY)
_READ = (Role.INPUT, Role.SCRIPT, Role.READ)
_INPUT_SUFFIXES = (".o", ".obj", ".a", ".so")
_STANDARD_OUTPUT = ("-", "/dev/stdout")
_STREAMS = {"-": STDOUT, "/dev/stdout": STDOUT, "/dev/stderr": STDERR}
_PRINTS_MAP = ("-M", "--print-map", "-print-map", "--cref", "-cref")
_INCREMENTAL = re.compile(r"(?i)(--?|/)incremental(-update|:yes)?")
# Up to this many entries, the whole folder is read after every link.
_FEW_ENTRIES = 48
# Folders get this time before a link, so that any change in one shows, however soon it comes.
_LONG_AGO = 10**18


class Stage:
    """All names are relative to `path`."""

    def __init__(
        self, path: Path, pristine: snapshot.Listing, link: Link, own_env: dict[str, str]
    ) -> None:
        """`own_env` has the variables that the case itself sets."""
        self.path, self.link, self.own_env = str(path), link, own_env
        # As long as the path, so that a format that records it keeps its layout.
        self.other_path = str(path.with_name(path.name[::-1].swapcase()))
        self._pristine, self._saved = pristine, snapshot.scan(link.saved)
        self.format = detect_format(link.args)
        readable = [self._saved_copy(word) for word in link.args]
        expanded = parse(response.expand(readable, Source(link.cwd), self.format), self.format)
        self.words = words_of(expanded)
        spare = Path(f"{link.saved}.rsp")
        self.args = leaving_out(_NOT_REPEATED, link.args, self.words, self.format, spare)
        self.cache = CaseCache(expanded, link.cwd, self.path, pristine, self._saved)
        self.main_output = self.name_of(main_output(expanded, self.format))
        self.links_to_stdout = main_output(expanded, self.format) in _STANDARD_OUTPUT
        self._writes_only_indexes = writes_only_indexes(expanded)
        self.read = [self.name_of(each.value) for each in expanded if each.role in _READ]
        self.named_outputs = {
            self.name_of(each.value) for each in expanded if each.role in (Role.OUTPUT, Role.WRITE)
        }
        written = (each.value for each in expanded if each.role in (Role.OUTPUT, Role.WRITE))
        self.streams_with_outputs = {_STREAMS[name] for name in written if name in _STREAMS}
        self.streams_with_outputs |= {STDOUT for word in self.words if word in _PRINTS_MAP}
        # An option that is not known here may name a file or a folder too, or how a name starts.
        unknown = (word for each in expanded if each.role is Role.OTHER for word in each.words)
        paths = [part for word in unknown for part in re.split("[=,;:]", word) if "/" in part[1:]]
        self._beginnings = (
            *(os.path.splitext(name)[0] for name in self.named_outputs),
            *map(self.name_of, paths),
        )
        # The outputs that usually have their run bit.
        self.programs: set[str] = set()
        # A copy of each usual output.
        self.earlier: dict[str, Path] = {}
        self._ignored = {
            self.name_of(each.value) for each in expanded if "-fresolution=" in each.words[-1]
        }
        self.map = next((self.name_of(a.value) for a in expanded if a.name.lower() == "map"), None)
        # ld64's dependency file: paths like any other's, but each ends in NUL.
        self.dependency_info = {
            self.name_of(each.value) for each in expanded if each.name == "dependency_info"
        }
        in_background = any(each.name == "separate-debug-file" for each in expanded)
        # mold writes that file after it has exited, unless it is told not to.
        self.background_outputs = frozenset(link.written if in_background else ()) - {
            self.main_output
        }
        self.temporary_names = self._temporary_names(expanded)
        self.listing: snapshot.Listing = {}
        self._folders: list[str] = []

    def _temporary_names(self, expanded: list[Argument]) -> TemporaryNames:
        present = self._pristine.keys() | self._saved.keys()
        responses = present.intersection(self.name_of(w[1:]) for w in self.args if w[:1] == "@")
        searched = [self.name_of(each.value) for each in expanded if each.role is Role.SEARCH]
        outputs = {name for name in self.named_outputs if not name.startswith(OUTSIDE)}
        used = (present.intersection([*self.read, *searched]) | responses | outputs) - self._ignored
        return TemporaryNames(used, [self.main_output, self.link.cwd], present | outputs, responses)

    def for_link(self, link: Link) -> "Stage":
        """Another link of the same inputs. The two take turns, and each is restored for its own."""
        return Stage(Path(self.path), self._pristine, link, self.own_env)

    @property
    def is_as_written(self) -> bool:
        """Whether the recorded call can be compared with the relinks."""
        varied = [Role.CACHE] * self.cache.is_apart
        return self.args == without_roles(self.link.args, self.format, varied)

    @property
    def args_with_cache(self) -> list[str]:
        return [*self.args, *self.cache.words]

    @property
    def old_outputs(self) -> snapshot.Listing:
        """The outputs that the recorded link found in place."""
        before = {**self._pristine, **self._saved}
        return {name: before[name] for name in self._replaced if name in before}

    @property
    def _replaced(self) -> list[str]:
        """The outputs that a relink does not find. A driver makes empty files to claim names."""
        claimed = (name for name, (_, size, _) in self._saved.items() if not size)
        kept = {name for name in claimed if name.startswith(TEMPORARY)} - {self.main_output}
        return [name for name in self.link.written if name not in kept and name not in self.read]

    def _saved_copy(self, word: str) -> str:
        """A driver has deleted its response file by now."""
        if word.startswith("@") and (name := self.name_of(word[1:])) in self._saved:
            return f"@{self.link.saved}/{name}"
        return word

    def name_of(self, path: str) -> str:
        return os.path.relpath(os.path.join(self.link.cwd, path), self.path)

    def is_named(self, name: str) -> bool:
        """Whether the command line asks for this file, or for one that it is named after."""
        return name in self.read or name.startswith(self._beginnings)

    def full(self, name: str) -> str:
        path = f"{self.path}/{name}"
        return os.path.normpath(path) if name.startswith(OUTSIDE) else path

    def shown(self, name: str) -> str:
        """The name as the link's own command line would spell it."""
        if name.startswith(OUTSIDE):
            return self.full(name)
        for folder, variable in ((HOME, "$HOME/"), (TEMPORARY, "$TMPDIR/")):
            if name.startswith(folder):
                return variable + name.removeprefix(folder)
        return old_path(os.path.relpath(self.full(name), self.link.cwd))

    def restore(self) -> None:
        """Make the folder what it was when the recorded link began."""
        self._refuse_changed_inputs(self.link.written, {**self._pristine, **self._saved})
        now = snapshot.scan(self.path)
        for name in now.keys() - self._pristine.keys():
            remove(self.full(name))
        snapshot.copy(list(self._saved), self._saved, self.link.saved, self.path)
        for name in self._replaced:
            remove(self.full(name))
        for name in (OTHER_HOME, OTHER_TEMPORARY):
            os.makedirs(self.full(name), exist_ok=True)
        self.listing = snapshot.scan(self.path)
        folders = (name for name, stamp in self.listing.items() if stat.S_ISDIR(stamp[0]))
        self._folders = ["", *(f"{name}/" for name in folders)]
        for folder in self._folders:
            self._set_back(folder)

    def _set_back(self, folder: str) -> None:
        os.utime(self.full(folder), ns=(_LONG_AGO, _LONG_AGO))

    def written(self) -> list[str]:
        """Return every file that is new or changed. This reads the whole folder."""
        names = self.files_among(self.changes(thorough=True))
        return [name for name in names if not name.startswith(CACHES)]

    def changes(self, thorough: bool = False, expected: Iterable[str] = ()) -> list[str]:
        """Return the files and folders that are new or changed, each folder before its content.

        Unless it is `thorough`, it may miss a change to an old file that is not `expected`.
        """
        if thorough or len(self.listing) <= _FEW_ENTRIES:
            found = snapshot.scan(self.path)
        else:
            found = self._new_entries()
            for name in expected:
                with contextlib.suppress(OSError):
                    status = os.lstat(self.full(name))
                    found[name] = status.st_mode, status.st_size, status.st_mtime_ns
        names = snapshot.changed(self.listing, found)
        self._refuse_changed_inputs(names, self.listing)
        return names

    def _new_entries(self) -> snapshot.Listing:
        found: snapshot.Listing = {}
        for folder in self._folders:
            with contextlib.suppress(FileNotFoundError, NotADirectoryError):
                if os.lstat(self.full(folder)).st_mtime_ns == _LONG_AGO:
                    continue
                for name in (folder + each for each in os.listdir(self.full(folder))):
                    if name not in self.listing:
                        found[name] = (0, 0, 0)
                        if stat.S_ISDIR(os.lstat(self.full(name)).st_mode):
                            found |= snapshot.scan(self.path, f"{name}/")
                self._set_back(folder)
        return found

    def files_among(self, names: Iterable[str]) -> list[str]:
        """Leave out the folders, and the file through which GCC's plugin talks to the compiler."""
        return [
            name
            for name in names
            if name not in self._ignored
            and (name == self.main_output or not _is_folder(self.full(name)))
        ]

    def _refuse_changed_inputs(self, names: list[str], before: snapshot.Listing) -> None:
        for name in names:
            is_input = name in self.read or name.endswith(_INPUT_SUFFIXES)
            if name in before and is_input and name not in self.named_outputs:
                raise CaseFailed(f"the linker changed its input {one_line(self.shown(name))}")

    def refuse_deleted_inputs(self) -> None:
        for name in self.read:
            if name in self._pristine and not os.path.lexists(self.full(name)):
                raise CaseFailed(f"the linker deleted its input {one_line(self.shown(name))}")

    def clear(self, names: list[str]) -> None:
        """Take a link's files away. One that it rewrote in place gets its old content back."""
        names = [name for name in names if not name.startswith(_WARM_CACHE)]
        for name in names:
            remove(self.full(name))
        if rewritten := [name for name in names if name in self._saved and name in self.listing]:
            snapshot.copy(rewritten, self._saved, self.link.saved, self.path)

    @property
    def expects_main_output(self) -> bool:
        name = self.main_output
        named = name in self.named_outputs and not self.links_to_stdout
        named = named and not self._writes_only_indexes
        return named and not name.startswith(OUTSIDE) and not self.link.status

    def may_be_stale(self, name: str) -> bool:
        """A driver gives its side files fresh temporary names, and nvlink appends to one."""
        is_fresh = name.startswith((TEMPORARY, HOME)) or name.endswith("_dlink.reg.c")
        return name not in self.listing and (name == self.main_output or not is_fresh)

    def cwd_under(self, launch: Launch) -> str:
        return self.link.cwd.replace(self.path, self._path_under(launch)) + LONGER * launch.renamed

    def _path_under(self, launch: Launch) -> str:
        return self.other_path if launch.moved else self.path + DEEPER * launch.renamed

    @contextlib.contextmanager
    def arranged(self, launch: Launch, sizes: dict[str, int]) -> Iterator[str]:
        """Set the folder up for one link. Give the link's directory."""
        for name in filter(self.may_be_stale, sizes) if launch.stale_quarters else ():
            os.makedirs(os.path.dirname(self.full(name)), exist_ok=True)
            if self.takes_real_output(launch) and name in self.earlier:
                shutil.copyfile(self.earlier[name], self.full(name))
                if launch.stale_has_frame:
                    fill_frame(self.full(name))
            else:
                write_stale(self.full(name), stale_size(sizes[name], launch.stale_quarters))
            if name in self.programs:
                os.chmod(self.full(name), 0o755)
        with contextlib.ExitStack() as undo:
            if launch.input_time is not None:
                self._set_times(itertools.count(launch.input_time, launch.input_step))
                undo.callback(self._set_times, None, but=set(sizes))
            undo.enter_context(self.temporary_names.applied(launch.input_names, self.path))
            path, cwd = self._path_under(launch), self.cwd_under(launch)
            if launch.renamed:
                os.mkdir(os.path.dirname(path))
                undo.callback(remove, os.path.dirname(path))
            for old, new in ((self.path, path), (cwd.removesuffix(LONGER * launch.renamed), cwd)):
                if old != new:
                    os.rename(old, new)
                    undo.callback(os.rename, new, old)
                    # Arguments, response files and scripts still hold the old path.
                    os.symlink(new, old)
                    undo.callback(os.unlink, old)
            yield cwd

    def takes_real_output(self, launch: Launch) -> bool:
        """An incremental link builds on one by design."""
        return launch.stale_is_real and not any(map(_INCREMENTAL.fullmatch, self.words))

    def _set_times(self, seconds: Iterator[int] | None, but: set[str] | None = None) -> None:
        for name, (mode, _, own_time) in sorted(self.listing.items()):
            if stat.S_ISREG(mode) and name not in (but or ()):
                time = next(seconds) * 10**9 if seconds else own_time
                with contextlib.suppress(FileNotFoundError):
                    os.utime(self.full(name), ns=(time, time))


def _is_folder(path: str) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)
