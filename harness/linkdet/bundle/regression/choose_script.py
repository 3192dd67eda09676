"""Finding a test.sh that has been seen to fail: with plain links if they can show the fault."""

import os
from pathlib import Path

from msgspec.structs import replace

from linkdet.bundle.record import Record, write_record
from linkdet.bundle.regression.script import SCRIPT_NAME, Script
from linkdet.bundle.symptom import Symptom
from linkdet.cases.spec_file import read_spec
from linkdet.conditions.base import Mix, many, without
from linkdet.conditions.clock import Clock
from linkdet.conditions.threads import OWN_CHOICE, Threads
from linkdet.relink.harness import Harness
from linkdet.report.faults import RACE_CONDITIONS
from linkdet.system import process
from linkdet.system.folders import scratch_folder
from linkdet.system.outcome import Outcome
from linkdet.system.text import plural
from linkdet.verdict.observation import family_of

# The tries in which a script must show the fault here, and those that it then gets.
_TRIES, _TRIES_OF_A_SURE_FAULT = (40, 200), (2, 5)
_SCRIPT_SECONDS = 30


def write_script(harness: Harness, folder: Path, record: Record, leaves_folder: bool) -> list[str]:
    """Write test.sh for the case in `folder`. Return a note if the script needs linkdet."""
    spec = read_spec(folder)[0]
    script = Script(harness.linker.command, spec, Symptom(record, spec.cwd))
    path = folder / SCRIPT_NAME
    other_build = next((each.linker.info().path for each in harness.catalogue.builds.values()), "")
    why: str | None
    if leaves_folder:
        why = "the link changes files outside its folder"
    elif other_build:
        why = "it compares two builds"
    elif record.rivals:
        why = f"{record.finding.output} also {' and '.join(record.rivals)}"
    else:
        why = _try_plain_links(harness, script, path)
    if not why:
        return []
    _write(path, script.through_linkdet(other_build))
    write_record(folder, record)
    return [f"{SCRIPT_NAME} runs linkdet: {why}"]


def _try_plain_links(harness: Harness, script: Script, path: Path) -> str | None:
    """Leave the first script that shows the fault at `path`, or say why there is none."""
    record, links, has_shown = script.symptom.record, 0, False

    def write(mix: Mix, tries: int) -> None:
        reference, varied = (harness.catalogue.launch(m, profile) for m in (family_of(mix), mix))
        _write(path, script.comparing(reference, varied, tries))

    def run(mix: Mix, tries: int) -> Outcome:
        write(mix, tries)
        with scratch_folder(harness.scratch) as temporary:
            env = {**harness.env, "HOME": str(temporary), "TMPDIR": str(temporary)}
            argv = ["sh", str(path), script.linker[0]]
            return process.run(argv, env=env, cwd=temporary, timeout=_SCRIPT_SECONDS)

    # A profile's thread flag is a guess, which this linker may refuse.
    own = harness.linker.profile
    for profile in (own, replace(own, threads="", serial="")):  # noqa: B007
        if (alone := run(record.smallest, 0)).ok:
            break
    else:
        return f"a script that only repeats the link {alone.ending()}"
    for mix in _mixes(record.smallest, record.strongest, bool(profile.threads)):
        efforts = [_TRIES_OF_A_SURE_FAULT, _TRIES] if record.is_sure else [_TRIES]
        if Clock.name in mix:  # each link then waits a second
            efforts = [_TRIES_OF_A_SURE_FAULT]
        for to_show, tries in efforts:
            if (outcome := run(mix, to_show)).timed_out:
                return f"plain links did not show the fault within {_SCRIPT_SECONDS} seconds"
            # Once may have been luck, and then the script would often pass with the fault there.
            if outcome.status == 1 and run(mix, to_show).status == 1:
                write(mix, tries)
                return None
            links += to_show if outcome.ok else 0
            has_shown |= outcome.status == 1
    if has_shown:
        return "plain links show the fault too seldom"
    return f"{plural(links, 'plain link')} did not show the fault" if links else "plain links fail"


def _write(path: Path, text: str) -> None:
    path.write_bytes(os.fsencode(text))
    path.chmod(0o755)


def _mixes(smallest: Mix, strongest: Mix, has_thread_flag: bool) -> list[Mix]:
    """The mixes to try. A shell has no delays or schedules, and may need more threads instead."""
    mixes = [smallest, strongest]
    if smallest.keys() & RACE_CONDITIONS:
        rest = without(smallest, *RACE_CONDITIONS)
        counts = ("4", "2", str(many()), OWN_CHOICE) if has_thread_flag else (OWN_CHOICE,)
        mixes = [*({**rest, Threads.name: count} for count in counts), smallest]
    return [mix for at, mix in enumerate(mixes) if mix not in mixes[:at]]
