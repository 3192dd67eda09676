"""Running a bundle's link up to its decisive pause, and leaving the linker there for a debugger."""

import threading
from collections.abc import Callable

from linkdet.bundle.opened import OpenBundle
from linkdet.native.schedules import Point, Probe, stopped_thread
from linkdet.races.access import moved_pause
from linkdet.races.history import RealHistory
from linkdet.relink.facts import why_no_scheduler
from linkdet.system.errors import LinkdetError

_SECONDS_BETWEEN_LOOKS = 0.05


def debug(bundle: OpenBundle, on_stop: Callable[[int, int], None]) -> None:
    """`on_stop` gets the ids of the process and the thread. Return when the linker has ended."""
    with bundle.history() as history:
        _debug(bundle, history, on_stop)


def _debug(bundle: OpenBundle, history: RealHistory, on_stop: Callable[[int, int], None]) -> None:
    relinker, restored = history.relinker, bundle.restored(history)
    if not restored or restored.decisive is None:
        why = why_no_scheduler(bundle.harness.helpers) or "this finding has no decisive pause"
        raise LinkdetError(f"--debug cannot stop the linker: {why}")
    schedule, probe = restored.schedule, Probe(focus=restored.decisive, stop=True)
    if isinstance(restored.decisive, Point):
        schedule = moved_pause(schedule, restored.decisive)
    ended, stopped = threading.Event(), threading.Event()

    def watch() -> None:
        while not (stopped.is_set() or ended.wait(_SECONDS_BETWEEN_LOOKS)):
            if ids := stopped_thread(relinker.folder):
                stopped.set()
                on_stop(*ids)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        relinker.probe(relinker.fixed(restored.mix, schedule), schedule, probe)
    finally:
        ended.set()
        watcher.join()
    if not stopped.is_set():
        raise LinkdetError("this linker does not come to the finding's decisive pause")
