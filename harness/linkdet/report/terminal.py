"""Printing lines that hold untrusted text, on a terminal or in a CI log."""

import sys
from collections.abc import Iterable

from linkdet.system.errors import discard_if_closed
from linkdet.system.text import defused, one_line

# Text, and its style.
Line = tuple[str, str]


class Terminal:
    """Prints lines and, on a terminal, a line of progress below them."""

    def __init__(self) -> None:
        self._live = None
        if sys.stdout.isatty():
            from rich.console import Console
            from rich.live import Live

            self._live = Live(console=Console(soft_wrap=True), auto_refresh=False, transient=True)

    def __enter__(self) -> "Terminal":
        if self._live:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._live:
            with discard_if_closed(sys.stdout):
                self._live.stop()

    def print(self, lines: Iterable[Line]) -> None:
        for raw, style in lines:
            text = defused(one_line(raw, 4000))
            # A CI runner also obeys a line that starts with "::".
            if text.lstrip().startswith("::"):
                text = text.replace("::", "| ::", 1)
            with discard_if_closed(sys.stdout):
                if self._live:
                    self._live.console.print(
                        text, style=style, markup=False, highlight=False, emoji=False
                    )
                else:
                    print(text, flush=True)

    def progress(self, text: str) -> None:
        if self._live:
            from rich.text import Text

            line = Text(one_line(text), style="dim", no_wrap=True, overflow="ellipsis")
            with discard_if_closed(sys.stdout):
                self._live.update(line, refresh=True)
