"""Another user's shell: time zone, locale, umask, home, temporary folder, and its size."""

import functools
import locale

from linkdet.conditions.base import Condition, Launch
from linkdet.linkers.profile import Profile

_DESCRIPTIONS = {
    "user": "another user and home",
    "tmp": "another temporary folder",
    "size": "a larger environment",
}


class Environment(Condition):
    name = "environment"

    def values(self, profile: Profile) -> list[str]:
        return [
            f"TZ=EAST-14 locale={_sorting_locale()} umask=077 user=other tmp=other size=4099",
            "TZ=WEST+11:30 locale=C.UTF-8 umask=002 user=somebody-else size=40001",
        ]

    def apply(self, value: str, launch: Launch, profile: Profile) -> None:
        for name, _, setting in (word.partition("=") for word in value.split()):
            if name == "locale":
                launch.env |= {"LC_ALL": setting, "LANG": setting}
            elif name == "umask":
                launch.umask = int(setting, 8)
            elif name == "user":
                launch.env |= {"USER": setting, "LOGNAME": setting}
                launch.other_home = True
            elif name == "tmp":
                launch.other_temporary = True
            elif name == "size":
                launch.env["LINKDET_PADDING"] = "x" * int(setting)
            else:
                launch.env[name] = setting

    def describe(self, value: str) -> str:
        if " " in value:
            return "another environment"
        return _DESCRIPTIONS.get(value.partition("=")[0], value)

    def narrower(self, value: str) -> list[str]:
        return value.split()


@functools.cache
def _sorting_locale() -> str:
    """English only: GNU ld translates its maps and messages, by design."""
    before = locale.setlocale(locale.LC_COLLATE)
    try:
        return locale.setlocale(locale.LC_COLLATE, "en_US.UTF-8")
    except locale.Error:
        return "C.UTF-8"
    finally:
        locale.setlocale(locale.LC_COLLATE, before)
