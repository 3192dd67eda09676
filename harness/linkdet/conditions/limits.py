"""The soft limits on open files and on the stack. No value leaves a link too little."""

from linkdet.conditions.base import Condition, Launch
from linkdet.linkers.profile import Profile


class Limits(Condition):
    name = "limits"

    def values(self, profile: Profile) -> list[str]:
        return ["files=few stack=2", "files=most stack=8"]

    def apply(self, value: str, launch: Launch, profile: Profile) -> None:
        settings = dict(word.split("=") for word in value.split())
        launch.open_files = settings.get("files", "")
        launch.stack_factor = int(settings.get("stack", 1))

    def describe(self, value: str) -> str:
        if " " in value:
            return "other limits"
        return "a larger stack" if value.startswith("stack") else "another limit on open files"

    def narrower(self, value: str) -> list[str]:
        return value.split()
