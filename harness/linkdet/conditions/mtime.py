"""The inputs' times."""

from linkdet.conditions.base import Condition, Launch
from linkdet.linkers.profile import Profile

# From one input to the next by name, in seconds.
_STEPS = {
    "older inputs": 0,
    "inputs that were written in turn": 61,
    "inputs that were written in reverse": -61,
}


class Mtime(Condition):
    name = "mtime"
    newer_values = tuple(value for value, step in _STEPS.items() if step)

    def values(self, profile: Profile) -> list[str]:
        return list(_STEPS)

    def apply(self, value: str, launch: Launch, profile: Profile) -> None:
        launch.input_time, launch.input_step = 1_000_000_007, _STEPS[value]
