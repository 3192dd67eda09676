"""`linkdet.check.references`"""

import itertools
import time
from collections.abc import Callable
from pathlib import Path

from linkdet.conditions.base import Launch, Mix
from linkdet.conditions.clock import SHIFTS
from linkdet.conditions.variations import BuildId
from linkdet.released.check.outputs import Outputs
from linkdet.system.folders import remove

_KEPT_BY_FLAGS = 3


class References:
    def __init__(
        self,
        folder: Path,
        launch: Callable[[Mix, int], Launch],
        produce: Callable[[Launch, Path], Outputs | None],
    ) -> None:
        """`produce` links once and moves the outputs to a new folder; None if the link failed."""
        self._launch, self._produce = launch, produce
        self._folders = (folder / f"reference-{number}" for number in itertools.count())
        self._kept: dict[tuple[str, ...], tuple[Outputs, Path]] = {}
        self._checked_clock = self._checked_flags = False
        self.stopped_clock = 0
        # The outputs that record the command line.
        self.recording: set[str] = set()

    def new_folder(self) -> Path:
        return next(self._folders)

    def add(self, outputs: Outputs, folder: Path) -> None:
        self._kept[tuple(outputs.flags)] = outputs, folder

    def of_family(self, mix: Mix) -> Outputs | None:
        family = {name: value for name, value in mix.items() if name == BuildId.name}
        return self._get(self._launch(family, self.stopped_clock))

    def with_flags(self, flags: list[str]) -> Outputs | None:
        launch = self._launch({}, self.stopped_clock)
        launch.flags = flags
        # The first two are the families' own, or cheap to make again.
        for old in list(self._kept)[2:-_KEPT_BY_FLAGS]:
            remove(self._kept.pop(old)[1])
        return self._get(launch)

    def _get(self, launch: Launch) -> Outputs | None:
        key = tuple(launch.flags)
        if key not in self._kept:
            folder = self.new_folder()
            if (outputs := self._produce(launch, folder)) is None:
                return None
            self.add(outputs, folder)
        return self._kept[key][0]

    def adapt(self, flags: list[str]) -> bool:
        """After a difference with `flags`, look for a cause by design. Tell whether one is new."""
        main = self.of_family({})
        if main and not self._checked_clock:
            self._checked_clock = True
            if self._follows_clock(main):
                self.stopped_clock = int(time.time())
                while self._kept:
                    remove(self._kept.popitem()[1][1])
                return True
        if main and not self._checked_flags and flags != main.flags:
            self._checked_flags = True
            self.recording = self._recording_outputs(main, main.flags or flags)
            return bool(self.recording)
        return False

    def _follows_clock(self, main: Outputs) -> bool:
        folder = self.new_folder()
        later = self._produce(self._launch({}, int(time.time()) + SHIFTS["later"]), folder)
        follows = bool(later and main.differing(later, [*main.files, *main.streams]))
        remove(folder)
        return follows

    def _recording_outputs(self, main: Outputs, flags: list[str]) -> set[str]:
        """Saying a flag again changes the command line and nothing else."""
        names = {*main.files, *main.streams}
        folders = [self.new_folder() for _ in range(3)]
        made: list[Outputs] = []
        for times, folder in zip((2, 3, 2), folders, strict=True):
            launch = self._launch({}, self.stopped_clock)
            launch.flags = flags * times
            outputs = self._produce(launch, folder) if names else None
            names = main.differing(outputs, names) if outputs else set()
            made += [outputs] if outputs else []
        if names:
            # A race would not give three results that each follow the number of times.
            names = made[0].differing(made[1], names) - made[0].differing(made[2], names)
        for folder in folders:
            remove(folder)
        return names
