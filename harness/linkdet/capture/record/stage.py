"""Recording the links of a case, whether it calls the linker itself or through a driver.

The shim imports this, so it needs the standard library only.
"""

import fcntl
import marshal
import math
import os
import pickle
import signal
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from linkdet.capture import shim
from linkdet.capture.link import Link
from linkdet.system import process, snapshot

_ADDED_BY_SHELLS = ("PWD", "OLDPWD", "SHLVL", "_")


class Recorder:
    def __init__(self, stage: Path, private: Path, linker: tuple[str, ...]) -> None:
        self.tools: dict[str, str] = {}
        self.pristine: snapshot.Listing = {}
        self._stage, self._linker = str(stage), linker
        self._shims, self._records = private / "shims", private / "records"
        self._collected = 0
        self._installed = False
        self._records.mkdir()

    @property
    def folder(self) -> Path:
        """Where a driver finds the linker under test, under every name that it may want."""
        if not self._installed:
            self._install()
        return self._shims

    def add_tool(self, name: str, program: str | Path) -> Path:
        """Record another linker, such as nvlink. Return the shim to call in its place."""
        self.tools[name] = str(program)
        self._install()
        return self._shims / name

    def _install(self) -> None:
        self._installed = True
        settings = {
            "stage": self._stage,
            "records": str(self._records),
            "shims": str(self._shims),
            "linker": self._linker,
            "tools": self.tools,
        }
        shim.install(str(self._shims), (*shim.LINKER_NAMES, *self.tools), __name__, settings)

    def start(self, overwritten: Iterable[Path] = ()) -> None:
        """Take the stage as it is now for the state that all links start from.

        Files that will be `overwritten` cannot be part of that, so each link saves its own copy.
        """
        self.pristine = snapshot.scan(self._stage)
        for path in overwritten:
            self.pristine.pop(os.path.relpath(path, self._stage), None)
        (self._records / "pristine").write_bytes(marshal.dumps(self.pristine))

    def record(self, call: shim.Call, perform: Callable[[], process.Outcome]) -> None:
        _record(call, None, self._stage, self._records, perform)

    def collect(self) -> list[Link]:
        """Return the calls made since the last time."""
        links = []
        while (folder := self._records / str(self._collected)).exists():
            self._collected += 1
            links.append(pickle.loads((folder / "link").read_bytes()))
        return links


def _record(
    call: shim.Call,
    tool: str | None,
    stage: str,
    records: Path,
    perform: Callable[[], process.Outcome],
) -> process.Outcome:
    with (records / "pristine").open("rb") as pristine:
        # One link at a time, or each would see the other's outputs as its own.
        fcntl.flock(pristine, fcntl.LOCK_EX)
        folder = records / str(len(os.listdir(records)) - 1)
        folder.mkdir()
        # Written twice, so that a call that gets killed still counts.
        link = Link(call.args, call.cwd, call.env, -signal.SIGKILL, f"{folder}/saved", [], tool)
        (folder / "link").write_bytes(pickle.dumps(link))
        before = snapshot.scan(stage)
        snapshot.copy(snapshot.changed(marshal.load(pristine), before), before, stage, link.saved)
        outcome = perform()
        link.status, link.stdout, link.stderr = outcome.status, outcome.stdout, outcome.stderr
        after = snapshot.scan(stage)
        link.written, link.kept = snapshot.written(before, after), f"{folder}/kept"
        snapshot.copy(link.written, after, stage, link.kept)
        (folder / "link").write_bytes(pickle.dumps(link))
    return outcome


def handle(call: shim.Call, settings: dict[str, Any]) -> int:
    env = {name: value for name, value in call.env.items() if name not in _ADDED_BY_SHELLS}
    # A linker that starts a compiler must not come back here.
    for name in ("COMPILER_PATH", "PATH"):
        if name in env:
            kept = (part for part in env[name].split(":") if part.rstrip("/") != settings["shims"])
            env[name] = ":".join(kept)
    tool = call.name if call.name in settings["tools"] else None
    command = [settings["tools"][tool]] if tool else settings["linker"]
    process.contain()
    outcome = _record(
        call._replace(env=env),
        tool,
        settings["stage"],
        Path(settings["records"]),
        lambda: process.run([*command, *call.args], env=env, cwd=call.cwd, timeout=math.inf),
    )
    sys.stdout.buffer.write(outcome.stdout)
    sys.stderr.buffer.write(outcome.stderr)
    status = outcome.status
    return status if status >= 0 else 128 - status
