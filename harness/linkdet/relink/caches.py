"""The caches that the relinks of one link meet. None of them is the case's own.

A cache is always filled by the linker that is then given it. Another build's entries may rightly
hold other code.
"""

import contextlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from linkdet.conditions.cache import EMPTY, SHARED, WARM
from linkdet.relink.case_cache import LTO_CACHE
from linkdet.relink.stage import Stage
from linkdet.system import snapshot
from linkdet.system.folders import remove

UNUSED = "the linker keeps nothing in its cache"


def cache_states(stage: Stage) -> list[str]:
    is_shared = bool(stage.link.cache_sharers or stage.cache.files)
    return [EMPTY, WARM, *[SHARED] * is_shared] if stage.cache.words else []


class Caches:
    def __init__(self, stage: Stage, folder: Path) -> None:
        self._stage, self._folder = stage, folder
        self._is_filling = False
        # Whether the last link left its cache empty.
        self.was_unused = False

    def is_ready(self, state: str) -> bool:
        return state not in cache_states(self._stage) or state == EMPTY or self._of(state).exists()

    def _of(self, state: str) -> Path:
        return self._folder / state

    @contextlib.contextmanager
    def filling(self, state: str) -> Iterator[list[Stage]]:
        """Give the links that fill it. Meanwhile, what a link adds to its cache is kept."""
        stage, kept = self._stage, self._of(state)
        kept.mkdir(parents=True)
        if state == SHARED and (files := stage.cache.files):
            snapshot.copy(list(files), files, stage.cache.folder, str(kept))
        self._is_filling = True
        try:
            yield [stage] if state == WARM else [*map(stage.for_link, stage.link.cache_sharers)]
        finally:
            self._is_filling = False
            stage.restore()

    @contextlib.contextmanager
    def laid_out(self, state: str) -> Iterator[None]:
        """Put a copy of the cache where `Stage.cache.flags` say that it is, for one link."""
        if not (state and self._stage.cache.words):
            yield
            return
        place, kept = self._stage.full(LTO_CACHE), self._of(state)
        os.makedirs(place)
        try:
            if kept.exists():
                shutil.copytree(kept, place, symlinks=True, dirs_exist_ok=True)
            yield
            is_there = os.path.isdir(place) and not os.path.islink(place)
            self.was_unused = not (is_there and os.listdir(place))
            if self._is_filling and is_there:
                remove(kept)
                shutil.move(place, kept)
        finally:
            remove(place)
