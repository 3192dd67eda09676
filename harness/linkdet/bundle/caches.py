"""What a bundle needs to fill a cache again: the other links, and the lines of repro.sh."""

import os
import posixpath
import shlex
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from linkdet.capture.freeze import ROOT, Frozen, freeze, sharer_folder
from linkdet.command.arguments import parse
from linkdet.command.caches import cache_option, without_roles
from linkdet.command.options import Role
from linkdet.conditions.base import Launch
from linkdet.conditions.cache import SHARED, WARM
from linkdet.relink.case_cache import LTO_CACHE
from linkdet.relink.relinker import Relinker
from linkdet.system import snapshot

_CACHE = f"{ROOT}/{LTO_CACHE}"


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


def script_arguments(frozen: Frozen) -> list[str]:
    """The link's arguments in repro.sh. A cache is added by a launch's flags."""
    return without_roles(frozen.args, frozen.format, [Role.CACHE])


def filling_steps(
    state: str, relinker: Relinker, frozen: Frozen, steps: Callable[[Launch, Frozen], str]
) -> Iterator[str]:
    """Make the cache, from the case's folder. `steps` gives those for one link."""
    yield f"rm -rf {_CACHE} && mkdir -p {_CACHE} || exit 125"
    own = cache_option(parse(frozen.args, frozen.format))
    if state == SHARED and own and relinker.stage.cache.files:
        yield f"cp -pR {shlex.quote(f'./{frozen.cwd}/{own.value}/.')} {_CACHE}"
    sharers = (
        replace(each, cwd=f"{sharer_folder(number)}/{each.cwd}")
        for number, each in enumerate(frozen.cache_sharers)
    )
    for link in {WARM: [frozen], SHARED: [*sharers]}.get(state, []):
        if option := cache_option(parse(link.args, link.format)):
            launch = relinker.launch({})
            launch.flags += option.with_value(posixpath.relpath(_CACHE, link.cwd)).words
            arguments = shlex.quote(shlex.join(script_arguments(link)))
            yield f'(\n  command=${{command%"$arguments"}}{arguments}\n{steps(launch, link)}\n  )'
