"""repro.sh: a finding as a plain shell script, for someone who does not have linkdet."""

import os
import shlex
from pathlib import Path

from linkdet.bundle.opened import with_clock
from linkdet.bundle.record import CASE_FOLDER, Record
from linkdet.bundle.repro_steps import link_steps, quoted_twice, script_arguments
from linkdet.bundle.symptom import FOLDERS, Symptom, rivals
from linkdet.capture.freeze import ROOT, Frozen
from linkdet.conditions.base import many
from linkdet.conditions.cpus import Cpus
from linkdet.conditions.schedule import AIMED, EXPLORED, Scheduling
from linkdet.conditions.threads import Threads
from linkdet.findings.describe import Explained
from linkdet.native.building import PRELOAD, RECIPES, TRACER, copy_sources
from linkdet.native.helpers import CANNOT_TRACE, Route
from linkdet.native.schedules import Probe, schedule_text
from linkdet.races.history import RealHistory
from linkdet.races.race import Race
from linkdet.relink.relinker import Relinker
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
_DIFFERS = '! cmp "$work/reference" "$work/seen"'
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
    # An output that records its command line needs equal flags, unless the flags are the trigger.
    needs_flags = varied.flags != reference.flags and not explained.faults[0].trigger.by_chance
    if record.symptom.removeprefix(f"{ROOT}/") in recording and not needs_flags:
        reference.flags = varied.flags
    if not any(varied.request.values()):
        route = "none"
    symptom = Symptom(record, frozen.cwd)
    is_crash, is_shared = bool(symptom.failures), bool(varied.request.get("shared"))
    ask_linkdet = ""
    if also := rivals(history.reading, explained, mix, reference.flags == varied.flags):
        doubt = f"but {record.finding.output} also {' and '.join(also)}"
        message = shlex.quote(one_line(f"{doubt}; only linkdet tells them apart", 600))
        ask_linkdet = _ASK_LINKDET.format(message, _OTHER_BUILD if varied.other_build else "")
    scheduled = try_schedule = ""
    if race and (is_crash or not recording):
        scheduled, try_schedule = _schedule_lines(bundle, relinker, frozen, race, is_crash)
    script = _SCRIPT.format(
        scheduled=scheduled,
        try_schedule=try_schedule,
        description=one_line(f"{record.case}: {record.finding.output}, {record.finding.key}"),
        linker=quoted_twice(list(linker.words)),
        tries=max(20, links_to_rule_out(record.rate / 2, 0.001, 400)),
        case=CASE_FOLDER,
        renames=_rename_lines(bundle / CASE_FOLDER),
        build=_build_lines(bundle, route, relinker.stage.link.leaves_folder or is_shared),
        timeout=relinker.timeout,
        tracer=f'"$work/{TRACER}"' if route == "tracer" else "",
        flavour="".join(f"{word} " for word in linker.command[len(linker.words) :]),
        usual=f"0 | {record.link_status}" if record.link_status else 0,
        arguments=quoted_twice(script_arguments(frozen)),
        reference=link_steps(reference, relinker, frozen, route),
        varied=link_steps(varied, relinker, frozen, route),
        folders=FOLDERS,
        look=symptom.look,
        crashes=_CRASHES.format(symptom.failures) if is_crash else "",
        ask_linkdet=ask_linkdet,
    )
    (bundle / "repro.sh").write_bytes(os.fsencode(script))
    (bundle / "repro.sh").chmod(0o755)


def _schedule_lines(
    bundle: Path, relinker: Relinker, frozen: Frozen, race: Race, is_crash: bool
) -> tuple[str, str]:
    """Return the function that links under the race's schedule, and the lines that call it."""
    copy_sources(bundle / "native")
    (bundle / "schedule").write_bytes(schedule_text(race.schedule, Probe()))
    steps = link_steps(relinker.launch(race.mix), relinker, frozen, "tracer")
    same_files = "".join(
        f'[ "$(sha256sum 2> /dev/null < {shlex.quote(path)})" = "{file_digest(path)}  -" ] &&\n  '
        for path in sorted({point.module for point in race.schedule.points})
    )
    test = f"scheduled && {_DIFFERS}"
    if race.twin:
        (bundle / "schedule.twin").write_bytes(schedule_text(race.twin, Probe()))
        test = f"{{ {{ {test}; }} || {{ scheduled .twin && {_DIFFERS}; }}; }}"
    if is_crash:
        test = f"{{ scheduled; ! case $? in 0 | {CANNOT_TRACE}) ;; *) false ;; esac; }}"
    what = "fails" if is_crash else "differs"
    return (
        f'\nscheduled() (\n  tracer="$work/scheduler"\n{steps}\n)\n',
        _TRY_SCHEDULE.format(same_files=same_files, recipe=RECIPES[TRACER], test=test, what=what),
    )


def _rename_lines(case: Path) -> str:
    """Lines that give files their own names back, where an artifact store refuses those."""
    paths = map(Path, sorted(snapshot.scan(str(case))))
    pairs = [(path.with_name(stored_name(path.name)), path) for path in paths]
    return "".join(
        f'(cd "$work/case" && mv -- {shlex.join([str(stored), str(path)])}) 2> /dev/null\n'
        for stored, path in pairs
        if stored != path
    )


def _build_lines(bundle: Path, route: Route, needs_tracer: bool) -> str:
    helpers = [PRELOAD] if route == "preload" else []
    if route == "tracer" or needs_tracer:
        helpers.append(TRACER)
    if not helpers:
        return ""
    copy_sources(bundle / "native")
    command = " && ".join(f'cc -o "$work/{helper}" {RECIPES[helper]}' for helper in helpers)
    return f'(cd "$bundle/native" && {command}) || exit 125\n'
