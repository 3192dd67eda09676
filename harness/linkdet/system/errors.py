"""Everything that stops a command or a case. Each message says what to do next."""

import signal


class LinkdetError(Exception):
    """Wrong usage, or nothing could be tested: one message and exit status 2."""


class CaseSkipped(Exception):
    """The case does not apply to this linker or this machine."""


class CaseFailed(Exception):
    """The linker did not do what the case expects of it."""


class Interrupted(BaseException):
    """SIGINT or SIGTERM arrived. Not an Exception, so that no handler swallows it by accident."""


def interrupt(number: int, _frame: object) -> None:
    """The handler for both signals."""
    # A second one must not cut the clean-up short.
    for ignored in (signal.SIGINT, signal.SIGTERM):
        signal.signal(ignored, lambda *_: None)
    raise Interrupted(f"interrupted by {signal.Signals(number).name}")
