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
from linkdet.bundle.regression.choose_script import write_script
from linkdet.bundle.regression.flatten import flatten
from linkdet.bundle.regression.origin import origin_recipes
from linkdet.bundle.regression.sources import Build, find_builds, use_builds
from linkdet.capture.freeze import Frozen
from linkdet.cases.case import load_cases
from linkdet.cases.compile import compile_inputs
from linkdet.cases.outside import names_outside
from linkdet.cases.spec_file import link_line, read_spec, write_spec
from linkdet.system.errors import CaseSkipped, LinkdetError
from linkdet.system.folders import scratch_folder
from linkdet.system.shrink import shrink

_EFFORT = 4
_SHORTENING_SECONDS = 20
_FEW_LINES = 20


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

    # A flat case is not confined, so a link that may leave its folder must not become one.
    confinement = bundle.workspace.confinement
    has_left = bool(confinement and confinement.has_left)
    leaves = has_left or names_outside(flat.args, flat.format, flat.env)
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
            if record.is_sure:
                sources = [draft / name for build in chosen for name in build.sources]
                _shorten(bundle, result, sources, deadline)
            if len(chosen) < len(builds):
                result.notes.append("some objects stay: built anew, they do not show the fault")
            break
    else:
        why = "with all files in one, the fault does not show"
        note = f"the folders stay: {'the link names a path outside its own' if leaves else why}"
        draft = shutil.copytree(nested, scratch / "nested", symlinks=True)
        result = Regression(draft, frozen.args, record.symptom, [note])
    record = replace(record, symptom=result.symptom, is_own_code=False)
    result.notes += write_script(harness, result.folder, record, has_left)
    return result


def _choices(builds: list[Build]) -> Iterator[list[Build]]:
    """The inputs to replace by sources: all, or else those that rebuild to the same bytes."""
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
        if len(lines) > _FEW_LINES:
            path.write_bytes(b"".join(shrink(lines, functools.partial(accepts, path))))
