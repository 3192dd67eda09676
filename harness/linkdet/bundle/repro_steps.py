"""The lines of repro.sh that carry out one launch, as the relinker would."""

import itertools
import posixpath
import resource
import shlex
from collections.abc import Iterator
from dataclasses import replace

from linkdet.capture.freeze import ROOT, Frozen, sharer_folder
from linkdet.command.arguments import parse
from linkdet.command.caches import cache_option, without_roles
from linkdet.command.options import Role
from linkdet.conditions.base import Launch
from linkdet.conditions.cache import SHARED, WARM
from linkdet.conditions.directory import DEEPER, LONGER
from linkdet.conditions.stale_output import filling_commands, stale_size
from linkdet.native.building import PRELOAD, TRACER
from linkdet.native.confinement import ONLY_CONFINE, script_rules
from linkdet.native.helpers import Route, request_variables, runtime_variables
from linkdet.relink.case_cache import LTO_CACHE
from linkdet.relink.relinker import Relinker
from linkdet.relink.stage import OTHER_HOME

_CACHE = f"{ROOT}/{LTO_CACHE}"


def quoted_twice(words: list[str]) -> str:
    """The value of a shell variable that `eval` turns into `words`."""
    return shlex.quote(shlex.join(words))


def script_arguments(frozen: Frozen) -> list[str]:
    """The link's arguments in repro.sh. A cache is added by a launch's flags."""
    return without_roles(frozen.args, frozen.format, [Role.CACHE])


def link_steps(launch: Launch, relinker: Relinker, frozen: Frozen, route: Route) -> str:
    """The body of a shell function that prepares the case's folder, and then calls `link`."""
    steps = []
    if launch.other_build:
        other = f"other={quoted_twice(list(launch.other_build))}  # Or set OTHER_BUILD."
        steps += [other, 'choose "${OTHER_BUILD:-$other}"', 'command="$words $arguments"']
    steps += ['cd "$work/case" || exit 125', f"umask {launch.umask:03o}"]
    if launch.cache:
        steps += _fill_cache(launch.cache, relinker, frozen, route)
    if launch.input_time:
        touch = f'touch -d @$((time += {launch.input_step})) "$name"'
        steps.append(f"time={launch.input_time - launch.input_step}")
        steps.append(f"find . -type f | LC_ALL=C sort | while read -r name; do {touch}; done")
    steps += _prepare_outputs(launch, relinker)
    steps += _rename_inputs(launch, relinker)
    steps += itertools.starmap(_ulimit, relinker.launcher.limits(launch).items())
    if launch.linker_prefix is not None:
        alias = f'"$work/{launch.linker_prefix}${{linker##*/}}"'
        steps.append(f'ln -sf "$linker" {alias} && linker={alias}')
    steps += _enter_folder(launch, frozen.cwd)
    steps.append(f"flags={quoted_twice(launch.flags)}")
    words = [*_variables(launch, frozen), *_helper_words(launch, relinker, frozen, route)]
    steps.append(" ".join(["link", *words]))
    return "\n".join(f"  {step}" for step in steps)


def _fill_cache(state: str, relinker: Relinker, frozen: Frozen, route: Route) -> Iterator[str]:
    yield f"rm -rf {_CACHE} && mkdir -p {_CACHE} || exit 125"
    own = cache_option(parse(frozen.args, frozen.format))
    if state == SHARED and own and relinker.stage.cache.files:
        yield f"cp -pR {shlex.quote(f'./{frozen.cwd}/{own.value}/.')} {_CACHE}"
    sharers = [
        replace(each, cwd=f"{sharer_folder(number)}/{each.cwd}")
        for number, each in enumerate(frozen.cache_sharers)
    ]
    for link in {WARM: [frozen], SHARED: sharers}.get(state, []):
        if option := cache_option(parse(link.args, link.format)):
            launch = relinker.launch({})
            launch.flags += option.with_value(posixpath.relpath(_CACHE, link.cwd)).words
            arguments = quoted_twice(script_arguments(link))
            steps = link_steps(launch, relinker, link, route)
            yield f'(\n  command=${{command%"$arguments"}}{arguments}\n{steps}\n  )'


def _prepare_outputs(launch: Launch, relinker: Relinker) -> Iterator[str]:
    """Remove the outputs of the last link, or put stale ones in their place."""
    stage = relinker.stage
    for name, size in relinker.sizes.items():
        if name in stage.listing:
            continue
        path = shlex.quote(f"{ROOT}/{name}")
        is_stale = launch.stale_quarters and stage.may_be_stale(name)
        if is_stale and stage.takes_real_output(launch):
            # The link before this one has left a real output there.
            if launch.stale_has_frame and (real := stage.earlier.get(name)):
                yield from filling_commands(real, path)
            continue
        yield f"rm -f {path}"
        if is_stale:
            stale = stale_size(size, launch.stale_quarters)
            yield f"head -c {stale} /dev/zero | LC_ALL=C tr '\\0' '\\377' > {path}"


def _rename_inputs(launch: Launch, relinker: Relinker) -> Iterator[str]:
    names = relinker.stage.temporary_names
    for move in names.moves(launch.input_names):
        old, new = (shlex.quote(f"{ROOT}/{path}") for path in move)
        yield f"if [ -e {old} ] && [ ! -e {new} ]; then cp -pR {old} {new}; fi"
    for old, new in names.new.get(launch.input_names, {}).items():
        yield f"""command=$(printf %s "$command" | sed 's/{old}/{new}/g')"""


def _ulimit(which: int, limit: int) -> str:
    flag, value = ("-s", limit >> 10) if which == resource.RLIMIT_STACK else ("-n", limit)
    return f'ulimit -S {flag} {value} 2> /dev/null || ulimit -S {flag} "$(ulimit -H {flag})"'


def _enter_folder(launch: Launch, cwd: str) -> Iterator[str]:
    moved = f'"$work/away{DEEPER if launch.renamed else ""}"'
    move_back = f'mv {moved} "$work/case"'
    if launch.renamed:
        yield f'mkdir -p "$(dirname {moved})"'
    if launch.moved or launch.renamed:
        yield f'mv "$work/case" {moved}'
        yield f"trap '{move_back}' EXIT"
        # dash would go on from the old name of the folder.
        yield f"cd {moved} || exit 125"
    yield f"cd -P ./{shlex.quote(cwd)}"
    if launch.renamed:
        yield f'old=$PWD new=$PWD{LONGER}; mv "$old" "$new" && ln -s "$new" "$old" || exit 125'
        yield f"""trap 'rm "$old"; mv "$new" "$old"; {move_back}' EXIT"""
        yield 'cd "$new" || exit 125'


def _variables(launch: Launch, frozen: Frozen) -> Iterator[str]:
    for name, value in frozen.env.items():
        yield shlex.quote(f"{name}={value}")
    for name, value in launch.env.items():
        is_padding = len(value) > 200 and len(set(value)) == 1
        yield (
            f"{name}=$(printf %0{len(value)}d 0)" if is_padding else shlex.quote(f"{name}={value}")
        )
    temporary = "$work/var" if launch.other_temporary else "$work/tmp"
    for name, value in launch.derived.items():
        yield f'{name}="{value.replace("$TMPDIR", temporary)}"'
    if launch.other_home:
        yield f'HOME="$work/{OTHER_HOME}"'
    if launch.other_temporary:
        yield f'TMPDIR="{temporary}"'


def _helper_words(
    launch: Launch, relinker: Relinker, frozen: Frozen, route: Route
) -> Iterator[str]:
    """The variables of linkdet's native helpers, and then the programs that start the linker."""
    if route != "none":
        for name, number in request_variables(route, launch.request).items():
            if int(number):
                yield f"{name}={int(number)}"
        for name, value in runtime_variables(route, launch.request, frozen.env).items():
            yield shlex.quote(f"{name}={value}")
        yield 'LINKDET_SEED="$try"'
    if route == "preload":
        yield f'LD_PRELOAD="$work/{PRELOAD}"'
    if launch.schedule:
        yield 'LINKDET_SCHEDULE="$bundle/schedule$1"'
    confinement = relinker.stage.link.confinement if relinker.stage.link.leaves_folder else None
    if confinement:
        yield script_rules(confinement.named)
    if needs_tracer := bool(confinement or launch.request.get("shared")):
        yield "LSAN_OPTIONS=detect_leaks=0"
    if launch.pinned:
        yield """taskset -c "$(taskset -cp $$ | sed 's/.*: //; s/[-,].*//')\""""
    if needs_tracer and route != "tracer":
        yield f'"$work/{TRACER}" {ONLY_CONFINE} LD_PRELOAD='
