"""Conditions that are only flags and variables: backings, the build-id family, a user's own."""

from linkdet.conditions.base import Condition, Launch
from linkdet.config import UserCondition
from linkdet.linkers.profile import Profile


class Variation(Condition):
    def apply(self, value: str, launch: Launch, profile: Profile) -> None:
        launch.add_variation(value)


class Backing(Variation):
    name = "backing"
    nothing = "the linker's profile names no other way to write its output"

    def values(self, profile: Profile) -> list[str]:
        return profile.backings


class BuildId(Variation):
    """This one does change bytes, so its links are compared only with each other."""

    name = "build-id"
    nothing = "the linker has no such flag"

    def values(self, profile: Profile) -> list[str]:
        return [profile.build_id] if profile.build_id else []


class OwnCondition(Variation):
    nothing = "linkdet.toml names other linkers for it"

    def __init__(self, entry: UserCondition) -> None:
        self.name, self._entry = entry.name, entry

    def values(self, profile: Profile) -> list[str]:
        fits = not self._entry.linkers or profile.kind in self._entry.linkers
        return self._entry.values if fits else []
