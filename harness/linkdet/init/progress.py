"""Showing how far `init` has come, on a terminal and in a log."""

import time
from collections.abc import Callable

from linkdet.cases.case import Case
from linkdet.report.model import CaseResult
from linkdet.report.terminal import Line, Terminal
from linkdet.system.text import plural

_SECONDS_BETWEEN_LINES = 10


class Progress:
    def __init__(self, terminal: Terminal, lines_of: Callable[[CaseResult], list[Line]]) -> None:
        self._terminal, self._lines_of = terminal, lines_of
        self._round = self._due = self._done = 0
        self._said_at = time.monotonic()

    def begin(self, number: int, due: list[Case]) -> None:
        self._round, self._due, self._done = number, len(due), 0
        why = "" if number == 1 else " again, with another seed, for rarer races"
        self._say(f"round {number}: {plural(len(due), 'case')}{why}", "bold")

    def add(self, result: CaseResult) -> None:
        self._done += 1
        self._terminal.print(self._lines_of(result))

    def wait(self, running: list[Case]) -> None:
        names = ", ".join(case.name for case in running)
        text = f"round {self._round}: {self._done} of {self._due} done; now {names}"
        self._terminal.progress(text)
        if time.monotonic() > self._said_at + _SECONDS_BETWEEN_LINES:
            self._say(text, "dim")

    def _say(self, text: str, style: str) -> None:
        self._said_at = time.monotonic()
        self._terminal.print([(text, style)])
