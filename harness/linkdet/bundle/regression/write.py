"""Making the regression test. Each step is kept only if the fault still shows after it."""

import dataclasses
import functools
import os
import shutil
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from linkdet.bundle.candidate_test import CandidateTest
from linkdet.bundle.opened import OpenBundle
from linkdet.bundle.record import Record
from linkdet.bundle.regression.flatten import flatten
from linkdet.bundle.regression.origin import origin_recipes
from linkdet.bundle.regression.script import SCRIPT_NAME, Script
from linkdet.bundle.regression.sources import Build, find_builds, use_builds
from linkdet.capture.freeze import Frozen
from linkdet.cases.case import load_cases
from linkdet.cases.compile import compile_inputs
from linkdet.cases.spec import listed
from linkdet.cases.spec_file import link_line, read_spec, write_spec
from linkdet.conditions.base import Mix, many, without
from linkdet.conditions.clock import Clock
from linkdet.conditions.threads import Threads
from linkdet.report.faults import RACE_CONDITIONS
from linkdet.system import process
from linkdet.system.errors import CaseSkipped, LinkdetError
from linkdet.system.folders import scratch_folder
from linkdet.system.shrink import shrink
from linkdet.verdict.observation import family_of

_EFFORT = 4
# The tries in which a script must show the fault here, and those that it then gets.
_TRIES, _TRIES_OF_A_SURE_FAULT = (40, 200), (2, 3)
_SCRIPT_SECONDS = 30
_SHORTENING_SECONDS = 20
_SHORT_ENOUGH = 20
_SURE_RATE = 0.8


@dataclass
class Regression:
    folder: Path
    args: list[str]
    # The output that differs, as the case names it.
    symptom: str
    # What could not be done.
    notes: list[str] = field(default_factory=list)


def write_regression(
    bundle: OpenBundle,
    bundle_folder: Path,
    frozen: Frozen,
    nested: Path,
    scratch: Path,
    deadline: float,
) -> Regression:
    """`nested` holds the reduced link as `frozen`. The result is a new folder in `scratch`.

    Sources are shortened only before `deadline`.
    """
    record, harness = bundle.record, bundle.harness
    flat, names = flatten(frozen, nested, scratch / "objects")
    symptom = names.get(record.symptom, record.symptom)
    if not symptom.startswith("/"):
        # A file that no option names lies beside the main output.
        symptom = os.path.basename(symptom)
    recipes = origin_recipes(bundle_folder, record.case, harness)
    builds = find_builds(scratch / "objects", names, recipes, flat.format, harness.env)

    # Only a case with its folders counts as a saved link, and gets stand-ins.
    confinement = bundle.workspace.confinement
    leaves = (confinement and confinement.has_left) or any("../" in word for word in flat.args)
    for chosen in () if leaves else _choices(builds):
        draft = scratch / f"with-{len(chosen)}-sources"
        shutil.copytree(scratch / "objects", draft)
        spec = replace(
            read_spec(nested)[0],
            compile=use_builds(draft, chosen),
            cwd=flat.cwd,
            link=link_line(flat, draft),
            executables=list(flat.executables),
        )
        write_spec(draft, spec)
        if _shows(bundle, draft, symptom):
            result = Regression(draft, flat.args, symptom)
            # A race needs work for its threads: in a tiny source it would seldom show.
            if _is_sure(record):
                sources = [draft / name for build in chosen for name in build.sources]
                _shorten(bundle, result, sources, deadline)
            if len(chosen) < len(builds):
                result.notes.append("some objects stay: built anew, they do not show the fault")
            break
    else:
        note = "the folders stay: with all files in one, the fault does not show"
        draft = shutil.copytree(nested, scratch / "nested", symlinks=True)
        result = Regression(draft, frozen.args, record.symptom, [note])
    _write_script(bundle, result)
    return result


def _choices(builds: list[Build]) -> Iterator[list[Build]]:
    yield builds
    if (identical := [build for build in builds if build.identical]) != builds:
        yield identical


def _shows(bundle: OpenBundle, folder: Path, symptom: str) -> bool:
    harness = bundle.harness
    with scratch_folder(harness.scratch) as scratch:
        try:
            case = dataclasses.replace(load_cases(folder)[0][0], rewritten=True)
            workspace = harness.workspace(case, scratch)
            compile_inputs(workspace)
        except (LinkdetError, CaseSkipped):
            return False
        opened = OpenBundle(replace(bundle.record, symptom=symptom), harness, workspace)
        return CandidateTest(opened)(opened.args, effort=_EFFORT)


def _is_sure(record: Record) -> bool:
    return record.rate > _SURE_RATE and not record.strongest.keys() & RACE_CONDITIONS


def _shorten(bundle: OpenBundle, result: Regression, sources: list[Path], deadline: float) -> None:
    """Drop the lines that the fault does not need."""
    deadline = min(deadline, time.monotonic() + _SHORTENING_SECONDS)

    def accepts(path: Path, lines: list[bytes]) -> bool:
        if time.monotonic() > deadline:
            return False
        path.write_bytes(b"".join(lines))
        return _shows(bundle, result.folder, result.symptom)

    for path in dict.fromkeys(sources):
        lines = path.read_bytes().splitlines(keepends=True)
        if len(lines) > _SHORT_ENOUGH:
            path.write_bytes(b"".join(shrink(lines, functools.partial(accepts, path))))


def _write_script(bundle: OpenBundle, result: Regression) -> None:
    """Take the first plain script that passes without the trigger and fails with it."""
    harness, spec, path = bundle.harness, read_spec(result.folder)[0], result.folder / SCRIPT_NAME
    linker, record = harness.linker, bundle.record
    link = listed(spec.link)[0]
    script = Script(
        spec.description, linker.command, listed(spec.compile), link, spec.env, result.symptom
    )

    def write(text: str) -> None:
        path.write_bytes(os.fsencode(text))
        path.chmod(0o755)

    def status(text: str) -> int:
        write(text)
        with scratch_folder(harness.scratch) as temporary:
            env = {**harness.env, "TMPDIR": str(temporary)}
            argv = ["sh", str(path), linker.command[0]]
            return process.run(argv, env=env, cwd=temporary, timeout=_SCRIPT_SECONDS).status

    for mix in _mixes(record.smallest, record.strongest) if spec.cwd == "." else []:
        reference, varied = (
            harness.catalogue.launch(each, linker.profile) for each in (family_of(mix), mix)
        )
        is_sure = Clock.name in mix or _is_sure(record)
        to_show, tries = _TRIES_OF_A_SURE_FAULT if is_sure else _TRIES
        if status(script.comparing(reference, varied, 0)) != 0:
            break
        if status(script.comparing(reference, varied, to_show)) == 1:
            write(script.comparing(reference, varied, tries))
            return
    builds = (each.linker.info().path for each in harness.catalogue.builds.values())
    write(script.through_linkdet(next(builds, "")))
    result.notes.append(f"{SCRIPT_NAME} runs linkdet: plain links did not show the fault")


def _mixes(smallest: Mix, strongest: Mix) -> list[Mix]:
    """A shell has no delays or schedules, and may need more threads in their place."""
    mixes = [smallest, strongest]
    if smallest.keys() & RACE_CONDITIONS:
        rest = without(smallest, *RACE_CONDITIONS)
        mixes = [*({**rest, Threads.name: str(count)} for count in (4, 2, many())), smallest]
    return [mix for at, mix in enumerate(mixes) if mix not in mixes[:at]]
