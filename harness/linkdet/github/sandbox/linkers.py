"""Bringing the linker, its other builds and the baseline into the container, ready to start."""

import contextlib
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import msgspec

from linkdet.github import runner
from linkdet.github.inputs import COMMAND_OPTIONS, OTHER_BUILDS, Inputs
from linkdet.github.sandbox.inspector import ImageInspector
from linkdet.github.sandbox.loader import COMMANDS, LIBRARY_LIST, PREPARED, RUNNER
from linkdet.github.sandbox.mounts import is_system, refuse_covering
from linkdet.github.sandbox.needs import Needs, is_program, system_libraries
from linkdet.linkers.identify import command_words
from linkdet.system.errors import LinkdetError
from linkdet.system.text import matches

_LINKER_NAMES = ("ld", "ld.*", "lld*", "mold*", "wild", "qld")


class Linkers:
    """Works out what the container needs to start the linkers.

    After `bring`, `inputs` names them as the container sees them, and `mounts` maps each place in
    the container to a path on the runner.
    """

    def __init__(self, inputs: Inputs, visible: list[Path], folder: Path) -> None:
        self.inputs = inputs
        self.mounts: dict[Path, Path] = {PREPARED: folder}
        self._visible = visible
        self._folder = folder
        self._system = system_libraries()
        given = inputs.variables().get("LD_LIBRARY_PATH", os.environ.get("LD_LIBRARY_PATH", ""))
        self._needs = Needs(self._system, [Path(x).absolute() for x in given.split(":") if x])
        self._in_image: set[Path] = set()

    def bring(self, inspector: ImageInspector) -> None:
        needs, given = self._needs, self.inputs
        texts = {role: [text] for role in COMMAND_OPTIONS if (text := given.text(role))}
        self._follow([text for (text,) in texts.values()])
        texts[OTHER_BUILDS] = given.lines(OTHER_BUILDS)
        for text in texts[OTHER_BUILDS]:
            with needs.apart():
                self._follow([text])

        programs = (_found(command_words(text)[0]) for some in texts.values() for text in some)
        own = [path for found in programs if found for path in (found, found.resolve())]
        named = [Path("/usr", folder, n) for n in needs.commands for folder in ("bin", "local/bin")]
        named += [path.resolve() for path in needs.commands.values()]
        answer = inspector.ask(
            [*self._visible, *own, *named, *needs.files, *needs.programs],
            self._system.get("libc.so.6", Path("/bin/sh")),
        )
        self._in_image = answer.in_image
        refuse_covering(path for path in self._visible[1:] if path in self._in_image)

        for role, some in texts.items():
            placed = (self._place_linker(role, at, text) for at, text in enumerate(some))
            self.inputs = self.inputs.replacing(role, "\n".join(placed))
        self._place_named_programs()
        for path in needs.files:
            self._place(path)
        self._list_libraries(answer.shares_system)
        if not answer.shares_system:
            self._copy_mounts()

    def _follow(self, commands: list[str]) -> None:
        for first, *rest in map(command_words, commands):
            self._needs.add_words(rest, [Path.cwd()])
            if program := _found(first):
                self._needs.add_program(program)
        done: set[Path] = set()
        while pending := {*self._needs.programs, *self._needs.commands.values()} - done:
            done |= pending
            for path in sorted(pending):
                # The system's scripts name hundreds of programs, and the image has its own.
                if is_system(path) and _is_script(path):
                    continue
                linked = path in self._needs.programs and path.is_symlink()
                # A word that names a program is no proof that the script starts it.
                with contextlib.suppress(LinkdetError):
                    self._needs.add_program(path, linked and not self._is_shown(path.resolve()))

    def _place_linker(self, role: str, number: int, text: str) -> str:
        """Return the command as the container must be given it."""
        words = command_words(text)
        program = _found(words[0])
        if not program and "/" in words[0]:
            return text
        if not program or self._is_images(program):
            if len(words) == 1 or _is_linker_name(words[0]):
                message = (
                    f"`{role}: {words[0]}` is the image's own linker; for your build, give its path"
                )
                runner.annotate("notice", message, title="linkdet")
            return text
        real = program.resolve()
        if not self._is_shown(program) or not self._is_shown(real):
            # A pull request can put a link to any of the runner's files in the workspace.
            if self._is_shown(program) and not is_program(real):
                return text
            place = self._place_anywhere(real)
            # Linkers choose their flavour by their name, and find their files by their real path.
            folder = f"{role}{number or ''}"
            program = place if place == program else self._link(folder, program.name, place)
        return shlex.join([str(program), *words[1:]]) if words[1:] else str(program)

    def _is_images(self, program: Path) -> bool:
        """Whether to take the image's copy of a packaged linker. Not if `tests` ran this one."""
        if not is_system(program) or program not in self._in_image or self.inputs.text("tests"):
            return False
        query = ["dpkg-query", "--search", str(program.resolve())]
        if not shutil.which(query[0]):
            return False
        # dpkg lists some files of /usr/bin under /bin.
        query.append(query[-1].removeprefix("/usr"))
        return bool(subprocess.run(query, capture_output=True).stdout)

    def _place_named_programs(self) -> None:
        for path in sorted(self._needs.programs):
            self._place(path)
            if path in self._in_image and _is_linker_name(path.name) and not self._is_images(path):
                self.mounts[path] = path.resolve()
            if self._is_shown(path) and path.is_symlink():
                self._place(Path(os.path.normpath(path.parent / path.readlink())))
        for name, path in sorted(self._needs.commands.items()):
            in_image = {Path("/usr/bin", name), Path("/usr/local/bin", name)} & self._in_image
            # The image's own `sed` will do, but its `mold` is not the one under test.
            if not in_image or (_is_linker_name(name) and not self._is_images(path)):
                self._link(COMMANDS, name, self._place_anywhere(path.resolve()))

    def _list_libraries(self, shares_system: bool) -> None:
        needs = self._needs
        # With all of them, a plugin or a program that no script names finds its own too.
        system = {
            name: path
            for name, path in self._system.items()
            if name in needs.libraries
            or (shares_system and _is_library_folder(path.resolve().parent))
        }
        real = {k: v.resolve() for k, v in (needs.libraries | system | needs.preferred).items()}
        if shares_system:
            # Only these go in whole: ld.so.conf can name any folder, such as a home.
            folders = {
                folder for path in real.values() if _is_library_folder(folder := path.parent)
            }
            self.mounts |= {_aside(folder): folder for folder in folders}
        places = {name: str(self._place_aside(path)) for name, path in real.items()}
        (self._folder / LIBRARY_LIST).write_bytes(msgspec.json.encode(places))

    def _copy_mounts(self) -> None:
        """Mount copies instead, for an engine that sees only the job's own folders."""
        (self._folder / "copies").mkdir()
        for number, (place, path) in enumerate(self.mounts.items()):
            if place != PREPARED:
                self.mounts[place] = Path(shutil.copy(path, self._folder / "copies" / str(number)))

    def _is_shown(self, path: Path) -> bool:
        return any(map(path.is_relative_to, self._visible))

    def _place(self, path: Path) -> None:
        """Mount a file at its own path, unless the container has one there."""
        if not self._is_shown(path) and path not in self._in_image:
            self.mounts[path] = path.resolve()

    def _place_anywhere(self, real: Path) -> Path:
        if real in self._in_image and not self._is_shown(real):
            return self._place_aside(real)
        self._place(real)
        return real

    def _place_aside(self, real: Path) -> Path:
        """Return a file's place in the container, mounting it below RUNNER if it has none."""
        if self._is_shown(real) or real in self.mounts:
            return real
        if not any(folder in self.mounts for folder in _aside(real).parents):
            self.mounts[_aside(real)] = real
        return _aside(real)

    def _link(self, folder: str, name: str, target: Path) -> Path:
        (self._folder / folder).mkdir(exist_ok=True)
        (self._folder / folder / name).symlink_to(target)
        return PREPARED / folder / name


def _found(word: str) -> Path | None:
    """Look a command up on the runner. In the image, `mold` would be Debian's, and would pass."""
    found = shutil.which(word) or word
    return Path(os.path.abspath(found)) if "/" in found and os.path.isfile(found) else None


def _is_linker_name(word: str) -> bool:
    return any(matches(Path(word).name, pattern) for pattern in _LINKER_NAMES)


def _is_script(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == b"#!"


def _is_library_folder(folder: Path) -> bool:
    return bool(re.fullmatch(r"(/usr)?/lib(64|/\w+-linux-gnu)|/usr/local/lib(64)?", str(folder)))


def _aside(path: Path) -> Path:
    return RUNNER / path.relative_to("/")
