"""The folder in which one link is repeated: putting it back, and seeing what a link did to it."""

import contextlib
import os
import stat
from collections.abc import Iterator
from pathlib import Path

from linkdet.capture.link import Link
from linkdet.command import response
from linkdet.command.arguments import detect_format, main_output, parse, words_of
from linkdet.command.options import Role
from linkdet.command.source import Source
from linkdet.conditions.base import Launch
from linkdet.conditions.stale_output import stale_size, write_stale
from linkdet.system import snapshot
from linkdet.system.errors import CaseFailed
from linkdet.system.folders import remove
from linkdet.system.text import one_line

_READ = (Role.INPUT, Role.SCRIPT, Role.READ)
_INPUT_SUFFIXES = (".o", ".obj", ".a", ".so")


class Stage:
    """All names are relative to `path`."""

    def __init__(
        self, path: Path, pristine: snapshot.Listing, link: Link, own_env: dict[str, str]
    ) -> None:
        """`own_env` has the variables that the case itself sets."""
        self.path, self.link, self.own_env = str(path), link, own_env
        self._pristine, self._saved = pristine, snapshot.scan(link.saved)
        self.format = detect_format(link.args)
        expanded = parse(response.expand(link.args, Source(link.cwd), self.format), self.format)
        self.args = words_of(
            argument for argument in parse(link.args, self.format) if argument.role != Role.RUN_ONLY
        )
        self.words = words_of(expanded)
        self.main_output = self._name(main_output(expanded, self.format))
        self.read = [self._name(each.value) for each in expanded if each.role in _READ]
        self._named_outputs = {
            self._name(each.value) for each in expanded if each.role in (Role.OUTPUT, Role.WRITE)
        }
        self._ignored = {
            self._name(each.value) for each in expanded if "-fresolution=" in each.words[-1]
        }
        self.map = next((self._name(a.value) for a in expanded if a.name.lower() == "map"), None)
        self.listing: snapshot.Listing = {}

    def _name(self, path: str) -> str:
        return os.path.relpath(os.path.join(self.link.cwd, path), self.path)

    def full(self, name: str) -> str:
        return f"{self.path}/{name}"

    def shown(self, name: str) -> str:
        """The name as the link's own command line would spell it."""
        return os.path.relpath(self.full(name), self.link.cwd)

    def restore(self) -> None:
        """Make the folder what it was when the recorded link began."""
        self._refuse_changed_inputs(self.link.written, {**self._pristine, **self._saved})
        now = snapshot.scan(self.path)
        for name in now.keys() - self._pristine.keys():
            remove(self.full(name))
        snapshot.copy(list(self._saved), self._saved, self.link.saved, self.path)
        for name in self.link.written:
            if name not in self.read:
                remove(self.full(name))
        self.listing = snapshot.scan(self.path)

    def written(self) -> list[str]:
        """Return every file that is new or changed. This reads the whole folder."""
        names = snapshot.written(self.listing, snapshot.scan(self.path))
        self._refuse_changed_inputs(names, self.listing)
        return [name for name in names if self._is_output(name)]

    def _is_output(self, name: str) -> bool:
        if name.startswith("tmp/") and name not in self._ignored:
            return name in self._named_outputs or name in self.link.written
        return name not in self._ignored and not name.startswith("home/")

    def appeared_beside(self, outputs: list[str]) -> bool:
        """A cheaper look, at the outputs' own folders alone."""
        folders = {name[: name.rfind("/") + 1] for name in outputs}
        try:
            found = [folder + name for folder in folders for name in os.listdir(self.full(folder))]
        except OSError:
            return True
        return any(not (n in self.listing or n in outputs or n in self._ignored) for n in found)

    def _refuse_changed_inputs(self, names: list[str], before: snapshot.Listing) -> None:
        for name in names:
            is_input = name in self.read or name.endswith(_INPUT_SUFFIXES)
            if name in before and is_input and name not in self._named_outputs:
                raise CaseFailed(f"the linker changed its input {one_line(self.shown(name))}")

    def refuse_deleted_inputs(self) -> None:
        for name in self.read:
            if name in self._pristine and not os.path.lexists(self.full(name)):
                raise CaseFailed(f"the linker deleted its input {one_line(self.shown(name))}")

    def clear(self, names: list[str]) -> None:
        """Take a link's files away. One that it rewrote in place gets its old content back."""
        for name in names:
            remove(self.full(name))
        if rewritten := [name for name in names if name in self._saved and name in self.listing]:
            snapshot.copy(rewritten, self._saved, self.link.saved, self.path)

    def lacks_main_output(self) -> bool:
        """A map alone is no link. `-o /dev/null` is outside the folder, and asks for nothing."""
        name, path = self.main_output, self.full(self.main_output)
        asked_for = name in self._named_outputs and not name.startswith("../")
        return asked_for and not (os.path.exists(path) and os.path.getsize(path))

    def may_be_stale(self, name: str) -> bool:
        """A driver gives its side files fresh temporary names, and nvlink appends to one."""
        return name not in self.listing and (
            name == self.main_output or not name.startswith("tmp/")
        )

    @contextlib.contextmanager
    def arranged(self, launch: Launch, sizes: dict[str, int]) -> Iterator[str]:
        """Set the folder up for one link. Give the path at which it then is."""
        if launch.stale_quarters:
            for name in filter(self.may_be_stale, sizes):
                os.makedirs(os.path.dirname(self.full(name)), exist_ok=True)
                write_stale(self.full(name), stale_size(sizes[name], launch.stale_quarters))
        with contextlib.ExitStack() as undo:
            if launch.input_time is not None:
                self._set_times(launch.input_time * 10**9)
                undo.callback(self._set_times, None, but=set(sizes))
            path = f"{self.path}-at-another-path" if launch.moved else self.path
            if launch.moved:
                os.rename(self.path, path)
                undo.callback(os.rename, path, self.path)
                # Response files and scripts may still hold the old path.
                os.symlink(path, self.path)
                undo.callback(os.unlink, self.path)
            yield path

    def _set_times(self, time: int | None, but: set[str] | None = None) -> None:
        for name, (mode, _, own_time) in self.listing.items():
            if stat.S_ISREG(mode) and name not in (but or ()):
                with contextlib.suppress(FileNotFoundError):
                    os.utime(self.full(name), ns=(time or own_time,) * 2)
