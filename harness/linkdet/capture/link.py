"""One recorded call of the linker."""

from dataclasses import dataclass, field

from linkdet.native.confinement import Confinement
from linkdet.system.outcome import Outcome


@dataclass
class Link:
    args: list[str]
    cwd: str
    env: dict[str, str]
    status: int
    # Holds the files that existed at the call and that compiling did not make.
    saved: str
    # What the call wrote, relative to the stage.
    written: list[str]
    # The program, where it is not the linker under test: "nvlink".
    tool: str | None = None
    # What to call the main output in a finding, where its own name is a random one.
    label: str | None = None
    # Holds a copy of each file in `written`, taken after the call and its children had ended.
    # The first relinker moves the copies away, and sets this to "".
    kept: str = ""
    # The linker's own messages, also when a driver called it.
    stdout: bytes = b""
    stderr: bytes = b""
    # How the linker itself ended in the attempts at this link that failed.
    failed_before: list[Outcome] = field(default_factory=list)
    # For a link that was saved, and not written by hand. Every repeat of it must go through this.
    confinement: Confinement | None = None
    # The real path of its LTO cache, if it has one, and the case's other links that use it.
    cache: str = ""
    cache_sharers: list["Link"] = field(default_factory=list, repr=False, compare=False)

    @property
    def leaves_folder(self) -> bool:
        return bool(self.confinement and self.confinement.has_left)
