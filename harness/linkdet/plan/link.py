"""All that the plan can do with a link. `relink.relinker` has the real one."""

from typing import Protocol

from linkdet.conditions.base import Mix
from linkdet.native.schedules import Schedule
from linkdet.verdict.log import LinkLog
from linkdet.verdict.observation import CallPurpose, Observation


class Link(Protocol):
    log: LinkLog
    # The conditions that are on, each with the values that it can take.
    values: dict[str, list[str]]

    def prepare(self) -> None:
        """Log the calls that come before any relink."""

    def calibrate(self, control: Observation) -> None:
        """Take a link with nothing varied, which has ended as it should, for the usual one."""

    def relink(self, mix: Mix, purpose: CallPurpose) -> Observation: ...

    def flags(self, mix: Mix) -> tuple[str, ...]:
        """What the mix adds to the command line."""

    def fixed(self, mix: Mix, schedule: Schedule | None = None) -> Mix:
        """The mix under this very schedule, or under the one that decides nothing."""

    def ask_trivial_link(self, name: str, value: str) -> None:
        """Log whether a trivial link takes the value's flags."""

    def ask_machine(self, mix: Mix) -> None:
        """Log each value under which a known-good program fails too."""

    def drop_thread_flag(self) -> None: ...
