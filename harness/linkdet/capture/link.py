"""One recorded call of the linker. The shim imports this, so it needs the standard library only."""

from dataclasses import dataclass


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
