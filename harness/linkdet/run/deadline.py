"""`--deadline`, and stopping a worker's links from outside. Nothing else in a run is timed."""

import contextlib
import signal
import time
from collections.abc import Iterator

from linkdet.system.errors import Interrupted

# The links stop early, to leave time for bundles and the report: by a tenth of the time, within
# these limits, but never by more than a third.
_LEAST_FOR_ENDING, _MOST_FOR_ENDING = 2.0, 15.0
STOP_SIGNAL = signal.SIGUSR1


class Deadline:
    def __init__(self, seconds: float) -> None:
        self.ends_at = time.monotonic() + seconds
        self.links_end_at = self.ends_at - min(
            max(seconds / 10, _LEAST_FOR_ENDING), _MOST_FOR_ENDING, seconds / 3
        )

    @property
    def has_come(self) -> bool:
        return time.monotonic() > self.links_end_at

    def start_alarm(self) -> None:
        """For all that comes before the cases, such as the linker's own tests."""
        signal.signal(signal.SIGALRM, _too_late)
        signal.setitimer(signal.ITIMER_REAL, max(self.links_end_at - time.monotonic(), 1e-3))

    def stop_alarm(self) -> None:
        signal.setitimer(signal.ITIMER_REAL, 0)


def _too_late(_number: int, _frame: object) -> None:
    raise Interrupted("the deadline came before any case was tested; give a later --deadline")


class Stopped(BaseException):
    """No more links may be done. What they have shown is still to be reported."""


class Brake:
    """A worker's handler of STOP_SIGNAL. It cuts only links short, never a bundle or a result."""

    def __init__(self) -> None:
        self.is_pulled = self._is_linking = False

    def __call__(self, _number: int, _frame: object) -> None:
        self.is_pulled = True
        if self._is_linking:
            self._is_linking = False
            raise Stopped

    @contextlib.contextmanager
    def linking(self) -> Iterator[None]:
        try:
            self._is_linking = True
            if self.is_pulled:
                raise Stopped
            yield
        finally:
            self._is_linking = False
