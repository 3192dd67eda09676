"""A finding's bundle: the link as a case of its own, both outputs, and a script that shows it."""

import dataclasses
import os
import shutil
from pathlib import Path
from typing import Protocol

import msgspec

from linkdet.bundle.caches import with_cache_sharers
from linkdet.bundle.record import CASE_FOLDER, RECORD_NAME, Record, write_record
from linkdet.bundle.regression.origin import save_origin
from linkdet.bundle.repro_script import write_repro_script
from linkdet.bundle.symptom import rivals
from linkdet.bundle.variables import used_variables
from linkdet.capture.freeze import ROOT, Frozen, freeze
from linkdet.cases.case import Case
from linkdet.cases.outside import names_outside
from linkdet.cases.spec_file import write_frozen
from linkdet.conditions.base import without
from linkdet.conditions.build import Build
from linkdet.conditions.cache import SHARED
from linkdet.conditions.clock import Clock
from linkdet.conditions.schedule import unfixed
from linkdet.findings.describe import Explained
from linkdet.plan.blame import strongest_mix
from linkdet.races.history import RealHistory
from linkdet.races.stored import store
from linkdet.relink.relinker import Relinker
from linkdet.relink.stage import Stage
from linkdet.system import snapshot
from linkdet.system.errors import LinkdetError
from linkdet.system.folders import scratch_folder
from linkdet.system.text import one_line
from linkdet.verdict.observation import CONTROLS, CRASH, HOME, OUTSIDE, STOPPED_CLOCK, TEMPORARY


class Out(Protocol):
    """Where bundles go."""

    bundle_limit: int

    def room(self) -> int: ...

    def add_bundle(self, draft: Path, case_name: str, size: int) -> str | None: ...


def save_bundle(
    out: Out, history: RealHistory, case: Case, explained: Explained, with_origin: bool
) -> None:
    """Set the finding's `bundle`, or add a note that says why there is none."""
    relinker, finding, fault = history.relinker, explained.finding, explained.faults[0]
    harness = relinker.harness
    config, stage, symptom = harness.config, relinker.stage, explained.example.name
    strongest = strongest_mix(history.reading, fault)
    record = Record(
        case=one_line(case.name),
        finding=msgspec.structs.replace(finding, picture=None),
        linker=relinker.linker.info(),
        other_builds={
            value: build.linker.info()
            for value, build in harness.catalogue.builds.items()
            if value in (fault.trigger.mix.get(Build.name), strongest.get(Build.name))
        },
        seed=harness.seed,
        symptom=_stored_name(stage, symptom),
        smallest=without(unfixed(fault.trigger.mix), *CONTROLS),
        strongest=without(strongest, *CONTROLS),
        rate=history.count(fault.site, strongest).rate,
        schedule=store(history, explained.race) if explained.race else None,
        stopped_clock=any(STOPPED_CLOCK in each.trigger.mix for each in history.faults),
        changed=sorted({hit.structure for each in explained.faults for hit in each.hits} - {""}),
        link_status=stage.link.status,
        # test.sh cannot stop the clock, so a fault that follows the clock is a rival there.
        rivals=rivals(history.reading, explained, {**strongest, Clock.name: ""}),
        is_own_code=not (
            stage.link.confinement
            or stage.link.cache_sharers
            or names_outside(stage.words, stage.format, stage.own_env)
        ),
        profiles=config.linker,
        conditions=config.condition,
        pass_env=config.pass_env,
    )
    input_size = sum(size for _, size, _ in stage.listing.values())
    try:
        with scratch_folder(relinker.folder) as draft:
            if input_size <= out.room():
                frozen = save_case(
                    relinker, stage.args_with_cache, stage.path, draft / CASE_FOLDER, record
                )
                if with_origin:
                    save_origin(case, draft, harness)
                _fill(draft, history, explained, record, frozen, out.room())
                finding.bundle = out.add_bundle(draft, case.name, _size(draft))
        if not finding.bundle:
            limit = f"bundle_limit_mib = {out.bundle_limit >> 20}"
            finding.notes.append(f"no bundle: the run's bundles would pass {limit}")
    except (LinkdetError, OSError, UnicodeError) as error:
        finding.notes.append(f"no bundle: {one_line(str(error))}")


def _stored_name(stage: Stage, name: str) -> str:
    """See `Record.symptom`."""
    if name.startswith(OUTSIDE):
        # The bundle's link writes what an option names into its own folder.
        return (ROOT if name in stage.named_outputs else "/") + stage.full(name)
    if name.startswith((HOME, TEMPORARY)) and name not in stage.named_outputs:
        return f"/{name}"
    return name if name.startswith("/") else f"{ROOT}/{name}"


def _fill(
    draft: Path,
    history: RealHistory,
    explained: Explained,
    record: Record,
    frozen: Frozen,
    room: int,
) -> None:
    write_repro_script(draft, history, frozen, record, explained)
    sides = {"reference": explained.reference, "divergent": explained.divergent}
    kept = {side: path for side, path in sides.items() if path}
    if _size(draft) + sum(map(os.path.getsize, kept.values())) < room - (1 << 20):
        for side, path in kept.items():
            (draft / side).mkdir()
            # Copied: a bundle must not share a file with a reference that is still in use.
            shutil.copyfile(path, draft / side / os.path.basename(record.symptom))
    if record.symptom == CRASH:
        (draft / "stderr.txt").write_bytes(explained.example.observation.outcome.stderr)
    record.files = [*snapshot.scan(str(draft)), RECORD_NAME]
    write_record(draft, record)


def save_case(
    relinker: Relinker, args: list[str], top: str, folder: Path, record: Record
) -> Frozen:
    """Write the link with `args` as a case. The folder `top` becomes the root of its copy."""
    link, catalogue = relinker.stage.link, relinker.harness.catalogue
    frozen = freeze(
        args,
        link.cwd,
        link.env,
        folder,
        linker=relinker.linker.command,
        portable=True,
        rename={top: "/"},
        unmoved=link.confinement.redirected if link.confinement else (),
    )
    own = {name: value for name, value in relinker.stage.own_env.items() if top not in value}
    own = used_variables(own, relinker, frozen, folder, record.strongest)
    frozen = dataclasses.replace(frozen, env={**own, **frozen.env})
    if SHARED in (*record.smallest.values(), *record.strongest.values()):
        frozen = with_cache_sharers(frozen, relinker, top, folder)
    symptom = "the link failed" if record.symptom == CRASH else f"{record.finding.output} differed"
    write_frozen(
        folder,
        frozen,
        description=f"{symptom} with {catalogue.describe(record.smallest)}",
        link_fails=bool(link.status),
        timeout=relinker.timeout,
        vary=[f"+{name}" for name in record.smallest if not catalogue.conditions[name].default],
    )
    return frozen


def _size(folder: Path) -> int:
    return sum(size for _, size, _ in snapshot.scan(str(folder)).values())
