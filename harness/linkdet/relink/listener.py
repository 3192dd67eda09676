"""Which calls of a link are listened to, and which of the files that they look at are no inputs."""

import functools
import os
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from linkdet.binary import elf
from linkdet.binary.blob import Malformed, opened
from linkdet.binary.elf_symbols import SymbolTable
from linkdet.command.arguments import parse
from linkdet.command.options import Role
from linkdet.conditions.base import Mix
from linkdet.conditions.machine import LANGUAGE
from linkdet.conditions.threads import Threads
from linkdet.native.confinement import absolute_paths
from linkdet.native.questions import PAST_LIBRARY, read_questions
from linkdet.relink.launcher import Launcher
from linkdet.system.text import one_line
from linkdet.verdict.observation import HOME, TEMPORARY, Observation

# A linker asks other things once it has threads. Other conditions would add questions of their own.
_LISTENED = ((), (Threads.name,))
_IN_ANOTHER_LANGUAGE = (LANGUAGE,)
_ASKS_FOR_A_LOCALE = ("setlocale", "LC_ALL", "unseen variables")
_UNSEEN_CALLS = "unseen system calls"
_ENVIRON = "environ"
_ATTEMPTS = 2
_MOST_QUESTIONS = 300
_LIBRARY = re.compile(r"(?:lib)?(.+?)(?:\.dll)?\.(?:a|so[.\d]*|lib|dll|dylib|tbd)", re.IGNORECASE)
_OWN_PROCESS = re.compile(r"^/proc/(\d+|thread-self)(/task/\d+)?(?=/|$)")
_SAME_EVERYWHERE = re.compile(
    r"/dev/(null|zero|full|std(in|out|err)|fd/.*)|/proc(/self(/fd)?)?|/sys"
)


class Listener:
    def __init__(self, launcher: Launcher, inputs: Iterable[Path]) -> None:
        self._launcher, self._stage = launcher, (stage := launcher.stage)
        self._attempts = dict.fromkeys(_LISTENED, _ATTEMPTS)
        # Whether the linker has looked for a catalogue of messages.
        self.translates = False
        # Whether it learns facts where only the tracer can change them.
        self.asks_past_library = False
        arguments = parse(stage.words, stage.format)
        own = [word for word in launcher.command if os.path.isabs(word)]
        named = [*map(str, inputs), *absolute_paths(stage.words), *own, stage.path]
        named += [each.value for each in arguments if each.role not in (Role.TEXT, Role.OTHER)]
        paths = {os.path.normpath(os.path.join(stage.link.cwd, path)) for path in named}
        # A search tries a name in many folders, and resolving a path looks at each one on the way.
        self._names = {_stem(path) for path in paths if not os.path.isdir(path)}
        outside = {path for path in paths if not path.startswith(f"{stage.path}/")}
        outside.update([*map(os.path.realpath, outside)])
        self._searched = {*map(os.path.normpath, os.get_exec_path(stage.link.env))}
        outside |= self._searched
        self._on_the_way = outside | {str(each) for path in outside for each in Path(path).parents}

    def is_due(self, mix: Mix) -> bool:
        return bool(self._attempts.get(_kind_of(mix)))

    def heard(self, seen: Observation, has_ended_well: bool) -> Observation:
        """Add what the linker asked. Listening may be why a link fails, so it is retried once."""
        kind, is_last = _kind_of(seen.mix), has_ended_well or seen.outcome.timed_out
        self._attempts[kind] = 0 if is_last else self._attempts[kind] - 1
        asked = read_questions(self._launcher.notes, self._question_in) if has_ended_well else {}
        if asked.pop(PAST_LIBRARY, None) is not None and self._launcher.can_trace:
            self.asks_past_library, asked = True, dict.fromkeys(asked, True)
        if kind == _IN_ANOTHER_LANGUAGE:
            # All else that is new here only follows from our locale.
            self.translates = any(name.endswith(".mo") for name in asked)
            return replace(seen, asked={"LANGUAGE": True} if self.translates else {})
        is_whole = has_ended_well and self._launcher.can_trace and not seen.effects.unreached
        if _imports_environ(self._launcher.command[0]):
            asked[_ENVIRON] = False
        if not (is_whole or self._attempts[kind]):
            asked[_UNSEEN_CALLS] = False
        if any(name.startswith(_ASKS_FOR_A_LOCALE) for name in asked):
            self._attempts.setdefault(_IN_ANOTHER_LANGUAGE, _ATTEMPTS)
        folders = {str(folder) for name in asked for folder in Path(name).parents}
        names = sorted(asked.keys() - folders)[:_MOST_QUESTIONS]
        return replace(seen, asked={one_line(name, 200): asked[name] for name in names})

    def _question_in(self, path: str) -> str | None:
        path, stage = "/" + os.path.normpath(path).lstrip("/"), self._stage
        if path.startswith(f"{stage.path}/"):
            return self._question_in_stage(path.removeprefix(f"{stage.path}/"))
        if path.startswith(("/proc/", "/sys/", "/dev/")) and not path.startswith("/dev/shm/"):
            path = re.sub(r"/fd/\d+$", "/fd/N", _OWN_PROCESS.sub("/proc/self", path))
            return None if _SAME_EVERYWHERE.fullmatch(path) else path
        is_input = self._on_the_way.intersection((path, os.path.realpath(path)))
        if is_input or _stem(path) in self._names:
            return None
        folder, name = os.path.split(path)
        return f"$PATH/{name}" if folder in self._searched else path

    def _question_in_stage(self, name: str) -> str | None:
        stage = self._stage
        if name.startswith(HOME):
            return stage.shown(name)
        # A hidden file that the case lacks is somebody's settings, as .git or .linkerrc is.
        if "/." not in name or name.startswith(TEMPORARY) or name in stage.listing:
            return None
        return None if stage.is_named(name) or _stem(name) in self._names else stage.shown(name)


@functools.cache
def _imports_environ(program: str) -> bool:
    """A program with `environ` can read any variable unheard."""
    try:
        with opened(Path(program)) as blob:
            file = elf.ElfFile(blob)
            table = SymbolTable(file, file.find(elf.DYNSYM))
            names = table.strings.each(name for name, *_ in table)
            return any(name.lstrip(b"_") == _ENVIRON.encode() for name in names)
    except (Malformed, OSError):
        return False


def _kind_of(mix: Mix) -> tuple[str, ...]:
    return _IN_ANOTHER_LANGUAGE if LANGUAGE in mix else tuple(mix)


def _stem(path: str) -> str:
    """What a search for a library looks for, under whichever suffix."""
    name = os.path.basename(path)
    return library[1] if (library := _LIBRARY.fullmatch(name)) else name
