"""The random names that a compiler driver gave to the temporary files and folders of a link."""

from linkdet.conditions.base import Condition, Launch
from linkdet.linkers.profile import Profile

REVERSED, DRAWN = "temporary names that sort the other way", "other temporary names"


class InputNames(Condition):
    name = "input-names"
    since = 2

    def values(self, profile: Profile) -> list[str]:
        return [REVERSED, DRAWN]

    def apply(self, value: str, launch: Launch, profile: Profile) -> None:
        launch.input_names = value
