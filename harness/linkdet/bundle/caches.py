"""Saving what a bundle needs to fill a cache again: its files, and the other links that use it."""

import os
from dataclasses import replace
from pathlib import Path

from linkdet.capture.freeze import ROOT, Frozen, freeze, sharer_folder
from linkdet.relink.relinker import Relinker
from linkdet.system import snapshot


def with_cache_sharers(frozen: Frozen, relinker: Relinker, top: str, folder: Path) -> Frozen:
    """`frozen` is the relinker's link, whose folder `top` became the root of the case `folder`."""
    stage, sharers = relinker.stage, []
    if files := stage.cache.files:
        copy = folder / ROOT / os.path.relpath(stage.cache.folder, top)
        snapshot.copy(list(files), files, stage.cache.folder, str(copy))
    try:
        for number, other in enumerate(map(stage.for_link, stage.link.cache_sharers)):
            other.restore()
            cwd, own_root = other.link.cwd, f"/{sharer_folder(number)}/{ROOT}"
            start, found, _ = f"{cwd}/".partition(f"{own_root}/")
            sharers.append(
                freeze(
                    other.args_with_cache,
                    cwd,
                    other.link.env,
                    folder / sharer_folder(number),
                    linker=relinker.linker.command,
                    portable=True,
                    rename={start + own_root if found else top: "/"},
                )
            )
    finally:
        stage.restore()
    return replace(frozen, cache_sharers=tuple(sharers))
