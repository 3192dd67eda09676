"""The released functions and classes of `linkdet.capture` that now take other arguments."""

import contextlib
import subprocess
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from linkdet.capture.record import hook
from linkdet.capture.record.listener import Relay
from linkdet.capture.record.stage import StageRecorder
from linkdet.cases.saved.from_reproducer import import_reproducer
from linkdet.released import shim
from linkdet.system.process import Outcome

Watcher = Callable[[int, Callable[[], int | None]], None]


def import_bundle(bundle: Path, out: Path, max_bytes: int) -> tuple[list[Path], list[str]]:
    return import_reproducer(bundle, out, max_bytes)


def hooked(
    env: Mapping[str, str], watcher: Watcher, more_names: Sequence[str] = ()
) -> contextlib.AbstractContextManager[dict[str, str]]:
    def watch(relay: Relay) -> None:
        def run_linker() -> int | None:
            if (outcome := relay.run()) is None:
                return None
            return outcome.status if outcome.status >= 0 else 128 - outcome.status

        watcher(relay.pid, run_linker)

    return hook.hooked(env, watch, more_names)


class Recorder(StageRecorder):
    """It listens for as long as it lives."""

    _listening: contextlib.ExitStack | None = None

    @property
    def folder(self) -> Path:
        shims = super().folder
        if not self._listening:
            self._listening = contextlib.ExitStack()
            self._listening.enter_context(self.listening())
        return shims

    def record(self, call: shim.Call, perform: Callable[[], int]) -> None:
        self.record_link(call.args, call.cwd, call.env, lambda: Outcome(perform()))


def handle(call: shim.Call, settings: dict[str, Any]) -> int:
    """Hand the call to the recorder whose shims are in `settings`."""
    command = [f"{settings['shims']}/{call.name}", *call.args]
    return subprocess.call(command, cwd=call.cwd, env=call.env)
