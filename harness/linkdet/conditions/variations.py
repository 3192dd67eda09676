"""Conditions that are only flags and variables: backings, the build-id family, a user's own."""

from typing import Annotated

from msgspec import Meta, Struct

from linkdet.conditions.base import Condition, Launch
from linkdet.linkers.profile import Profile, split_variation


class UserCondition(Struct, kw_only=True):
    name: Annotated[str, Meta(pattern=r"^[a-z][a-z0-9_-]*$")]
    # Each is flags, VARIABLE=value words or both, and must not change a byte.
    values: Annotated[list[str], Meta(min_length=1)]
    # The kinds of linker that it is for; empty for all.
    linkers: list[str] = []

    def __post_init__(self) -> None:
        for value in self.values:
            split_variation(value)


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
