"""Everything that stops a command or a case. Each message says what to do next."""

import contextlib
import os
import signal
import sys
import traceback
from collections.abc import Iterator
from typing import TextIO

# The exit status that `git bisect run` takes for "skip this commit".
CANNOT_TEST = 125


class LinkdetError(Exception):
    """Wrong usage, or nothing could be tested: one message and exit status 2."""


class CaseSkipped(Exception):
    """The case's test.toml rules it out here. The subclasses are the other reasons to stop."""


class Unsupported(CaseSkipped):
    """The linker does not link this format or this processor."""


class LinkRejected(CaseSkipped):
    """The linker said no, and the case is not one that it must be able to link."""


class ToolMissing(CaseSkipped):
    """This machine lacks a program that the case needs, or has one that cannot do the job."""


class GpuToolMissing(ToolMissing):
    """A tool for CUDA or OpenCL is missing. --gpu says whether that is an error."""


class NotKept(CaseSkipped):
    """A recorded link cannot be repeated. That says nothing about the linker."""


class CaseFailed(Exception):
    """The linker did not do what the case expects of it."""

    def __init__(self, problem: str, symptom: str = "") -> None:
        """`symptom` tells this failure from another, without the linker's own words."""
        super().__init__(problem)
        self.symptom = symptom or problem.partition("\n")[0].rstrip(":")


class Interrupted(BaseException):
    """A stop signal arrived. Not an Exception, so that no handler swallows it by accident."""


def error_text(error: BaseException) -> str:
    """What to tell the user. Python's development mode adds the traceback of a bug."""
    if isinstance(error, LinkdetError | Interrupted | OSError):
        return str(error)
    if isinstance(error, KeyboardInterrupt):
        return "interrupted by SIGINT"
    if sys.flags.dev_mode:
        traceback.print_exception(error)
    place = traceback.extract_tb(error.__traceback__)[-1]
    where = f"{os.path.basename(place.filename)}:{place.lineno}"
    return f"a bug in linkdet, please report it: {' '.join(repr(error).split())[:300]} at {where}"


def stop_signals() -> list[signal.Signals]:
    """The signals that end a command tidily. Under nohup, SIGHUP stays ignored."""
    hang_up = [] if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN else [signal.SIGHUP]
    return [signal.SIGINT, signal.SIGTERM, signal.SIGQUIT, *hang_up]


def interrupt(number: int, _frame: object) -> None:
    """The handler for each of the stop signals."""
    # A second one must not cut the clean-up short.
    for ignored in (number, *stop_signals()):
        signal.signal(ignored, lambda *_: None)
    raise Interrupted(f"interrupted by {signal.Signals(number).name}")


@contextlib.contextmanager
def discard_if_closed(stream: TextIO) -> Iterator[None]:
    """Discard output if `stream` has hung up, which must not cost the report or the clean-up."""
    try:
        yield
    except OSError:
        with open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), stream.fileno())
