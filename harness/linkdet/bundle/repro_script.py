"""repro.sh: a finding as a plain shell script, for someone who does not have linkdet."""

import itertools
import os
import resource
import shlex
from collections.abc import Iterator
from pathlib import Path

from linkdet.bundle.caches import filling_steps, script_arguments
from linkdet.bundle.opened import with_clock
from linkdet.bundle.record import CASE_FOLDER, Record
from linkdet.bundle.symptom import FOLDERS, Symptom, rivals
from linkdet.capture.freeze import ROOT, Frozen
from linkdet.conditions.base import Launch, many
from linkdet.conditions.cpus import Cpus
from linkdet.conditions.directory import DEEPER, LONGER
from linkdet.conditions.schedule import AIMED, EXPLORED, Scheduling
from linkdet.conditions.stale_output import filling_commands, stale_size
from linkdet.conditions.threads import Threads
from linkdet.findings.describe import Explained
from linkdet.native.building import PRELOAD, RECIPES, TRACER, copy_sources
from linkdet.native.confinement import ONLY_CONFINE, script_rules
from linkdet.native.helpers import CANNOT_TRACE, Route, request_variables, runtime_variables
from linkdet.native.schedules import Probe, schedule_text
from linkdet.races.history import RealHistory
from linkdet.races.race import Race
from linkdet.relink.relinker import Relinker
from linkdet.relink.stage import OTHER_HOME
from linkdet.relink.temporary_names import TemporaryNames
from linkdet.system import snapshot
from linkdet.system.digests import file_digest
from linkdet.system.stored_names import stored_name
from linkdet.system.text import one_line
from linkdet.verdict.hits import COMMAND_LINE
from linkdet.verdict.observation import family_of
from linkdet.verdict.statistics import links_to_rule_out

_SCRIPT = """\
#!/bin/sh
# {description}
# Usage: sh repro.sh [LINKER [TRIES]]
# Exit status: 1 it shows, 0 it does not, 125 the linker could not be tested.
bundle=$(cd "$(dirname "$0")" && pwd)
tries=${{2:-{tries}}}
linker={linker}
given=${{1:-$linker}}
# A path, perhaps with spaces, or a command of several words.
choose() {{
  command -v -- "$1" > /dev/null || eval "set -- $1"
  linker=$(command -v -- "$1") || {{ echo "no such linker" >&2; exit 125; }}
  case $linker in /*) ;; *) linker=$PWD/$linker ;; esac
  shift
  words=
  for word; do
    case $word in /*) ;; *) if [ -f "$word" ]; then word=$PWD/$word; fi ;; esac
    words="$words '$(printf %s "$word" | sed "s/'/'\\\\\\\\''/g")'"
  done
}}
choose "$given"
work=$(mktemp -d) || exit 125
trap 'rm -rf "$work"' EXIT
trap 'exit 125' INT TERM
cp -pR "$bundle/{case}" "$work/case" && chmod -R u+x "$work/case" || exit 125
{renames}mkdir {folders} || exit 125
{build}
# Prints what is compared of a link.
look() {{ {look}; }}
# Runs its arguments, then the linker with the link's own arguments and "$flags".
link() {{
  eval 'set -- "$@" timeout -s KILL {timeout} ${{tracer:+"$tracer"}} "$linker" '"$command $flags"
  env -i PATH="$PATH" LD_LIBRARY_PATH="$LD_LIBRARY_PATH" LC_ALL=C HOME="$work/home" \\
    TMPDIR="$work/tmp" "$@" > "$work/stdout" 2> "$work/stderr"
  status=$?
  look > "$work/seen" 2> /dev/null || {{ [ "$status" != 0 ] || return 125; }}
  case $status in {usual}) ;; *) return "$status" ;; esac
}}
arguments={arguments}
command="$words {flavour}$arguments"
tracer={tracer}

reference() (
{reference}
)

varied() (
{varied}
)
{scheduled}
shown() {{
  echo "$1"{ask_linkdet}
  exit 1
}}

# Another fault may make a link fail now and then.
for _ in 1 2 3 4; do reference && break; done || {{ cat "$work/stderr" >&2; exit 125; }}
mv "$work/seen" "$work/reference"
{try_schedule}try=0 ending=0
while [ "$try" -lt "$tries" ]; do
  try=$((try + 1))
  varied
  case $? in
    0) cmp "$work/reference" "$work/seen" || shown "link $try of $tries differs" ;;{crashes}
    *) cat "$work/stderr" >&2; ending=125 ;;
  esac
done
echo "not shown in $tries links"
exit "$ending"
"""
_CRASHES = """
    {}) cat "$work/stderr" >&2; shown "link $try of $tries failed" ;;"""
_ASK_LINKDET = """
  echo {}
  if command -v linkdet > /dev/null; then
    linkdet replay --linker "$given" {}"$bundle"; exit
  fi"""
_OTHER_BUILD = '${OTHER_BUILD:+--other-build "$OTHER_BUILD"} '
_TRY_SCHEDULE = """\
# The schedule holds addresses, which fit only the files in which it was found.
if {same_files}(cd "$bundle/native" && cc -o "$work/scheduler" {recipe}) &&
  {test}; then
  shown "the link under the schedule {what}"
fi
"""


def write_repro_script(
    bundle: Path, history: RealHistory, frozen: Frozen, record: Record, explained: Explained
) -> None:
    relinker, linker, race = history.relinker, history.relinker.linker, explained.race
    mix, route = with_clock(record.strongest, record), relinker.launcher.route
    if mix.get(Scheduling.name) == EXPLORED:
        # Choosing schedules takes linkdet.
        crowd = {name: str(many()) for name in (Threads.name, Cpus.name)}
        mix = history.usable({**mix, **crowd, Scheduling.name: AIMED})
    varied, reference = relinker.launch(mix), relinker.launch(family_of(mix))
    recording = {hit.name for hit in history.reading.masked if hit.mask == COMMAND_LINE}
    # Unless it takes other flags to show the fault.
    is_steady = varied.flags != reference.flags and not explained.faults[0].trigger.by_chance
    if record.symptom.removeprefix(f"{ROOT}/") in recording and not is_steady:
        reference.flags = varied.flags
    if not any(varied.request.values()):
        route = "none"
    symptom, result = Symptom(record, frozen.cwd), '"$work/seen"'
    is_crash, is_shared = bool(symptom.failures), bool(varied.request.get("shared"))
    also = rivals(history.reading, explained, mix, reference.flags == varied.flags)
    doubt = f"but {record.finding.output} also {' and '.join(also)}; only linkdet tells them apart"
    other_build = _OTHER_BUILD * bool(varied.other_build)
    asking = _ASK_LINKDET.format(shlex.quote(one_line(doubt, 600)), other_build)
    scheduled = try_schedule = ""
    if race and (is_crash or not recording):
        scheduled, try_schedule = _schedule_lines(
            bundle, relinker, frozen, race, None if is_crash else result
        )
    script = _SCRIPT.format(
        scheduled=scheduled,
        try_schedule=try_schedule,
        description=one_line(f"{record.case}: {record.finding.output}, {record.finding.key}"),
        linker=_quoted_twice(list(linker.words)),
        tries=max(20, links_to_rule_out(record.rate / 2, 0.001, 400)),
        case=CASE_FOLDER,
        renames=_rename_lines(bundle / CASE_FOLDER),
        build=_build_lines(bundle, route, relinker.stage.link.leaves_folder or is_shared),
        timeout=relinker.timeout,
        tracer=f'"$work/{TRACER}"' * (route == "tracer"),
        flavour="".join(f"{word} " for word in linker.command[len(linker.words) :]),
        usual=f"0 | {record.link_status}" if record.link_status else 0,
        arguments=_quoted_twice(script_arguments(frozen)),
        reference=_steps(reference, relinker, frozen, route),
        varied=_steps(varied, relinker, frozen, route),
        folders=FOLDERS,
        look=symptom.look,
        crashes=_CRASHES.format(symptom.failures) * is_crash,
        ask_linkdet=asking * bool(also),
    )
    (bundle / "repro.sh").write_bytes(os.fsencode(script))
    (bundle / "repro.sh").chmod(0o755)


def _schedule_lines(
    bundle: Path, relinker: Relinker, frozen: Frozen, race: Race, result: str | None
) -> tuple[str, str]:
    """Return the function that links under the race's schedule, and the lines that call it.

    `result` is the output to compare, or None if the link is to fail.
    """
    copy_sources(bundle / "native")
    (bundle / "schedule").write_bytes(schedule_text(race.schedule, Probe()))
    steps = _steps(relinker.launch(race.mix), relinker, frozen, "tracer")
    same_files = "".join(
        f'[ "$(sha256sum 2> /dev/null < {shlex.quote(path)})" = "{file_digest(path)}  -" ] &&\n  '
        for path in sorted({point.module for point in race.schedule.points})
    )
    test, what = f'scheduled && ! cmp "$work/reference" {result}', "differs"
    if race.twin:
        (bundle / "schedule.twin").write_bytes(schedule_text(race.twin, Probe()))
        test = f"{{ {{ {test}; }} || {{ {test.replace('scheduled', 'scheduled .twin', 1)}; }}; }}"
    if not result:
        test, what = (
            f"{{ scheduled; ! case $? in 0 | {CANNOT_TRACE}) ;; *) false ;; esac; }}",
            "fails",
        )
    return (
        f'\nscheduled() (\n  tracer="$work/scheduler"\n{steps}\n)\n',
        _TRY_SCHEDULE.format(same_files=same_files, recipe=RECIPES[TRACER], test=test, what=what),
    )


def _rename_lines(case: Path) -> str:
    """In an artifact, some files have other names."""
    paths = map(Path, sorted(snapshot.scan(str(case))))
    pairs = [(path.with_name(stored_name(path.name)), path) for path in paths]
    return "".join(
        f'(cd "$work/case" && mv -- {shlex.join([str(stored), str(path)])}) 2> /dev/null\n'
        for stored, path in pairs
        if stored != path
    )


def _quoted_twice(words: list[str]) -> str:
    return shlex.quote(shlex.join(words))


def _build_lines(bundle: Path, route: Route, needs_tracer: bool) -> str:
    helpers = [PRELOAD] * (route == "preload") + [TRACER] * (route == "tracer" or needs_tracer)
    if not helpers:
        return ""
    copy_sources(bundle / "native")
    command = " && ".join(f'cc -o "$work/{helper}" {RECIPES[helper]}' for helper in helpers)
    return f'(cd "$bundle/native" && {command}) || exit 125\n'


def _ulimit(which: int, limit: int) -> str:
    flag, value = ("-s", limit >> 10) if which == resource.RLIMIT_STACK else ("-n", limit)
    return f'ulimit -S {flag} {value} 2> /dev/null || ulimit -S {flag} "$(ulimit -H {flag})"'


def _renaming_steps(launch: Launch, names: TemporaryNames) -> Iterator[str]:
    for move in names.moves(launch.input_names):
        old, new = (shlex.quote(f"{ROOT}/{path}") for path in move)
        yield f"if [ -e {old} ] && [ ! -e {new} ]; then cp -pR {old} {new}; fi"
    for old, new in names.new.get(launch.input_names, {}).items():
        yield f"""command=$(printf %s "$command" | sed 's/{old}/{new}/g')"""


def _steps(launch: Launch, relinker: Relinker, frozen: Frozen, route: Route) -> str:
    steps = ['cd "$work/case" || exit 125', f"umask {launch.umask:03o}"]
    if launch.other_build:
        other = f"other={_quoted_twice(list(launch.other_build))}  # Or set OTHER_BUILD."
        steps[:0] = [other, 'choose "${OTHER_BUILD:-$other}"', 'command="$words $arguments"']
    if launch.cache:
        steps += filling_steps(
            launch.cache, relinker, frozen, lambda plain, link: _steps(plain, relinker, link, route)
        )
    if launch.input_time:
        touch = f'touch -d @$((time += {launch.input_step})) "$name"'
        steps.append(f"time={launch.input_time - launch.input_step}")
        steps.append(f"find . -type f | LC_ALL=C sort | while read -r name; do {touch}; done")
    for name, size in relinker.sizes.items():
        if name not in relinker.stage.listing:
            path = shlex.quote(f"{ROOT}/{name}")
            is_stale = launch.stale_quarters and relinker.stage.may_be_stale(name)
            if is_stale and relinker.stage.takes_real_output(launch):
                # The link before this one has left it.
                if launch.stale_has_frame and (real := relinker.stage.earlier.get(name)):
                    steps += filling_commands(real, path)
                continue
            steps.append(f"rm -f {path}")
            if is_stale:
                stale = stale_size(size, launch.stale_quarters)
                steps.append(f"head -c {stale} /dev/zero | LC_ALL=C tr '\\0' '\\377' > {path}")
    steps += _renaming_steps(launch, relinker.stage.temporary_names)
    steps += itertools.starmap(_ulimit, relinker.launcher.limits(launch).items())
    if launch.linker_prefix is not None:
        alias = f'"$work/{launch.linker_prefix}${{linker##*/}}"'
        steps.append(f'ln -sf "$linker" {alias} && linker={alias}')
    moved = f'"$work/away{DEEPER * launch.renamed}"'
    move_back = f'mv {moved} "$work/case"'
    if launch.moved or launch.renamed:
        steps += [f'mkdir -p "$(dirname {moved})"'] * launch.renamed
        steps += [f'mv "$work/case" {moved}', f"trap '{move_back}' EXIT"]
        # dash would go on from the old name of the folder.
        steps.append(f"cd {moved} || exit 125")
    steps += [f"cd -P ./{shlex.quote(frozen.cwd)}", f"flags={_quoted_twice(launch.flags)}"]
    if launch.renamed:
        steps += [
            f'old=$PWD new=$PWD{LONGER}; mv "$old" "$new" && ln -s "$new" "$old" || exit 125',
            f"""trap 'rm "$old"; mv "$new" "$old"; {move_back}' EXIT""",
            'cd "$new" || exit 125',
        ]
    words = [shlex.quote(f"{name}={value}") for name, value in frozen.env.items()]
    for name, value in launch.env.items():
        long = len(value) > 200 and len(set(value)) == 1
        words.append(
            f"{name}=$(printf %0{len(value)}d 0)" if long else shlex.quote(f"{name}={value}")
        )
    temporary = "$work/var" if launch.other_temporary else "$work/tmp"
    words += [f'{name}="{it.replace("$TMPDIR", temporary)}"' for name, it in launch.derived.items()]
    words += [f'HOME="$work/{OTHER_HOME}"'] * launch.other_home
    words += ['TMPDIR="$work/var"'] * launch.other_temporary
    if route != "none":
        asked = request_variables(route, launch.request).items()
        words += [f"{name}={int(value)}" for name, value in asked if int(value)]
        settings = runtime_variables(route, launch.request, frozen.env).items()
        words += [shlex.quote(f"{name}={value}") for name, value in settings]
        words += ['LINKDET_SEED="$try"']
        words += [f'LD_PRELOAD="$work/{PRELOAD}"'] * (route == "preload")
    words += ['LINKDET_SCHEDULE="$bundle/schedule$1"'] * bool(launch.schedule)
    confinement = relinker.stage.link.confinement if relinker.stage.link.leaves_folder else None
    needs_tracer = bool(confinement or launch.request.get("shared"))
    words += [script_rules(confinement.named)] if confinement else []
    words += ["LSAN_OPTIONS=detect_leaks=0"] * needs_tracer
    if launch.pinned:
        words.append("""taskset -c "$(taskset -cp $$ | sed 's/.*: //; s/[-,].*//')\"""")
    if needs_tracer and route != "tracer":
        words.append(f'"$work/{TRACER}" {ONLY_CONFINE} LD_PRELOAD=')
    return "\n".join(f"  {step}" for step in [*steps, " ".join(["link", *words])])
