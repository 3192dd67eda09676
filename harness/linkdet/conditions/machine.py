"""The condition `machine`: another true-to-life answer to each thing that a linker asks.

The table has parts. Each is an entry of its own in a mix, so that it is excused, refused and
switched off by itself. A part's value has one word for each question: "kernel" or "umask=077".
"""

import functools
import locale
from collections.abc import Callable, Collection
from typing import NamedTuple

from linkdet.conditions.base import Condition, Launch
from linkdet.linkers.profile import Profile
from linkdet.system.version import FIRST_SUITE

LANGUAGE = "language"


class Question(NamedTuple):
    # It completes "links differ with …". {} is the answer.
    text: str
    # The calls, files and variables that it answers, as globs for the names in `coverage.asked`.
    asked: tuple[str, ...]
    # For each value of its part. "" is a word without a setting, and None leaves the word out.
    answers: tuple[str | None, ...]
    # Without one, the preload library or the tracer answers: see ANSWERS in common/control.h.
    give: Callable[[Launch, str], None] | None = None


@functools.cache
def _sorting_locale() -> str:
    before = locale.setlocale(locale.LC_COLLATE)
    try:
        return locale.setlocale(locale.LC_COLLATE, "en_US.UTF-8")
    except locale.Error:
        return "C.UTF-8"
    finally:
        locale.setlocale(locale.LC_COLLATE, before)


def _shown(text: str, *asked: str, answers: tuple[str | None, ...] = ("", "2")) -> Question:
    return Question(text, asked, answers)


def _field(name: str, parse: Callable[[str], object] = bool) -> Callable[[Launch, str], None]:
    return lambda launch, answer: setattr(launch, name, parse(answer))


def _variable(name: str, *answers: str | None, also: tuple[str, ...] = ()) -> dict[str, Question]:
    def give(launch: Launch, answer: str) -> None:
        (launch.derived if "$" in answer else launch.env)[name] = answer

    return {name: Question(f"{name}={{}}", (name, *also), answers, give)}


def _locale(launch: Launch, name: str) -> None:
    name = _sorting_locale() if name == "English" else name
    launch.env |= {"LC_ALL": name, "LANG": name}


def _language(launch: Launch, name: str) -> None:
    # The locale C ignores LANGUAGE. Any other takes it, even if that language's is not installed.
    _locale(launch, "English")
    launch.env["LANGUAGE"] = name


def _user(launch: Launch, name: str) -> None:
    launch.env |= {"USER": name, "LOGNAME": name}
    launch.other_home = True


def _padding(launch: Launch, size: str) -> None:
    launch.env["LINKDET_PADDING"] = "x" * int(size)


# What a shell, a terminal, make or a CI runner sets. A variable that is not known here may be an
# option by another name, so it is only listed as asked.
_VARIABLES = {
    "PWD": "$PWD",
    "PATH": "/opt/one:$PATH:/opt/two",
    "OLDPWD": "/",
    "_": "/usr/bin/make",
    "SHELL": "/bin/sh",
    "SHLVL": "3",
    "EDITOR": "vi",
    "PAGER": "less",
    "DISPLAY": ":1",
    "COLUMNS": "132",
    "LINES": "43",
    "MAKEFLAGS": "-j3",
    "MFLAGS": "-j3",
    "CARGO_MAKEFLAGS": "-j3",
    "MAKELEVEL": "2",
    "XDG_SESSION_ID": "17",
    "SUDO_USER": "somebody",
    "CLICOLOR": "1",
    "TMP": "$TMPDIR",
    "TEMP": "$TMPDIR",
}
# Colours are wanted at a desk and not in CI, so these two sets of answers never come together.
_AT_A_DESK_OR_IN_CI = {
    "TERM": ("xterm-256color", "dumb"),
    "COLORTERM": ("truecolor", None),
    "NO_COLOR": (None, "1"),
    "CI": (None, "true"),
}
TIME_FUNCTIONS = ("localtime*", "mktime", "ctime", "tzset")
# TZ changes nothing for a linker that only looks at these by itself.
ZONE_FILES = ("/etc/localtime", "/usr/share/zoneinfo/*")
_IDS = ("get*uid", "get*gid")
_ONCE = ("",)


def questions_in(value: str) -> list[str]:
    return [word.partition("=")[0] for word in value.split()]


def without_answers(value: str, questions: Collection[str]) -> str:
    return " ".join(word for word in value.split() if word.partition("=")[0] not in questions)


class Part(Condition):
    def __init__(self, name: str, text: str, since: int, questions: dict[str, Question]) -> None:
        """`text` describes a value with several words."""
        self.name, self._text, self.since, self.questions = name, text, since, questions
        self.native = not all(question.give for question in questions.values())

    def values(self, profile: Profile) -> list[str]:
        columns = zip(*(question.answers for question in self.questions.values()), strict=True)
        return [
            " ".join(
                f"{word}={answer}" if answer else word
                for word, answer in zip(self.questions, answers, strict=True)
                if answer is not None
            )
            for answers in columns
        ]

    def answers(self, value: str) -> dict[str, str]:
        """A bundle from elsewhere may have words that are not known here."""
        words = (word.partition("=") for word in value.split())
        return {word: answer for word, _, answer in words if word in self.questions}

    def apply(self, value: str, launch: Launch, profile: Profile) -> None:
        for word, answer in self.answers(value).items():
            if give := self.questions[word].give:
                give(launch, answer)
            else:
                launch.request[word] = int(answer or 1)

    def describe(self, value: str) -> str:
        texts = [self.questions[word].text.format(it) for word, it in self.answers(value).items()]
        return texts[0] if len(texts) == 1 else self._text

    def narrower(self, value: str) -> list[str]:
        return value.split()


_ENVIRONMENT = {
    **_variable("TZ", "EAST-14", "WEST+11:30", also=(*TIME_FUNCTIONS, *ZONE_FILES)),
    "locale": Question(
        "another locale (LC_ALL)",
        # Few systems have a locale that writes numbers or sorts in another way.
        ("LC_ALL", "LANG", "setlocale LC_CTYPE", "setlocale LC_MESSAGES"),
        ("English", "C.UTF-8"),
        _locale,
    ),
    "umask": Question("umask={}", ("umask",), ("077", "002"), _field("umask", lambda t: int(t, 8))),
    "user": Question(
        "another user and home (USER, HOME)",
        ("USER", "LOGNAME", "HOME"),
        ("other", "somebody-else"),
        _user,
    ),
    "tmp": Question(
        "another temporary folder (TMPDIR)", ("TMPDIR",), ("other", None), _field("other_temporary")
    ),
    "size": Question("a larger environment", (), ("4099", "40001"), _padding),
}
_HOST = {
    "host_name": _shown(
        "another host name (uname)",
        *("uname", "/etc/hostname", "/proc/sys/kernel/*name"),
        answers=_ONCE,
    ),
    "user_id": _shown("another user id (getuid)", *_IDS, answers=_ONCE),
}
_INODES = {
    "inodes": _shown("other inode numbers (stat)", "stat", answers=_ONCE),
    "entries": _shown("folders listed backwards (getdents)", "getdents", answers=_ONCE),
}
# No answer leaves a link too little.
_LIMITS = {
    "files": Question(
        "another limit on open files (getrlimit)",
        ("getrlimit RLIMIT_NOFILE", "sysconf _SC_OPEN_MAX"),
        ("few", "most"),
        _field("open_files", str),
    ),
    "stack": Question(
        "a larger stack (getrlimit)",
        ("getrlimit RLIMIT_STACK",),
        ("2", "8"),
        _field("stack_factor", int),
    ),
}
_SYSTEM = {
    "kernel": _shown(
        "another kernel version (uname)",
        *("uname", "/proc/version", "/proc/sys/kernel/osrelease", "/proc/sys/kernel/version"),
    ),
    "memory": _shown(
        "another amount of memory (sysinfo, /proc/meminfo)",
        *("sysinfo", "/proc/meminfo", "sysconf _SC_*PHYS_PAGES"),
    ),
    "load": _shown("another load and uptime (sysinfo)", "sysinfo", "/proc/uptime", "/proc/loadavg"),
    "huge_pages": _shown(
        "no huge pages and no overcommitting (/sys/kernel/mm, /proc/sys/vm)",
        *("/sys/kernel/mm/transparent_hugepage/enabled", "/proc/sys/vm/overcommit_memory"),
    ),
    "machine_id": _shown(
        "another machine id and boot id (/etc/machine-id)",
        *("*/machine-id", "/proc/sys/kernel/random/boot_id"),
    ),
    "terminal": _shown("a terminal (isatty, ioctl)", "ioctl TCGETS", "ioctl TIOCGWINSZ"),
    "hard_limits": _shown("lower hard limits (getrlimit)"),
    "descriptors": _shown("more inherited file descriptors"),
}
_METADATA = {
    "device": _shown("another device number (stat)", "stat"),
    "blocks": _shown("another block size (stat, statfs)", "stat", "statfs"),
    "links": _shown("more hard links to the inputs (stat)", "stat"),
    "permissions": _shown("other permissions on the inputs (stat)", "stat"),
    "file_times": _shown("other times of files and folders (stat)", "stat"),
    "file_system": _shown("another file system (statfs)", "statfs"),
}
_SHELL = {
    word: question
    for name, answers in (
        {n: (it, it) for n, it in _VARIABLES.items()} | _AT_A_DESK_OR_IN_CI
    ).items()
    for word, question in _variable(name, *answers).items()
}
_IN_FRENCH = Question("another language (LANGUAGE={})", ("LANGUAGE",), ("fr",), _language)

PARTS = (
    Part("environment", "another environment", FIRST_SUITE, _ENVIRONMENT),
    Part("host", "another host name and user id", FIRST_SUITE, _HOST),
    Part("inodes", "other inode numbers and folders listed backwards", FIRST_SUITE, _INODES),
    Part("limits", "other limits", FIRST_SUITE, _LIMITS),
    Part("variables", "a shell's variables", 2, _SHELL),
    Part("system", "another kernel, memory and terminal", 2, _SYSTEM),
    Part("metadata", "other metadata of files", 2, _METADATA),
    Part(LANGUAGE, "another language", 2, {"LANGUAGE": _IN_FRENCH}),
)
