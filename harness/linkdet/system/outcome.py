"""How a program ended, and what it printed."""

import signal
from dataclasses import dataclass

from linkdet.system.text import printable

FLOOD_BYTES = 512 << 20


@dataclass
class Outcome:
    # Negative for a signal.
    status: int
    stdout: bytes = b""
    stderr: bytes = b""
    seconds: float = 0.0
    timed_out: bool = False
    flooded: bool = False
    # Processes were still running well after the program itself had ended.
    lingered: bool = False
    # When the program itself was seen to have ended, in nanoseconds since 1970.
    ended_at: int = 0

    @property
    def ok(self) -> bool:
        return self.status == 0 and not (self.timed_out or self.flooded)

    @property
    def hit_size_limit(self) -> bool:
        return self.status in (-signal.SIGXFSZ, 128 + signal.SIGXFSZ)

    def ending(self) -> str:
        if self.timed_out:
            return f"timed out after {self.seconds:.0f} s"
        if self.flooded:
            return f"printed more than {FLOOD_BYTES >> 20} MiB"
        if self.hit_size_limit:
            return "wrote a file past the size limit"
        if -self.status in set(signal.Signals):
            return f"was killed by {signal.Signals(-self.status).name}"
        return f"exited with status {self.status}"

    def describe(self) -> str:
        said = printable((self.stderr or self.stdout)[:8000].strip(), 1500)
        return self.ending() + (f":\n{said}" if said else "")
