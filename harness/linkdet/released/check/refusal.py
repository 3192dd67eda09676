"""`linkdet.linkers.failures.refusal`, which reads a message. linkdet itself asks for proof."""

import re

from linkdet.linkers.failures import is_crash
from linkdet.system.process import Outcome
from linkdet.system.text import one_line

_REFUSAL = re.compile(
    r"unknown|unrecogni[sz]ed|unsupported|unexpected arg|not (yet )?(supported|implemented)"
    r"|ignor|invalid (option|arg)|cannot (find|open)|no such",
    re.IGNORECASE,
)


def refusal(outcome: Outcome, flags: tuple[str, ...]) -> str | None:
    """Return the line in which the linker says that it does not take one of `flags`."""
    if not outcome.stderr or is_crash(outcome):
        return None
    names = [re.split("[=:]", flag.lstrip("-/"))[0] for flag in flags if flag[0] in "-/"]
    # As an option, and not as part of a symbol's or a file's name.
    spellings = [rf"(?<![\w.])[-/]+{re.escape(name)}(?![\w/-]|\.\w)" for name in names]
    for line in outcome.stderr[:8000].decode(errors="replace").splitlines():
        if _REFUSAL.search(line) and any(re.search(flag, line) for flag in spellings):
            return one_line(line.rpartition("error: ")[2], 120)
    return None
